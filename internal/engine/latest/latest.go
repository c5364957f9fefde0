// Package latest runs a table with no aggregate: the last value of each key.
package latest

import (
	"slices"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step declares the operator.
func Step(n *plan.Node) op.Step {
	s := op.Step{Reads: func(out op.Need) op.Need { return op.WholeRecord.And(op.Need{Fields: out.Fields}) }, New: newLatest}
	if op.InputOf(n) != op.Changes {
		s.Shuffles = []op.Shuffle{{Role: "rows", Why: op.ToOwner(n.Key)}}
	} else if n.Key != nil {
		s.Shuffles, s.New = []op.Shuffle{{Role: "moves", Why: op.ToOwner(n.Key)}}, newRekey
		s.Tables = []op.Private{{Role: "members", Owner: op.ByPrefix, Copied: n.Global}, follow.Given}
		return s
	}
	if n.Global {
		s.Shuffles = append(s.Shuffles, op.Shuffle{Role: "copies"})
	}
	return s
}

// A row's State is empty, or a byte of flags followed by the position of the
// record that wrote it.
type latest struct {
	table
	route *op.Route // to the key's owner; nil if rows are already there
	// copies leads from the owner to all copies of a global table, so that they
	// agree on the order of writes from different source partitions.
	copies *op.Route
	// reordered says that two records of one source partition may have come
	// by different paths, so that arrival no longer tells which is the later.
	reordered   bool
	value, note []byte
}

func newLatest(n *op.Node) op.Operator {
	l := &latest{table: tableOf(n), reordered: n.Input == op.Events && n.Depth > 0}
	if n.Input != op.Changes {
		l.route = n.Route("rows", op.Need{Whole: true}, l.atOwner)
	}
	if n.Global {
		l.copies = n.Route("copies", op.Need{Whole: true}, l.arrive)
	}
	return l
}

func (l *latest) Push(r *op.Record) error {
	n := l.n
	key := r.Row.Key
	if n.Input != op.Changes {
		if r.Key.IsNull() {
			n.Counts.NullKey++
			return nil
		}
		key = r.Key.Text()
	}
	if !r.Deleted {
		if err := n.CheckKey(key); err != nil {
			n.RejectInvalid(r, err)
			return nil
		}
	}
	n.Counts.Passed++
	if l.route == nil {
		return l.atOwner(key, r)
	}
	return l.route.Push(key, r)
}

func (l *latest) atOwner(key string, r *op.Record) error {
	if l.copies != nil {
		return l.copies.Ship(key, true, r)
	}
	return l.arrive(key, r)
}

func (l *latest) arrive(key string, r *op.Record) error {
	id := state.ID{Key: key}
	if l.windowed {
		id.Window = r.Row.Window
	}
	old, err := l.n.Rows.Get(id)
	if err != nil {
		return err
	}
	note := wire.NewReader(old.State)
	if wasByKafkaKey := note.Byte()&op.FlagByKafkaKey != 0; r.Deleted && r.ByKafkaKey && !wasByKafkaKey {
		if l.n.SpeaksFor(key) {
			l.n.Counts.NullKey++
		}
		return nil
	}
	if r.Deleted {
		return l.n.Write(old, 0, nil, nil, r)
	}

	l.note = l.note[:0]
	if l.reordered && r.Source != nil {
		// The clock goes first, as it keeps rising when a topic is made anew.
		at := []int64{r.Seen.Clock, r.Offset, int64(r.Seq)}
		if note.Text() == r.Source.ID && note.Int() == int64(r.Partition) &&
			slices.Compare(at, []int64{note.Int(), note.Int(), note.Int()}) < 0 {
			return nil
		}
		l.note = wire.AppendInt(wire.AppendText(append(l.note, 0), r.Source.ID), int64(r.Partition))
		for _, n := range at {
			l.note = wire.AppendInt(l.note, n)
		}
	} else if r.ByKafkaKey {
		l.note = append(l.note, op.FlagByKafkaKey)
	}
	l.value = l.appendStored(l.value[:0], r.Value)
	if !l.n.Fits(r, len(key)+len(l.value)) {
		if l.n.Input != op.Changes {
			return nil
		}
		return l.n.Write(old, 0, nil, nil, r) // the row that it follows has changed, so the old one is wrong
	}
	return l.n.Write(old, l.timeOf(r), l.value, l.note, r)
}

func (l *latest) Tick(in op.Progress) (op.Progress, error) {
	for _, x := range []*op.Route{l.route, l.copies} {
		if x != nil {
			in = x.Sync(in)
		}
	}
	return l.n.TickTable(in)
}

// table says how records become a node's rows.
type table struct {
	n        *op.Node
	windowed bool
}

func tableOf(n *op.Node) table { return table{n, n.Window().Kind != window.None} }

// timeOf returns the Time of the row that a record writes.
func (t table) timeOf(r *op.Record) int64 {
	if t.windowed {
		return r.End
	}
	return r.Time
}

// appendStored appends v as a row holds it: a window's bounds are stored apart.
func (t table) appendStored(dst []byte, v value.Value) []byte {
	if t.windowed && v.Kind() == value.KindObject {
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
