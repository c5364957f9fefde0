package engine

import (
	"fmt"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// joint is what all joins share: finding a record's join key, and adding its match.
type joint struct {
	n   *node
	by  *keyer
	as  setter
	out *record
}

func newJoint(n *node) joint {
	return joint{n: n, by: n.e.joinKeyer(n.Join.By), as: n.e.setter(n.Join.As, n.needs.steps), out: n.e.newRecord()}
}

// joinKey returns r's join key, or false if it is null. After a rejection,
// valid is false.
func (j *joint) joinKey(r *record) (key string, ok, valid bool) {
	key, ok, err := j.by.eval(r)
	if err != nil {
		j.n.rejectInvalid(r, fmt.Errorf("join by: %w", err))
	}
	return key, ok, err == nil
}

// with returns a copy of r with its match, which may be null.
func (j *joint) with(r *record, match value.Value) *record {
	out := j.out.copyOf(r)
	j.as.set(out, match)
	return out
}

// emit hands on r with its match. Without one, an inner join drops a record,
// and deletes a row.
func (j *joint) emit(r *record, match value.Value) error {
	if !match.IsNull() {
		return j.n.next(j.with(r, match))
	}
	j.n.counts.Unmatched++
	if j.n.Join.Type != plan.Inner {
		return j.n.next(j.with(r, match))
	}
	if j.n.input == changes {
		return j.remove(r)
	}
	return nil
}

// remove deletes the joined row that r stands for.
func (j *joint) remove(r *record) error {
	out := j.out.copyOf(r)
	out.deleted = true
	return j.n.next(out)
}

// match returns the joined table's row, or null, and that row's time.
func (j *joint) match(key string) (value.Value, int64, error) {
	t := j.n.with.table
	row, err := t.rows.get(state.ID{Key: key})
	return t.value(row), row.Time, err
}

// lookup joins a stream to a table's current rows.
type lookup struct {
	joint
	route  *route    // nil if the table is global
	loaded *exchange // see gates
}

func newLookup(n *node) *lookup {
	l := &lookup{joint: newJoint(n), loaded: n.e.newExchange(n.Name+".loaded", &needs{loaded: true}, nil)}
	if !n.with.Global {
		l.route = n.route("records", n.needs.steps.without(n.Join.As), l.arrive)
	}
	return l
}

func (l *lookup) push(r *record) error {
	switch key, ok, valid := l.joinKey(r); {
	case !valid:
		return nil
	case !ok:
		return l.emit(r, value.Value{})
	case l.route == nil:
		return l.arrive(key, r)
	default:
		return l.route.push(key, r)
	}
}

func (l *lookup) arrive(key string, r *record) error {
	match, _, err := l.match(key)
	if err != nil {
		return err
	}
	return l.emit(r, match)
}

func (l *lookup) tick(in progress) (progress, error) {
	l.loaded.sync(l.n.with.saved.Progress)
	if l.route != nil {
		in = l.route.sync(in)
	}
	return in, nil
}
