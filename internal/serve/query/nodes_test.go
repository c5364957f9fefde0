package query

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/internal/engine"
)

func TestANodeIsAsFarAsItsSlowestPartition(t *testing.T) {
	slow := &engine.SourcePartition{Topic: "t", Partition: 1}
	parts := []engine.NodeReport{
		{Counts: engine.Counts{Read: 5, Late: 1}, Watermark: new(int64(2000)), HeldBy: &engine.SourcePartition{Topic: "t"}, Since: 9},
		{Counts: engine.Counts{Read: 7, Filtered: 2, Invalid: 3}, Watermark: new(int64(1000)), HeldBy: slow, Since: 8},
	}
	want := NodeStatus{
		Name: "n", Watermark: new("1970-01-01T00:00:01.000Z"), HeldBy: slow,
		Counts: engine.Counts{Read: 12, Filtered: 2, Invalid: 3, Late: 1}, Skipped: 2, Rejected: 4,
		History: History{Since: "1970-01-01T00:00:00.009Z", AggregatesSince: map[string]string{}},
	}
	if diff := cmp.Diff(want, sumNode("n", parts)); diff != "" {
		t.Error(diff)
	}
	want.Watermark, want.HeldBy = nil, nil
	if diff := cmp.Diff(want, sumNode("n", append([]engine.NodeReport{{}}, parts...))); diff != "" {
		t.Errorf("with a partition missing:\n%s", diff)
	}
}
