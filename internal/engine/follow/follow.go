// Package follow sends a table's rows to the keys that they belong to now, and
// takes them back from those that they belonged to before.
package follow

import (
	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/state"
)

// A Follower remembers what each row gave, and doesn't work that out again from
// the row's old value. So it takes back exactly what it gave: nothing for a row
// older than the node, and the old result after an expression has been edited.
type Follower struct {
	n      *op.Node
	given  *op.Rows // by member: the key as a text, and the token
	Moves  op.Exchange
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

// Given declares a Follower's table. Its shuffle has the role "moves".
var Given = op.Private{Role: "given", Owner: ByMember}

// ByMember is the Owner of rows whose key is a member.
func ByMember(row state.Row) string { return op.Terminated(row.Key) }

// New returns a follower that calls apply in the partition of each move's key.
func New(n *op.Node, apply func(Move) error) *Follower {
	return &Follower{n: n, given: n.Private("given"), Moves: n.Exchange("moves", func(message string) error {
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
	if len(content) > 0 && !f.n.Fits(r, len(key)+len(r.Row.Key)+len(content)+tokenSize) {
		content = nil
	}
	f.member = AppendMember(f.member[:0], r, f.n)
	old, err := f.given.Get(state.ID{Key: wire.View(f.member)})
	if err != nil {
		return err
	}
	f.buf = f.buf[:0]
	if len(content) > 0 {
		f.n.Counts.Passed++
		f.buf = append(wire.AppendText(f.buf, key), content[:tokenSize]...)
	}
	f.given.Keep(old, f.buf)

	was := wire.NewReader(old.State)
	oldKey, token := was.Text(), was.Rest()
	if token != "" && (len(content) == 0 || oldKey != key) {
		if err := f.send(oldKey, r.Time, token, nil); err != nil {
			return err
		}
		token = ""
	}
	if len(content) == 0 {
		return nil
	}
	return f.send(key, r.Time, token, content)
}

// Erase takes back all that this partition's rows have given to a key. Those
// moves have the time Never.
func (f *Follower) Erase(key string) error {
	return f.given.DeleteIf(func(row state.Row) (bool, error) {
		was := wire.NewReader(row.State)
		if was.Text() != key {
			return false, nil
		}
		f.member = append(f.member[:0], row.Key...)
		return true, f.send(key, op.Never, was.Rest(), nil)
	})
}

func (f *Follower) send(key string, time int64, out string, in []byte) error {
	f.buf = wire.AppendInt(wire.AppendText(wire.AppendText(f.buf[:0], key), f.member), time)
	f.buf = append(wire.AppendText(f.buf, out), in...)
	return f.Moves.SendTo(key, f.n.Global, f.buf)
}
