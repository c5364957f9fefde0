package aggregate

import (
	"fmt"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Stored reads the aggregates of a table's rows, for those who merge them.
type Stored struct {
	*agg.Set
	ints int // that come before them in a row's State
}

// NewStored is for a table that CheckMerge accepts.
func NewStored(n *plan.Node) Stored {
	if !n.Follows() {
		return Stored{Set: agg.NewSet(n.Group.Aggregates, nil)}
	}
	s := Stored{agg.NewRetractableSet(n.Group.Aggregates, nil), 1 + len(n.Group.By)}
	if n.Group.Window.Kind != window.None {
		s.ints++
	}
	return s
}

// LoadRow replaces st with a row's state.
func (s Stored) LoadRow(st agg.State, row state.Row) error {
	in := wire.NewReader(row.State)
	for range s.ints {
		in.Int()
	}
	return s.Load(st, row.Value, in.Rest())
}

// CheckMerge refuses a table whose rows don't tell what several of them come to.
func CheckMerge(n *plan.Node) error {
	for _, a := range n.Group.Aggregates {
		if a.Exact() || n.Follows() && !a.Retractable() && a.Func != "min" && a.Func != "max" && a.Func != "percentile" {
			return fmt.Errorf("the rows of %s can't be merged, as they hold only the result of %s (%s): add a table with the larger window or the shorter key", n.Name, a.Name, a.Func)
		}
	}
	return nil
}
