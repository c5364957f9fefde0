package engine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/wire"
	"github.com/edge/edge/internal/lang/value"
)

// MaxExploded bounds the bytes that `explode` repeats of one record, which
// otherwise grow as the square of its size.
const MaxExploded = 64 << 20

// explode makes one record of each element of a list. Joins and further lists
// may multiply those, so the elements that a batch has no room for wait in a backlog.
type explode struct {
	n      *node
	list   int   // slot
	others []int // the slots of the other fields that are read
	set    setter
	out    *record

	backlog backlog // text of a list of elements, and the record with the first one's seq
	codec   *codec
	inline  bool // elements never wait, as their record would overtake them by another path
}

// explodingRole names the backlog.
const explodingRole = "exploding"

// elementsPerTask is about how many bytes of a list one task has.
const elementsPerTask = 16 << 10

func newExplode(n *node) *explode {
	x := &explode{n: n, list: n.e.slot(n.Explode), set: n.e.setter(n.Explode, n.needs.steps), out: n.e.newRecord()}
	x.backlog, x.codec, x.inline = n.backlog(explodingRole), n.e.newCodec(n.needs.steps.without(n.Explode)), n.bypassed()
	for _, name := range n.needs.steps.without(n.Explode).fields {
		x.others = append(x.others, n.e.slot(name))
	}
	return x
}

// bypassed reports whether a merge gets both what stems from n, and records of
// n's topics that have not passed through it.
func (n *node) bypassed() bool {
	topics := n.topics()
	through, around := map[*node]bool{n: true}, map[*node]bool{}
	for _, m := range n.e.nodes {
		if m == n {
			continue
		}
		fedBy := func(set map[*node]bool) bool {
			return slices.ContainsFunc(m.parents, func(parent *node) bool { return set[parent] })
		}
		if len(m.parents) > 1 && fedBy(through) && fedBy(around) {
			return true
		}
		through[m] = fedBy(through) || through[m.with]
		around[m] = fedBy(around) || around[m.with] || m.Source != nil && slices.Contains(topics, m.Source.Topic)
	}
	return false
}

func (x *explode) push(r *record) error {
	list := r.Fields[x.list]
	if kind := list.Kind(); kind != value.KindList && kind != value.KindNull {
		x.n.rejectInvalid(r, fmt.Errorf("explode: %s is %s, not a list", x.n.Explode, list.Describe()))
		return nil
	}
	// Replacing a field copies the object, so the list itself goes first.
	base := r.Value
	if x.set.whole {
		base = base.With(x.n.Explode, value.Value{})
	}
	if size := x.repeated(r, base, list); size > MaxExploded {
		x.n.counts.OverLimit++
		x.n.rejectInvalid(r, fmt.Errorf("explode: repeating the record for each element of %s makes %d bytes, and the limit is %d: select fewer fields first",
			x.n.Explode, size, MaxExploded))
		return nil
	}
	mayWait, i := true, 0
	for item := range list.Items() {
		seq := r.seq<<16 + int32(i)
		// Behind a backlog it must wait, or it would overtake earlier records.
		if mayWait && (x.n.e.overdrawn() || !x.backlog.empty()) {
			if !x.inline && x.postpone(r, base, seq, list, i) {
				return nil
			}
			for mayWait = false; !x.backlog.empty(); {
				if err := x.backlog.work(x.resume); err != nil {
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
		x.n.counts.NullValue++
	}
	return nil
}

func (x *explode) emit(r *record, base value.Value, seq int32, item value.Value) error {
	out := x.out.copyOf(r)
	out.Value, out.seq = base, seq
	x.set.set(out, item)
	x.n.e.held += stepCost
	return x.n.next(out)
}

// postpone puts the elements from the given one on into the backlog, unless the
// record or one of them is too large for a row.
func (x *explode) postpone(r *record, base value.Value, seq int32, list value.Value, from int) bool {
	var tasks [][]byte
	var elements []byte
	first, fits := seq, true
	cut := func() {
		task := x.task(r, base, first, elements)
		tasks, fits = append(tasks, task), fits && len(task) <= MaxRowSize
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
		x.backlog.put(task)
	}
	x.n.e.overflows()
	return true
}

// task spells a record with some of its elements, each of which a comma follows.
func (x *explode) task(r *record, base value.Value, seq int32, elements []byte) []byte {
	out := x.out.copyOf(r)
	out.Value, out.seq = base, seq
	return x.codec.append(wire.AppendText(nil, "["+string(elements[:len(elements)-1])+"]"), out)
}

func (x *explode) resume(task string) ([]byte, error) {
	in := wire.NewReader(task)
	list := value.Trusted(in.Text())
	r, err := x.codec.decode(in.Rest())
	if err != nil {
		return nil, err
	}
	var rest []byte
	for item := range list.Items() {
		if rest != nil || x.n.e.spent() {
			rest = append(item.AppendJSON(rest), ',')
			continue
		}
		if err := x.emit(r, r.Value, r.seq, item); err != nil {
			return nil, err
		}
		r.seq++
	}
	if rest == nil {
		return nil, nil
	}
	return x.task(r, r.Value, r.seq, rest), nil
}

// repeated returns how many bytes the records made of r share, taken together.
// It returns 0 if they are too few to be worth counting.
func (x *explode) repeated(r *record, base, list value.Value) (total int) {
	needed, each := x.n.needs.steps, 0
	if needed.whole {
		each = base.Size()
	} else {
		for _, slot := range x.others {
			each += r.Fields[slot].Size()
		}
	}
	if needed.key {
		each += r.Key.Size()
	}
	if needed.headers {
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

func (x *explode) tick(in progress) (progress, error) {
	err := x.backlog.work(x.resume)
	saved := x.n.saved
	if x.backlog.empty() {
		saved.Exploded = &in
	}
	return *cmp.Or(saved.Exploded, &saved.Progress), err
}

// checkBacklogs refuses a pipeline that has lost an `explode` with elements yet to go.
func (e *Engine) checkBacklogs() error {
	for table, rows := range e.cfg.Checkpoint.Rows {
		node, waits := strings.CutSuffix(table, "."+explodingRole)
		if n := e.cfg.Plan.Node(node); waits && rows > 0 && (n == nil || n.Explode == "") {
			return &StopError{fmt.Errorf("%s has records yet to explode, and this pipeline lacks that step: run the previous pipeline "+
				"with --until-caught-up so that they are applied, then this one", node)}
		}
	}
	return nil
}
