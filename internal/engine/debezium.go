package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	connectors "github.com/edge/edge/internal/codec/debezium"
	"github.com/edge/edge/internal/engine/lastwrite"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// debezium reads change events: {"op": …, "before": ROW, "after": ROW}.
//
// An event may lack the row's old `key`, and large columns that have not changed.
// Where the table's own row can't tell those, they are kept for each primary key:
//
//	key    int source partition, text topic, rest primary key
//	state  text the key of its row, rest the columns that may be left out, as JSON
type debezium struct {
	s        *source
	envelope *value.Projection
	parts    [4]value.Value
	mongo    bool // the last event was MongoDB's

	known       *op.Rows // nil for a table that shows rows as they come
	transformed bool     // its rows are not the database's
	// To tell whether an update has moved a row to another `key`.
	steps    *steps
	old, new *op.Record
	id, kept []byte
}

const (
	envelopeOp = iota
	envelopeBefore
	envelopeAfter
	envelopeSource
)

const primaryKeys = "primary"

func transforms(n *plan.Node) bool {
	return n.With != nil || n.Set != nil || n.Where != nil || n.Select != nil || n.Map != nil
}

func debeziumTables(n *plan.Node) []op.Private {
	if n.Source == nil || !n.Source.Debezium || n.Key == nil && !transforms(n) {
		return nil
	}
	return []op.Private{{
		Role:   primaryKeys,
		Owner:  func(row state.Row) string { return new(wire.NewReader(row.State)).Text() },
		Reader: func(row state.Row) int32 { return int32(new(wire.NewReader(row.Key)).Int()) },
	}}
}

func newDebezium(s *source) *debezium {
	n := s.n
	d := &debezium{s: s, known: n.private[primaryKeys], transformed: transforms(n.outline.Node), envelope: value.NewProjection(
		map[string]int{"op": envelopeOp, "before": envelopeBefore, "after": envelopeAfter, "source": envelopeSource})}
	if n.Key != nil && n.Input == op.Upserts {
		d.steps, d.old, d.new = newSteps(n), n.NewRecord(), n.NewRecord()
	}
	return d
}

func (d *debezium) connector() string { return d.parts[envelopeSource].Field("connector").Text() }

func (d *debezium) decode(data []byte, r *op.Record) (err error) {
	if r.CDC, err = d.s.values.Decode(data, d.parts[:]); err != nil {
		return err
	}
	kind := d.parts[envelopeOp].Text()
	if kind != "" {
		d.mongo = d.parts[envelopeAfter].Kind() == value.KindText || d.parts[envelopeAfter].IsNull() && d.connector() == "mongodb"
		if err := d.readDocuments(r); err != nil {
			return err
		}
	}
	r.Value, r.Deleted = d.parts[envelopeAfter], r.CDC.IsNull() || kind == "d"
	switch {
	case r.Deleted:
		r.Value = d.parts[envelopeBefore]
	case kind == "":
		return errors.New(`not a Debezium change event, as it has no "op": if the connector unwraps events, remove "cdc: debezium"`)
	case kind == "t":
		return errors.New("a TRUNCATE names no rows, so the table keeps them: delete rows with DELETE, or reset the pipeline")
	case r.Value.Kind() != value.KindObject && d.mongo:
		return errors.New(`the event has no document in "after": give the connector capture.mode=change_streams_update_full`)
	case r.Value.Kind() != value.KindObject:
		return fmt.Errorf(`a change event with op %q has no row in "after"`, kind)
	}
	d.s.fields.Fill(r.Value, r.Fields)
	return nil
}

// readDocuments reads the versions of a row that MongoDB's connector has put in strings.
func (d *debezium) readDocuments(r *op.Record) (err error) {
	for i, name := range [...]string{envelopeBefore: "before", envelopeAfter: "after"} {
		if name == "" || d.parts[i].Kind() != value.KindText {
			continue
		}
		if d.parts[i], err = connectors.ExtendedJSON(d.parts[i].Text()); err != nil {
			return fmt.Errorf("%q is text, and not MongoDB's Extended JSON: %w", name, err)
		}
		if d.s.n.Needs.In.CDC {
			r.CDC = r.CDC.With(name, d.parts[i])
		}
	}
	return nil
}

// readID reads the id in MongoDB's Kafka key. A tombstone doesn't say whose it is,
// but either follows an event or has an id that no other database would.
func (d *debezium) readID(r *op.Record) {
	if !d.mongo && !strings.HasPrefix(r.Key.Text(), `{"$`) {
		return
	}
	if id, err := connectors.ExtendedJSON(r.Key.Text()); err == nil && !id.IsNull() {
		r.Key = value.Text(string(id.AppendKey(nil)))
		if d.s.n.Input == op.Changes {
			r.Row.Key = r.Key.Text()
		} else if d.steps != nil {
			r.Writer = lastwrite.Writer(r.Key.Text())
		}
	}
}

