package engine

import (
	"errors"
	"fmt"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
)

// debezium reads change events: {"op": …, "before": ROW, "after": ROW}.
type debezium struct {
	s        *source
	envelope *value.Projection
	parts    [3]value.Value

	// To tell whether an update has moved a row to another `key`.
	steps    *steps
	old, new *op.Record
	oldKey   []byte
}

const (
	envelopeOp = iota
	envelopeBefore
	envelopeAfter
)

func newDebezium(s *source) *debezium {
	n := s.n
	d := &debezium{s: s, envelope: value.NewProjection(map[string]int{"op": envelopeOp, "before": envelopeBefore, "after": envelopeAfter})}
	if n.Key != nil && n.Input == op.Upserts {
		d.steps, d.old, d.new = newSteps(n), n.NewRecord(), n.NewRecord()
	}
	return d
}

func (d *debezium) decode(data []byte, r *op.Record) error {
	event, err := d.s.values.Decode(data, d.parts[:])
	if err != nil {
		return err
	}
	switch op := d.parts[envelopeOp]; {
	case event.IsNull():
		r.Deleted = true
	case op.Kind() != value.KindText:
		return errors.New(`not a Debezium change event, as it has no "op": if the connector unwraps events, remove "cdc: debezium"`)
	case op.Text() == "d":
		r.Value, r.Deleted = d.parts[envelopeBefore], true
	case op.Text() == "t":
		return errors.New("a TRUNCATE names no rows, so the table keeps them: delete rows with DELETE, or reset the pipeline")
	case d.parts[envelopeAfter].Kind() != value.KindObject:
		return fmt.Errorf(`a change event with op %s has no row in "after"`, op)
	default:
		r.Value = d.parts[envelopeAfter]
	}
	d.s.fields.Fill(r.Value, r.Fields)
	return nil
}

// push hands a change to the node. If it moves a row to another key, the row
// under the old key is deleted first.
func (d *debezium) push(r *op.Record) error {
	n := d.s.n
	if before := d.parts[envelopeBefore]; d.steps != nil && !r.Deleted && !r.Future && !before.IsNull() {
		old := d.old.CopyOf(r)
		old.Value, old.Deleted = before, true
		d.s.fields.Fill(before, old.Fields)
		if d.moved(old, r) {
			if err := n.Next(old); err != nil {
				return err
			}
		}
	}
	return n.push(r)
}

func (d *debezium) moved(old, r *op.Record) bool {
	key, ok := d.keyOf(old)
	if !ok {
		return false
	}
	d.oldKey = append(d.oldKey[:0], key...)
	key, ok = d.keyOf(r)
	return !ok || key != string(d.oldKey)
}

// keyOf returns the key of a version of the row, even of one that `where` refuses.
func (d *debezium) keyOf(r *op.Record) (string, bool) {
	r = d.new.CopyOf(r)
	_, _ = d.steps.filter(r) // for what `set` adds
	keyed, err := d.steps.reshape(r)
	return r.Key.Text(), keyed && err == nil
}
