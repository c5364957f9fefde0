package engine

import (
	"fmt"

	"github.com/edge/edge/internal/engine/aggregate"
	"github.com/edge/edge/internal/engine/dedupe"
	"github.com/edge/edge/internal/engine/explode"
	"github.com/edge/edge/internal/engine/join"
	"github.com/edge/edge/internal/engine/latest"
	"github.com/edge/edge/internal/engine/match"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/engine/over"
	"github.com/edge/edge/internal/engine/processor"
	"github.com/edge/edge/internal/engine/rank"
	"github.com/edge/edge/internal/plan"
)

// declare returns what the operator of a step says of it.
func declare(n *plan.Node, step plan.Step) op.Step {
	switch s := step.(type) {
	case *plan.Explode:
		return explode.Step(s)
	case *plan.Join:
		return join.Step(n, s)
	case *plan.Dedupe:
		return dedupe.Step(n, s)
	case *plan.Over:
		return over.Step(n, s)
	case *plan.Match:
		return match.Step(n, s)
	case *plan.Rank:
		return rank.Step(n, s)
	case *plan.Group:
		return aggregate.Step(n, s)
	case *plan.Processor:
		return processor.Step(n)
	case *plan.Latest:
		return latest.Step(n)
	case *plan.Transform:
		return transformStep(s)
	}
	panic(fmt.Sprintf("no operator runs a %T", step))
}
