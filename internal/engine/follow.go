package engine

import (
	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/state"
)

// A follower sends a table's rows to the keys that they belong to now, and takes
// them back from those that they belonged to before.
//
// It remembers what each row gave, and doesn't work that out again from the
// row's old value. So it takes back exactly what it gave: nothing for a row
// older than the node, and the old result after an expression has been edited.
type follower struct {
	n       *node
	given   *rowSet // by member: the key as a text, and the token
	shuffle *exchange
	member  []byte
	buf     []byte
}

// A move changes what one row, the member, gives to one key.
type move struct {
	key, member string
	time        int64
	out         string // the token of what is taken back, or ""
	in          string // what is given, or ""
}

func newFollower(n *node, apply func(move) error) *follower {
	return &follower{n: n, given: n.hidden("given"), shuffle: n.exchange("moves", func(message string) error {
		in := wire.NewReader(message)
		m := move{key: in.Text(), member: in.Text(), time: in.Int(), out: in.Text(), in: in.Rest()}
		if err := in.Err(); err != nil {
			return err
		}
		return apply(m)
	})}
}

// appendMember appends what a changed row is known by. Members sort by the row's key.
func appendMember(dst []byte, r *record, n *node) []byte {
	dst = wire.AppendSortable(appendTerminated(dst, r.row.Key), r.row.Window)
	if n.Source == nil {
		dst = append(dst, r.From...)
	}
	return dst
}

// give makes content what r's row gives to key; with none, the row gives nothing.
// The first tokenSize bytes of content are enough to take it back.
func (f *follower) give(r *record, key string, content []byte, tokenSize int) error {
	if len(content) > 0 && !f.n.fits(r, len(key)+len(r.row.Key)+len(content)+tokenSize) {
		content = nil
	}
	f.member = appendMember(f.member[:0], r, f.n)
	old, err := f.given.get(state.ID{Key: wire.View(f.member)})
	if err != nil {
		return err
	}
	f.buf = f.buf[:0]
	if len(content) > 0 {
		f.n.counts.Passed++
		f.buf = append(wire.AppendText(f.buf, key), content[:tokenSize]...)
	}
	f.given.keep(old, f.buf)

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

func (f *follower) send(key string, time int64, out string, in []byte) error {
	f.buf = wire.AppendInt(wire.AppendText(wire.AppendText(f.buf[:0], key), f.member), time)
	f.buf = append(wire.AppendText(f.buf, out), in...)
	return f.shuffle.sendTo(key, f.n.Global, f.buf)
}

// rekey is a table that follows another under a new `key`. Of several rows
// with one key it shows the latest, and another when that one goes.
type rekey struct {
	*follower
	members *rowSet // by window, key, falling time and member
	content []byte
	id      []byte
}

// rekeyToken is the size of the start of a row's content: its window and time.
// The Time for its row and its value follow.
const rekeyToken = 16

func newRekey(n *node) *rekey {
	k := &rekey{members: n.hidden("members")}
	k.follower = newFollower(n, k.apply)
	return k
}

func (k *rekey) push(r *record) error {
	if r.deleted {
		return k.give(r, "", nil, 0)
	}
	t := k.n.table
	k.content = wire.AppendSortable(wire.AppendSortable(k.content[:0], r.row.Window), ^r.Time)
	k.content = t.appendStored(wire.AppendInt(k.content, t.timeOf(r)), r.Value)
	return k.give(r, r.Key.Text(), k.content, rekeyToken)
}

func (k *rekey) apply(m move) error {
	var window int64
	for i, content := range [...]string{m.out, m.in} {
		if content == "" {
			continue
		}
		in := wire.NewReader(content)
		window = in.Sortable()
		k.id = append(wire.AppendSortable(wire.AppendText(k.id[:0], m.key), in.Sortable()), m.member...)
		old, err := k.members.get(state.ID{Window: window, Key: wire.View(k.id)})
		if err != nil {
			return err
		}
		if i == 0 {
			k.members.delete(old)
		} else {
			k.members.keep(old, []byte(in.Rest()))
		}
	}

	t := k.n.table
	from, to := prefixRange(string(wire.AppendText(k.id[:0], m.key)))
	from.Window, to.Window = window, window
	latest, err := k.members.scan(from, to, 1)
	if err != nil {
		return err
	}
	old, err := t.rows.get(state.ID{Window: window, Key: m.key})
	if err != nil {
		return err
	}
	cause := record{seen: t.settled()}
	cause.Time = m.time
	if len(latest) == 0 {
		return t.write(old, 0, nil, nil, &cause)
	}
	in := wire.NewReader(latest[0].State)
	rowTime, json := in.Int(), in.Rest()
	if json == old.Value && rowTime == old.Time {
		return nil
	}
	return t.write(old, rowTime, []byte(json), nil, &cause)
}

func (k *rekey) tick(in progress) (progress, error) { return k.n.table.tick(k.shuffle.sync(in)) }