// push hands a change to the node. If it moves a row to another key, the row
// under the old key is deleted first.
func (d *debezium) push(r *op.Record, part *sourcePartition) (err error) {
	d.readID(r)
	primary, known := r.Key.Text(), state.Row{}
	tracked := d.known != nil && !r.Key.IsNull()
	if tracked {
		d.id = append(wire.AppendText(wire.AppendInt(d.id[:0], int64(r.Partition)), r.Topic), primary...)
		if known, err = d.known.Get(state.ID{Key: wire.View(d.id)}); err != nil {
			return err
		}
	}
	was := wire.NewReader(known.State)
	oldKey, columns := was.Text(), value.Trusted(was.Rest())
	if known.Deleted() {
		oldKey = primary
	}
	if !r.Deleted && !d.mongo && d.parts[envelopeOp].Text() != "r" {
		d.restore(r, columns)
	}

	// A version that is rejected still tells what later events leave out.
	key, placed := oldKey, d.s.place(r, part)
	if placed && d.steps != nil && (!r.Future || !d.s.n.HasGrace) {
		if key, err = d.rekey(r, oldKey, !known.Deleted()); err != nil {
			return err
		}
	}
	if tracked {
		d.known.Keep(known, d.remember(r, key, key != primary))
	}
	if !placed {
		return nil
	}
	return d.s.n.push(r)
}

// restore fills in the columns that an event has left out.
func (d *debezium) restore(r *op.Record, columns value.Value) {
	n, row, missing := d.s.n, r.Value, []string(nil)
	for name, v := range row.Fields() {
		if !connectors.Unavailable(v) {
			continue
		}
		earlier, found := columns.Lookup(name)
		if before := d.parts[envelopeBefore].Field(name); !found && !before.IsNull() && !connectors.Unavailable(before) {
			earlier, found = before, true
		}
		if !found && n.Input == op.Upserts {
			missing = append(missing, name)
			continue
		}
		r.Value = r.Value.With(name, earlier)
		d.s.fields.Fill(r.Value, r.Fields)
		if !found && d.reads(name) {
			n.WarnUnavailable(name)
		}
	}
	// The table's row may have these. Expressions can't see that.
	r.Incomplete = missing != nil
	for _, name := range missing {
		if slices.Contains(n.Needs.In.Fields, name) {
			r.Fields[n.Slots[name]] = value.Value{}
			if d.transformed {
				n.WarnUnavailable(name)
			}
		}
	}
}

// keyIsPrimary reports whether `key` is made of the primary key's columns, and so never changes.
func (d *debezium) keyIsPrimary(r *op.Record) bool {
	return d.s.rekeyed != nil && !d.s.rekeyed.fieldsOf(r).IsNull()
}

func (d *debezium) reads(column string) bool {
	need := d.s.n.Needs.In
	return need.Whole || slices.Contains(need.Fields, column)
}

// remember returns what to keep of a row, or nothing.
func (d *debezium) remember(r *op.Record, key string, moved bool) []byte {
	var columns []value.Field
	if !r.Deleted && (d.transformed || d.s.n.Key != nil && (moved || !d.keyIsPrimary(r))) && !d.mongo && !slices.Contains([]string{"mysql", "mariadb"}, d.connector()) {
		for name, v := range r.Value.Fields() {
			if v.Kind() >= value.KindText && d.reads(name) && !connectors.Unavailable(v) {
				columns = append(columns, value.Field{Name: name, Value: v})
			}
		}
	}
	if r.Deleted || !moved && columns == nil {
		return nil
	}
	d.kept = value.DistinctObject(columns).AppendJSON(wire.AppendText(d.kept[:0], key))
	if len(d.kept)+len(d.id) > op.MaxRowSize {
		return wire.AppendText(d.kept[:0], key)
	}
	return d.kept
}

// rekey returns the key of a row's new version, and deletes the row under its old
// one. That is oldKey if sure, and else what `before` gives, or perhaps the primary key.
func (d *debezium) rekey(r *op.Record, oldKey string, sure bool) (key string, err error) {
	before := d.parts[envelopeBefore]
	if r.Deleted {
		if sure {
			r.Key, r.ByKafkaKey = value.Text(oldKey), true
		} else if before.IsNull() || r.CDC.IsNull() {
			d.s.rekeyed.aim(r, r.Key, d.s.fields)
		}
		return oldKey, nil
	}

	old := d.old.CopyOf(r)
	old.Deleted, old.Incomplete = true, false
	if sure || before.IsNull() {
		old.Key, old.ByKafkaKey = value.Text(oldKey), true
	} else {
		old.Value = before
		d.s.fields.Fill(before, old.Fields)
		if oldKey, sure = d.keyOf(old); sure {
			oldKey = strings.Clone(oldKey)
		}
	}
	key, keyed := d.keyOf(r)
	if !keyed {
		key = r.Key.Text()
	}
	mayExist := sure || before.IsNull() && !r.Key.IsNull() && d.parts[envelopeOp].Text() == "u"
	if mayExist && (!keyed || key != oldKey) {
		err = d.s.n.Next(old)
	}
	return key, err
}

// keyOf returns the key of a version of the row, even of one that `where` refuses.
func (d *debezium) keyOf(r *op.Record) (string, bool) {
	r = d.new.CopyOf(r)
	_, _ = d.steps.filter(r) // for what `set` adds
	keyed, err := d.steps.reshape(r)
	return r.Key.Text(), keyed && err == nil
}
