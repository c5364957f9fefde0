package rowjson

import (
	"cmp"
	"fmt"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// A deriver computes the fields of `derive`. They are not stored, so they are right
// for a rollup, and for rows from before they were added or changed.
type deriver struct {
	fields []derived
	read   *value.Projection
	record expr.Record
	json   []byte
}

type derived struct {
	name string
	slot int // from which later ones read it
	eval expr.Func
}

func newDeriver(fields []plan.Field) *deriver {
	d, slots := &deriver{}, map[string]int{}
	slot := func(name string) int {
		if _, ok := slots[name]; !ok {
			slots[name] = len(slots)
		}
		return slots[name]
	}
	for _, f := range fields {
		d.fields = append(d.fields, derived{f.Name, slot(f.Name), f.Expr.Compile(slot)})
	}
	d.read, d.record.Fields = value.NewProjection(slots), make([]value.Value, len(slots))
	return d
}

const maxIdle = 16

func (w *Writer) take() *deriver {
	select {
	case d := <-w.idle:
		return d
	default:
		return newDeriver(w.derive)
	}
}

func (w *Writer) give(d *deriver) {
	select {
	case w.idle <- d:
	default:
	}
}

// appendDerived appends the whole row. A field that fails is null, and the error is the first one's.
func (w *Writer) appendDerived(dst []byte, row state.Row) (_ []byte, fault error) {
	d := w.take()
	defer w.give(d)
	d.json = w.appendAggregate(d.json[:0], row)
	r := &d.record
	r.Key = value.Text(row.Key)
	d.read.Fill(value.Trusted(wire.View(d.json)), r.Fields)
	dst = append(dst, d.json[:len(d.json)-1]...)
	for _, f := range d.fields {
		v, err := f.eval(r)
		if err != nil {
			v, fault = value.Value{}, cmp.Or(fault, fmt.Errorf("%s: %w", f.name, err))
		}
		r.Fields[f.slot] = v
		dst = v.AppendJSON(append(value.AppendString(append(dst, ','), f.name), ':'))
	}
	return append(dst, '}'), fault
}

// Fault says why a field of `derive` is null in a row, if an error is the cause.
func (w *Writer) Fault(row state.Row) error {
	if w.derive == nil || row.Deleted() {
		return nil
	}
	_, err := w.appendDerived(nil, row)
	return err
}
