package query

import (
	"math"
	"slices"
	"time"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
)

// FillingError refuses a read of a store that has only a part of its rows so far.
type FillingError struct{ Store *plan.Node }

func (e *FillingError) Error() string { return e.Store.Name + " is being backfilled" }

// Backfill is how far a node has been computed.
type Backfill struct {
	Node string `json:"node"`
	// Read and Total count records and rows. Total grows with the topics.
	Read  int64 `json:"read"`
	Total int64 `json:"total"`
	// SecondsLeft is nil until there is a speed to go by.
	SecondsLeft *int64 `json:"seconds_left"`
	// Rebuild says that the node serves its old rows meanwhile.
	Rebuild bool   `json:"rebuild"`
	Problem string `json:"problem,omitempty"`
}

// Backfill returns the progress of a node, or nil if it isn't being computed.
func (s Status) Backfill(node string) *Backfill {
	if i := slices.IndexFunc(s.Backfills, func(b Backfill) bool { return b.Node == node }); i >= 0 {
		return &s.Backfills[i]
	}
	return nil
}

// sumBackfills combines one report for each partition, nil where it is missing.
func sumBackfills(reports []*engine.Report, now time.Time) []Backfill {
	var sums []engine.Backfill
	for _, report := range reports {
		if report == nil {
			continue
		}
		for _, b := range report.Backfills {
			i := slices.IndexFunc(sums, func(sum engine.Backfill) bool { return sum.Node == b.Node })
			if i < 0 {
				sums = append(sums, b)
				continue
			}
			sum := &sums[i]
			sum.Read, sum.Total, sum.Began = sum.Read+b.Read, sum.Total+b.Total, max(sum.Began, b.Began)
			sum.Rebuild, sum.Problem = sum.Rebuild || b.Rebuild, max(sum.Problem, b.Problem)
		}
	}
	var all []Backfill
	for _, sum := range sums {
		all = append(all, Backfill{sum.Node, sum.Read, sum.Total, SecondsLeft(sum, now), sum.Rebuild, sum.Problem})
	}
	return all
}

// SecondsLeft goes by a backfill's speed so far. It is nil while that has none, or is stuck.
func SecondsLeft(b engine.Backfill, now time.Time) *int64 {
	if b.Read == 0 || b.Began == 0 || b.Problem != "" {
		return nil
	}
	taken := max(0, now.Sub(time.UnixMilli(b.Began)).Seconds())
	return new(int64(math.Ceil(taken * float64(max(0, b.Total-b.Read)) / float64(b.Read))))
}
