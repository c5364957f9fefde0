// Package follow sends a table's rows to the keys that they belong to now, and
// takes them back from those that they belonged to before.
package follow

import (
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// A Follower remembers what each row gave, and doesn't work that out again from
// the row's old value. So it takes back exactly what it gave: nothing for a row
// older than the node, and the old result after an expression has been edited.
type Follower struct {
	n      *op.Node
	given  *op.Rows // by member: the key as a text, and the token
	Moves  op.Exchange
	global bool // every partition applies each move
	member []byte
	buf    []byte
}

// A Move changes what one row, the member, gives to one key.
type Move struct {
	Key, Member string
	Time        int64
	Out         string // the token of what is taken back, or ""
	In          string // what is given, or ""
}

// Table declares a Follower's table.
func Table(role string) op.Private { return op.Private{Role: role, Owner: ByMember} }

// Given declares that of a table's last step.
var Given = Table("given")

// ByMember is the Owner of rows whose key is a member.
func ByMember(row state.Row) string { return op.Terminated(row.Key) }

// New opens a table and a shuffle, by their roles. Apply is called in the partition of each move's key.
func New(n *op.Node, table, shuffle string, apply func(Move) error) *Follower {
	return &Follower{n: n, given: n.Private(table), global: n.Global && table == Given.Role, Moves: n.Exchange(shuffle, func(message string) error {
		in := wire.NewReader(message)
		m := Move{Key: in.Text(), Member: in.Text(), Time: in.Int(), Out: in.Text(), In: in.Rest()}
		if err := in.Err(); err != nil {
			return err
		}
		return apply(m)
	})}
}

// AppendMember appends what a changed row is known by. Members sort by the row's key.
func AppendMember(dst []byte, r *op.Record, n *op.Node) []byte {
	dst = wire.AppendSortable(op.AppendTerminated(dst, r.Row.Key), r.Row.Window)
	if n.Source == nil {
		dst = append(dst, n.InputID(r.From)...)
	}
	return dst
}

// Give makes content what r's row gives to key; with none, the row gives nothing.
// The first tokenSize bytes of content are enough to take it back.
func (f *Follower) Give(r *op.Record, key string, content []byte, tokenSize int) error {
	gave, _, err := f.Move(r, key, content, tokenSize)
	if gave {
		f.n.Counts.Passed++
	}
	return err
}

// Move is Give for a step that is not the node's last. It reports whether the row
// now gives anything, and whether it has left a key.
func (f *Follower) Move(r *op.Record, key string, content []byte, tokenSize int) (gave, left bool, _ error) {
	if len(content) > 0 && !f.n.Fits(r, len(key)+len(r.Row.Key)+len(content)+tokenSize) {
		content = nil
	}
	f.member = AppendMember(f.member[:0], r, f.n)
	old, err := f.given.Get(state.ID{Key: wire.View(f.member)})
	if err != nil {
		return false, false, err
	}
	f.buf, gave = f.buf[:0], len(content) > 0
	if gave {
		f.buf = append(wire.AppendText(f.buf, key), content[:tokenSize]...)
	}
	f.given.Keep(old, f.buf)

	was := wire.NewReader(old.State)
	oldKey, token := was.Text(), was.Rest()
	left = token != "" && (!gave || oldKey != key)
	if left {
		err, token = f.send(oldKey, r.Time, token, nil), ""
	}
	if gave && err == nil {
		err = f.send(key, r.Time, token, content)
	}
	return gave, left, err
}

// Gives reports whether a member of this partition gives to a key.
func (f *Follower) Gives(member, key string) (bool, error) {
	row, err := f.given.Get(state.ID{Key: member})
	was := wire.NewReader(row.State)
	return !row.Deleted() && was.Text() == key, err
}

// Retire forgets r's row, and leaves what it gave. That move has the time Forever.
func (f *Follower) Retire(r *op.Record) error {
	row, err := f.given.Get(state.ID{Key: wire.View(AppendMember(nil, r, f.n))})
	if err != nil || row.Deleted() {
		return err
	}
	f.given.Delete(row)
	return f.takeBack(row, op.Forever)
}

// Withdraw takes back all that the rows of one key have given. Those moves have the time Never.
func (f *Follower) Withdraw(rowKey string) error {
	from, to := op.PrefixRange(string(op.AppendTerminated(nil, rowKey)))
	return f.given.Each(from, to, func(row state.Row) (bool, error) {
		f.given.Delete(row)
		return true, f.takeBack(row, op.Never)
	})
}

func (f *Follower) takeBack(given state.Row, time int64) error {
	f.member = append(f.member[:0], given.Key...)
	was := wire.NewReader(given.State)
	return f.send(was.Text(), time, was.Rest(), nil)
}

// Erase takes back all that this partition's rows have given to a key. Those
// moves have the time Never.
func (f *Follower) Erase(key string) error {
	return f.given.DeleteIf(func(row state.Row) (bool, error) {
		if was := wire.NewReader(row.State); was.Text() != key {
			return false, nil
		}
		return true, f.takeBack(row, op.Never)
	})
}

func (f *Follower) send(key string, time int64, out string, in []byte) error {
	f.buf = wire.AppendInt(wire.AppendText(wire.AppendText(f.buf[:0], key), f.member), time)
	f.buf = append(wire.AppendText(f.buf, out), in...)
	return f.Moves.SendTo(key, f.global, f.buf)
}
