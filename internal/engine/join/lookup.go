package join

import (
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// lookup joins a stream to a table's current rows.
type lookup struct {
	joint
	waiting *waiting
	route   *op.Route // nil if the table is global
}

func lookupStep(n *plan.Node, j *plan.Join) op.Step {
	s := op.Step{Tables: []op.Private{waitingTable}, New: func(n *op.Node) op.Operator { return newLookup(n, j) }}
	if !n.With.Global {
		s.Shuffles = []op.Shuffle{{Role: "records", Why: toMeet(n, j)}}
	}
	return s
}

func newLookup(n *op.Node, s *plan.Join) *lookup {
	l := &lookup{joint: newJoint(n, s)}
	l.waiting = newWaiting(n, l.join)
	if !n.With.Global {
		l.route = n.Route("records", n.Needs.Steps.Without(s.As), l.arrive)
	}
	return l
}

func (l *lookup) Push(r *op.Record) error { return l.waiting.push(r) }

func (l *lookup) join(r *op.Record) error {
	switch key, ok, valid := l.joinKey(r); {
	case !valid:
		return nil
	case !ok:
		return l.emit(r, value.Value{})
	case l.route == nil:
		return l.arrive(key, r)
	default:
		return l.route.Push(key, r)
	}
}

func (l *lookup) arrive(key string, r *op.Record) error {
	match, _, err := l.match(key)
	if err != nil {
		return err
	}
	return l.emit(r, match)
}

func (l *lookup) Tick(in op.Progress) (op.Progress, error) {
	in, err := l.waiting.tick(in)
	if l.route != nil {
		in = l.route.Sync(in)
	}
	return in, err
}
