package aggregator_test

import (
	"fmt"
	"testing"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
)

// BenchmarkSteps sums payments by account, with one part at a time written in Go.
func BenchmarkSteps(b *testing.B) {
	type payment = aggregator.Record[struct{ Cents int }]
	filter := aggregator.Filter("paid", func(r payment) (bool, error) { return r.Value.Cents > 0, nil })
	sum := aggregator.Aggregate[struct{ Cents int }, int, int]{
		Name: "cents", Add: func(r payment) (int, error) { return r.Value.Cents, nil },
		Merge: func(a, b int) int { return a + b }, Result: func(sum int) int { return sum },
	}
	processor := aggregator.Processor[struct{ Cents int }, int]{
		Name: "sum", OnRecord: func(c *aggregator.Context[int], r payment) error { c.State += r.Value.Cents; return nil },
	}
	var values [][]byte
	for i := range 1000 {
		values = append(values, fmt.Appendf(nil, `{"account":"account-%d","cents":%d,"shop":"corner shop","note":"a record of about a hundred bytes"}`, i, i+1))
	}
	type node = *aggregator.Node
	for _, variant := range []struct {
		name  string
		steps func(n node)
	}{
		{"expressions", func(n node) { n.Where("cents > 0").GroupBy("account").Aggregate("cents", "sum(cents)") }},
		{"filter", func(n node) { n.Apply(filter).GroupBy("account").Aggregate("cents", "sum(cents)") }},
		{"aggregate", func(n node) { n.Where("cents > 0").GroupBy("account").Apply(sum) }},
		{"processor", func(n node) { n.Where("cents > 0").Key("account").Apply(processor) }},
	} {
		b.Run(variant.name, func(b *testing.B) {
			builder := aggregator.New("bench")
			variant.steps(builder.Table("totals").Topic("in"))
			p, err := local.Open(engine.Config{Plan: plan.Unseal(build(b, builder))}, func(record []byte) { b.Fatalf("rejected %s", record) })
			if err != nil {
				b.Fatal(err)
			}
			defer p.Close()
			in := engine.Input{Topic: "in"}
			for ; b.Loop() && err == nil; in.Offset++ {
				in.Value = values[in.Offset%1000]
				if err = p.Send(&in); err == nil && in.Offset%100_000 == 99_999 {
					err = p.Settle()
				}
			}
			if err != nil {
				b.Fatal(err)
			}
		})
	}
}
