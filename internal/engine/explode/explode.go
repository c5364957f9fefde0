// Package explode makes one record of each element of a list. Joins and further lists
// may multiply those, so the elements that a batch has no room for wait in a backlog.
package explode

import (
	"fmt"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
)

// MaxExploded bounds the bytes that `explode` repeats of one record, which
// otherwise grow as the square of its size.
const MaxExploded = 64 << 20

// An element's Seq is that of its record, followed by this many bits for its place in the list.
const seqBits = 16

// Step declares the operator.
func Step(s *plan.Explode) op.Step {
	return op.Step{
		Reads:  func(after op.Need) op.Need { return after.And(op.Need{Fields: []string{s.Field}}) },
		Tables: []op.Private{{Role: op.Exploding}},
		New:    func(n *op.Node) op.Operator { return newExplode(n, s.Field) },
	}
}

type explode struct {
	n      *op.Node
	field  string
	list   int   // slot
	others []int // the slots of the other fields that are read
	set    op.Setter
	out    *op.Record

	backlog op.Backlog // text of a list of elements, and the record with the first one's seq
	codec   *op.Codec
	inline  bool // elements never wait, as their record would overtake them by another path
}

// elementsPerTask is about how many bytes of a list one task has.
const elementsPerTask = 16 << 10

func newExplode(n *op.Node, field string) *explode {
	x := &explode{n: n, field: field, list: n.Slot(field), set: n.Setter(field, n.Needs.Steps), out: n.NewRecord()}
	x.backlog, x.codec, x.inline = n.Backlog(op.Exploding), n.NewCodec(n.Needs.Steps.Without(field)), n.Bypassed()
	for _, name := range n.Needs.Steps.Without(field).Fields {
		x.others = append(x.others, n.Slot(name))
	}
	return x
}

func (x *explode) Push(r *op.Record) error {
	list := r.Fields[x.list]
	if kind := list.Kind(); kind != value.KindList && kind != value.KindNull {
		x.n.RejectInvalid(r, fmt.Errorf("explode: %s is %s, not a list", x.field, list.Describe()))
		return nil
	}
	// Replacing a field copies the object, so the list itself goes first.
	base := r.Value
	if x.set.Whole {
		base = base.With(x.field, value.Value{})
	}
	if size := x.repeated(r, base, list); size > MaxExploded {
		x.n.Counts.OverLimit++
		x.n.RejectInvalid(r, fmt.Errorf("explode: repeating the record for each element of %s makes %d bytes, and the limit is %d: select fewer fields first",
			x.field, size, MaxExploded))
		return nil
	}
	if r.Seq>>(63-seqBits) != 0 || r.Seq != 0 && list.Size() > 1<<seqBits && list.Len() > 1<<seqBits {
		x.n.Warn(fmt.Sprintf("%s can't keep the elements of %s in order, which first, last and the like go by where times are equal: "+
			"nest lists at most four deep, with at most %d elements in an inner one", x.n.Name, x.field, 1<<seqBits))
	}
	mayWait, i := true, 0
	for item := range list.Items() {
		seq := r.Seq<<seqBits + int64(i)
		// Behind a backlog it must wait, or it would overtake earlier records.
		if mayWait && (x.n.Overdrawn() || !x.backlog.Empty()) {
			if !x.inline && x.postpone(r, base, seq, list, i) {
				return nil
			}
			for mayWait = false; !x.backlog.Empty(); {
				if err := x.backlog.Work(x.resume); err != nil {
					return err
				}
			}
		}
		if err := x.emit(r, base, seq, item); err != nil {
			return err
		}
		i++
	}
	if i == 0 {
		x.n.Counts.NullValue++
	}
	return nil
}

func (x *explode) emit(r *op.Record, base value.Value, seq int64, item value.Value) error {
	out := x.out.CopyOf(r)
	out.Value, out.Seq = base, seq
	x.set.Set(out, item)
	x.n.Held += op.StepCost
	return x.n.Next(out)
}

// postpone puts the elements from the given one on into the backlog, unless the
// record or one of them is too large for a row.
func (x *explode) postpone(r *op.Record, base value.Value, seq int64, list value.Value, from int) bool {
	var tasks [][]byte
	var elements []byte
	first, fits := seq, true
	cut := func() {
		task := x.task(r, base, first, elements)
		tasks, fits = append(tasks, task), fits && len(task) <= op.MaxRowSize
		elements, first = elements[:0], seq
	}
	for item := range list.Items() {
		from--
		if from >= 0 {
			continue
		}
		if len(elements) > 0 && len(elements)+item.Size() > elementsPerTask {
			cut()
		}
		elements, seq = append(item.AppendJSON(elements), ','), seq+1
	}
	cut()
	if !fits {
		return false
	}
	for _, task := range tasks {
		x.backlog.Put(task)
	}
	x.n.Uses(op.OverflowVersion)
	return true
}

// task spells a record with some of its elements, each of which a comma follows.
func (x *explode) task(r *op.Record, base value.Value, seq int64, elements []byte) []byte {
	out := x.out.CopyOf(r)
	out.Value, out.Seq = base, seq
	return x.codec.Append(wire.AppendText(nil, "["+string(elements[:len(elements)-1])+"]"), out)
}

func (x *explode) resume(task string) ([]byte, error) {
	in := wire.NewReader(task)
	list := value.Trusted(in.Text())
	r, err := x.codec.Decode(in.Rest())
	if err != nil {
		return nil, err
	}
	var rest []byte
	for item := range list.Items() {
		if rest != nil || x.n.Spent() {
			rest = append(item.AppendJSON(rest), ',')
			continue
		}
		if err := x.emit(r, r.Value, r.Seq, item); err != nil {
			return nil, err
		}
		r.Seq++
	}
	if rest == nil {
		return nil, nil
	}
	return x.task(r, r.Value, r.Seq, rest), nil
}

// repeated returns how many bytes the records made of r share, taken together.
// It returns 0 if they are too few to be worth counting.
func (x *explode) repeated(r *op.Record, base, list value.Value) (total int) {
	needed, each := x.n.Needs.Steps, 0
	if needed.Whole {
		each = base.Size()
	} else {
		for _, slot := range x.others {
			each += r.Fields[slot].Size()
		}
	}
	if needed.Key {
		each += r.Key.Size()
	}
	if needed.Headers {
		each += r.Headers.Size()
	}
	if each*list.Size() <= MaxExploded { // an element takes at least a byte
		return 0
	}
	for range list.Items() {
		total += each
	}
	return total
}

func (x *explode) Tick(in op.Progress) (op.Progress, error) {
	err := x.backlog.Work(x.resume)
	return x.n.Stall(in, !x.backlog.Empty()), err
}
