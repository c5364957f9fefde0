package engine

import (
	"slices"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// latest is a table with no aggregate: the last value of each key.
//
// A row's State is empty, or a byte of flags followed by the position of the
// record that wrote it.
type latest struct {
	n     *node
	route *route // to the key's owner; nil if rows are already there
	// copies leads from the owner to all copies of a global table, so that they
	// agree on the order of writes from different source partitions.
	copies *route
	// reordered says that two records of one source partition may have come
	// by different paths, so that arrival no longer tells which is the later.
	reordered   bool
	value, note []byte
}

func newLatest(n *node) *latest {
	l := &latest{n: n, reordered: n.input == events && n.depth > 0}
	if n.input != changes {
		l.route = n.route("rows", need{whole: true}, l.atOwner)
	}
	if n.Global {
		l.copies = n.route("copies", need{whole: true}, l.arrive)
	}
	return l
}

func (l *latest) push(r *record) error {
	n := l.n
	key := r.row.Key
	if n.input != changes {
		if r.Key.IsNull() {
			n.counts.NullKey++
			return nil
		}
		key = r.Key.Text()
	}
	if !r.deleted {
		if err := n.checkKey(key); err != nil {
			n.rejectInvalid(r, err)
			return nil
		}
	}
	n.counts.Passed++
	if l.route == nil {
		return l.atOwner(key, r)
	}
	return l.route.push(key, r)
}

func (l *latest) atOwner(key string, r *record) error {
	if l.copies != nil {
		return l.copies.ship(key, true, r)
	}
	return l.arrive(key, r)
}

func (l *latest) arrive(key string, r *record) error {
	t := l.n.table
	id := state.ID{Key: key}
	if t.rows.Windowed {
		id.Window = r.row.Window
	}
	old, err := t.rows.get(id)
	if err != nil {
		return err
	}
	note := wire.NewReader(old.State)
	if wasByKafkaKey := note.Byte()&flagByKafkaKey != 0; r.deleted && r.byKafkaKey && !wasByKafkaKey {
		if t.speaksFor(key) {
			l.n.counts.NullKey++
		}
		return nil
	}
	if r.deleted {
		return t.write(old, 0, nil, nil, r)
	}

	l.note = l.note[:0]
	if l.reordered && r.source != nil {
		// The clock goes first, as it keeps rising when a topic is made anew.
		at := []int64{r.seen.Clock, r.offset, int64(r.seq)}
		if note.Text() == r.source.Name && note.Int() == int64(r.partition) &&
			slices.Compare(at, []int64{note.Int(), note.Int(), note.Int()}) < 0 {
			return nil
		}
		l.note = wire.AppendInt(wire.AppendText(append(l.note, 0), r.source.Name), int64(r.partition))
		for _, n := range at {
			l.note = wire.AppendInt(l.note, n)
		}
	} else if r.byKafkaKey {
		l.note = append(l.note, flagByKafkaKey)
	}
	l.value = t.appendStored(l.value[:0], r.Value)
	if !l.n.fits(r, len(key)+len(l.value)) {
		if l.n.input != changes {
			return nil
		}
		return t.write(old, 0, nil, nil, r) // the row that it follows has changed, so the old one is wrong
	}
	return t.write(old, t.timeOf(r), l.value, l.note, r)
}

func (l *latest) tick(in progress) (progress, error) {
	for _, x := range []*route{l.route, l.copies} {
		if x != nil {
			in = x.sync(in)
		}
	}
	return l.n.table.tick(in)
}

// timeOf returns the Time of the row that a record writes.
func (t *table) timeOf(r *record) int64 {
	if t.rows.Windowed {
		return r.end
	}
	return r.Time
}

// appendStored appends v as a row holds it: a window's bounds are stored apart.
func (t *table) appendStored(dst []byte, v value.Value) []byte {
	if t.rows.Windowed && v.Kind() == value.KindObject {
		var fields []value.Field
		for name, field := range v.Fields() {
			if name != rowjson.WindowStart && name != rowjson.WindowEnd {
				fields = append(fields, value.Field{Name: name, Value: field})
			}
		}
		v = value.Object(fields)
	}
	return v.AppendJSON(dst)
}
