// Package latest runs a table with no aggregate: the last value of each key.
package latest

import (
	"cmp"
	"strings"

	"github.com/edge/edge/internal/codec/debezium"
	"github.com/edge/edge/internal/engine/follow"
	"github.com/edge/edge/internal/engine/lastwrite"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Step declares the operator.
func Step(n *plan.Node) op.Step {
	s := op.Step{Reads: func(out op.Need) op.Need {
		return op.WholeRecord.And(op.Need{Fields: out.Fields, Stamp: op.InputOf(n) != op.Changes})
	}, New: newLatest}
	if op.InputOf(n) != op.Changes {
		s.Shuffles = []op.Shuffle{{Role: "rows", Why: op.ToOwner(n.Key)}}
		s.Tables = []op.Private{lastwrite.Table("deleted", n.Global)}
	} else if n.Key != nil {
		s.Shuffles, s.New = []op.Shuffle{{Role: "moves", Why: op.ToOwner(n.Key)}}, newRekey
		s.Tables = []op.Private{{Role: "members", Owner: op.ByPrefix, Copied: n.Global}, follow.Given}
		return s
	}
	if indexesWriters(n) {
		s.Tables = append(s.Tables, op.Private{Role: "written", Owner: func(row state.Row) string { return row.Key[min(8, len(row.Key)):] }})
	}
	if n.Global {
		s.Shuffles = append(s.Shuffles, op.Shuffle{Role: "copies"})
	}
	return s
}

// A row's State is its [lastwrite.Note].
type latest struct {
	table
	route *op.Route // to the key's owner; nil if rows are already there
	// copies leads from the owner to all copies of a global table, so that they
	// agree on the order of writes from different source partitions.
	copies *op.Route
	order  *lastwrite.Order // nil if rows come from a table, and so in order
	// written finds, for a tombstone, the rows that its Kafka key wrote under other
	// keys. Its own key is the writer, sortable, and the row's. It may be nil.
	written         *op.Rows
	search          *op.Record
	value, note, id []byte
}

// anyRow is the Row.Key of a tombstone that every partition looks up among its rows.
const anyRow = "*"

func indexesWriters(n *plan.Node) bool {
	return op.InputOf(n) == op.Upserts && n.Key != nil && !n.Source.Debezium
}

func newLatest(n *op.Node) op.Operator {
	l := &latest{table: tableOf(n)}
	if n.Input != op.Changes {
		l.route, l.order = n.Route("rows", op.Need{Whole: true}, l.atOwner), lastwrite.New(n, "deleted")
	}
	if indexesWriters(n.Node) {
		l.written, l.search = n.Private("written"), n.NewRecord()
	}
	if n.Global {
		l.copies = n.Route("copies", op.Need{Whole: true}, l.arrive)
	}
	return l
}

func (l *latest) Push(r *op.Record) error {
	n := l.n
	key := r.Row.Key
	if l.written != nil && r.Deleted && r.ByKafkaKey && r.Writer != 0 {
		n.Counts.Passed++
		search := l.search.CopyOf(r)
		search.Row.Key = anyRow
		return l.route.Ship(r.Key.Text(), true, search)
	}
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
	if l.written != nil && r.Row.Key == anyRow {
		return l.find(key, r)
	}
	return l.hand(key, r)
}

func (l *latest) hand(key string, r *op.Record) error {
	if l.copies != nil {
		return l.copies.Ship(key, true, r)
	}
	return l.arrive(key, r)
}

// find deletes this partition's rows that a tombstone's Kafka key wrote.
func (l *latest) find(kafkaKey string, r *op.Record) error {
	if _, here := l.n.Owner(kafkaKey); here && r.Writer == lastwrite.Writer(kafkaKey) {
		if err := l.hand(kafkaKey, r); err != nil {
			return err
		}
	}
	from := state.ID{Key: string(wire.AppendSortable(nil, r.Writer))}
	return l.written.Each(from, state.End, func(row state.Row) (bool, error) {
		key, found := strings.CutPrefix(row.Key, from.Key)
		if !found {
			return false, nil
		}
		return true, l.hand(key, r)
	})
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
	l.value, l.note = l.value[:0], l.note[:0]
	if !r.Deleted {
		l.value = l.appendStored(l.value, l.complete(r, old))
		if !l.n.Fits(r, len(key)+len(l.value)) {
			if l.n.Input != op.Changes {
				return nil
			}
			l.value = l.value[:0] // the row that it follows has changed, so the old one is wrong
		}
	}
	if l.order != nil {
		last, err := l.judge(old, r)
		if last || !r.Deleted || !r.ByKafkaKey { // or it is the tombstone of another Kafka key
			for _, h := range l.n.Histories {
				err = cmp.Or(err, h.Written(old, lastwrite.Decode(key, old.State).Stamp(), r, l.value))
			}
		}
		if err != nil || !last {
			return err
		}
	}
	return l.n.Write(old, l.timeOf(r), l.value, l.note, r)
}

// judge reports whether r is the last word on a row, and if so prepares l.note.
func (l *latest) judge(old state.Row, r *op.Record) (last bool, err error) {
	key := old.Key
	was, write := lastwrite.Decode(key, old.State), l.order.NoteOf(key, r)
	switch {
	case old.Deleted():
		last, err = l.order.Admit(key, &write, r.Deleted, false)
	case r.Deleted && r.ByKafkaKey && write.Writer != was.Writer:
	case l.order.Follows(&write, was):
		last = true
		if r.Deleted {
			err = l.order.Deleted(key, &write, was)
		}
	}
	if !last || err != nil {
		return false, err
	}
	if r.Deleted {
		write.Writer = 0
	} else {
		l.note = write.Append(l.note)
	}
	if l.written == nil || was.Writer == write.Writer {
		return true, nil
	}
	return true, cmp.Or(l.index(key, was.Writer, nil), l.index(key, write.Writer, []byte{1}))
}

// index adds a row to those of its writer, or with no mark takes it out.
func (l *latest) index(key string, writer int64, mark []byte) error {
	if writer == 0 || writer == lastwrite.Writer(key) || !l.n.SpeaksFor(key) {
		return nil
	}
	l.id = append(wire.AppendSortable(l.id[:0], writer), key...)
	row, err := l.written.Get(state.ID{Key: wire.View(l.id)})
	if err == nil {
		l.written.Keep(row, mark)
	}
	return err
}

func (l *latest) Forget(row state.Row) error {
	if l.written == nil {
		return nil
	}
	return l.index(row.Key, lastwrite.Decode(row.Key, row.State).Writer, nil)
}

// complete returns r's value, with the old row's for each column that a change event left out.
func (l *latest) complete(r *op.Record, old state.Row) value.Value {
	if !r.Incomplete {
		return r.Value
	}
	completed := r.Value
	for name, v := range r.Value.Fields() {
		if !debezium.Unavailable(v) {
			continue
		}
		earlier, found := value.Trusted(old.Value).Lookup(name)
		if !found || debezium.Unavailable(earlier) {
			earlier = value.Value{}
			l.n.WarnUnavailable(name)
		}
		completed = completed.With(name, earlier)
	}
	return completed
}

func (l *latest) Tick(in op.Progress) (op.Progress, error) {
	for _, x := range []*op.Route{l.route, l.copies} {
		if x != nil {
			in = x.Sync(in)
		}
	}
	if err := l.order.Sweep(); err != nil {
		return in, err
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
