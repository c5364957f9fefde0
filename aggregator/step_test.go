package aggregator_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/testenv"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func table(d *testenv.Driver, name string) map[string]string {
	rows := map[string]string{}
	for _, row := range testenv.Rows[string](d, name) {
		rows[row.Key] = row.Value
	}
	return rows
}

func output(d *testenv.Driver, topic string) (lines []string) {
	for _, m := range testenv.Output[string](d, topic) {
		lines = append(lines, m.Key+" "+m.Value)
	}
	return lines
}

// expectRejected checks that just the record at an offset of "in" has been rejected.
func expectRejected(t *testing.T, d *testenv.Driver, offset int64, inMessage ...string) {
	t.Helper()
	rejected := d.Rejected()
	if len(rejected) != 1 || rejected[0].Topic != "in" || rejected[0].Offset != offset || rejected[0].Reason != "invalid" {
		t.Fatalf("rejected %+v, want offset %d as invalid", rejected, offset)
	}
	for _, part := range inMessage {
		if !strings.Contains(rejected[0].Message, part) {
			t.Errorf("the message %q lacks %q", rejected[0].Message, part)
		}
	}
}

func TestStepsKeepEveryDigit(t *testing.T) {
	type payment struct {
		ID     uint64      `json:"id"`
		Amount json.Number `json:"amount"`
		Extra  []any       `json:"extra"`
	}
	b := aggregator.New("test")
	b.Stream("copies").Topic("in").Set("amount", "amount + 0.1").
		Apply(aggregator.Filter("odd", func(r aggregator.Record[payment]) (bool, error) { return r.Value.ID%2 == 1, nil })).
		Apply(aggregator.Map("copy", func(r aggregator.Record[payment]) (payment, error) { return r.Value, nil })).
		Apply(aggregator.Key("id", func(r aggregator.Record[payment]) (uint64, error) { return r.Value.ID, nil })).
		To("out")
	b.Table("sums").From("copies").Aggregate("amount", "sum(amount)").Aggregate("dropped", "count(other)")
	d := testenv.NewDriver(t, build(t, b))
	d.Send("in", "", `{"id":18446744073709551615,"amount":12345678901234567890.2,"extra":[9007199254740993,"<é>"],"other":1}`)
	d.Send("in", "", `{"id":18446744073709551614,"amount":1}`)

	expect(t, "output", output(d, "out"), []string{
		`18446744073709551615 {"id":18446744073709551615,"amount":12345678901234567890.3,"extra":[9007199254740993,"<é>"]}`,
	})
	expect(t, "sums", table(d, "sums"), map[string]string{"all": `{"amount":12345678901234567890.3,"dropped":0}`})
}

func TestARecordHasAllItsParts(t *testing.T) {
	type seen = aggregator.Record[int]
	b := aggregator.New("test")
	b.Stream("numbers").Topic("in")
	b.Stream("mapped").From("numbers").Apply(aggregator.Map("whole", func(r seen) (seen, error) { return r, nil })).To("mapped")
	b.Table("processed").From("numbers").Grace("0s").Apply(aggregator.Processor[int, seen]{
		Name: "whole", OnRecord: func(c *aggregator.Context[seen], r seen) error { c.State = r; return nil },
	})
	d := testenv.NewDriver(t, build(t, b))
	want := seen{Key: "k", Value: 7, Time: noon, From: "numbers", Headers: map[string]string{"trace": "abc"}}
	d.SendMessage("in", testenv.Message[any]{Key: "k", Value: 7, Time: noon, Headers: want.Headers})
	d.AdvanceEventTime(noon.Add(time.Second))

	expect(t, "mapped", testenv.Output[seen](d, "mapped")[0].Value, want)
	expect(t, "processed", testenv.Rows[seen](d, "processed")[0].Value, want)
}

func TestAKeyFunctionMakesTheKeysOfAnExpression(t *testing.T) {
	b := aggregator.New("test")
	b.Table("go").Topic("in").Apply(aggregator.Key("parts", func(r aggregator.Record[struct{ A, B any }]) ([]any, error) {
		return []any{r.Value.A, r.Value.B}, nil
	}))
	b.Table("file").Topic("in").Key("a", "b")
	b.Table("named").Topic("in").Apply(aggregator.Key("name", func(r aggregator.Record[struct{ Name string }]) (string, error) {
		return r.Value.Name, nil
	}))
	d := testenv.NewDriver(t, build(t, b))
	d.Send("in", "", `{"a":4.20,"b":true,"name":"x"}`)
	d.Send("in", "", `{"a":"lone"}`)
	d.Send("in", "unknown", nil) // must not pass for a record whose name is empty

	want := map[string]string{`["4.2","true"]`: `{"a":4.20,"b":true,"name":"x"}`}
	expect(t, "by a function", table(d, "go"), want)
	expect(t, "by expressions", table(d, "file"), want)
	expect(t, "rows by name", len(table(d, "named")), 2)
}

type brokenError struct{ text *string }

func (e brokenError) Error() string { return *e.text }

type risky struct {
	Do string
	N  int
}

// attempt fails as its record asks.
func attempt(r aggregator.Record[risky]) (int, error) {
	switch r.Value.Do {
	case "fail":
		return 0, errors.New("no thanks")
	case "fail badly":
		return 0, brokenError{}
	}
	return 12 / r.Value.N, nil
}

func TestAFailureRejectsItsRecordAndChangesNothing(t *testing.T) {
	for name, add := range map[string]func(n *aggregator.Node){
		"filter": func(n *aggregator.Node) {
			n.Apply(aggregator.Filter("risky", func(r aggregator.Record[risky]) (bool, error) { _, err := attempt(r); return true, err }))
		},
		"map": func(n *aggregator.Node) { n.Apply(aggregator.Map("risky", attempt)) },
		"key": func(n *aggregator.Node) { n.Apply(aggregator.Key("risky", attempt)) },
		"aggregate": func(n *aggregator.Node) {
			n.Aggregate("n", "count()").Apply(aggregator.Aggregate[risky, int, int]{
				Name: "risky", Add: attempt, Merge: func(a, b int) int { return a + b }, Result: func(sum int) int { return sum },
			})
		},
		"processor": func(n *aggregator.Node) {
			n.Apply(aggregator.Processor[risky, []int]{Name: "risky", OnRecord: func(c *aggregator.Context[[]int], r aggregator.Record[risky]) error {
				c.State = append(c.State, 1)
				_, err := attempt(r)
				return err
			}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := aggregator.New("test")
			add(b.Table("t").Topic("in"))
			d := testenv.NewDriver(t, build(t, b))
			d.Send("in", "k", risky{N: 4})
			before := table(d, "t")

			d.Send("in", "k", risky{Do: "fail"})
			expectRejected(t, d, 1, "risky", "no thanks")
			d.Send("in", "k", risky{N: 0})
			expectRejected(t, d, 2, "panic: runtime error: integer divide by zero, in aggregator_test.attempt (step_test.go:")
			d.Send("in", "k", `{"N":"many"}`)
			expectRejected(t, d, 3, "risky.N of type int")
			d.Send("in", "k", risky{Do: "fail badly"})
			expectRejected(t, d, 4, "brokenError.Error")
			expect(t, "rows", table(d, "t"), before)

			d.Send("in", "k", risky{N: 6})
			if len(before) != 1 || cmp.Equal(table(d, "t"), before) {
				t.Errorf("good records have no effect: %v, then %v", before, table(d, "t"))
			}
		})
	}
}

func TestWhatJSONCannotHold(t *testing.T) {
	b := aggregator.New("test")
	b.Table("t").Topic("in").Apply(aggregator.Aggregate[float64, float64, float64]{
		Name:   "inverse",
		Add:    func(r aggregator.Record[float64]) (float64, error) { return math.Sqrt(r.Value), nil },
		Merge:  func(a, b float64) float64 { return a + b },
		Result: func(sum float64) float64 { return 1 / sum },
	})
	b.Stream("s").Topic("in").Where("$value == 4").Apply(aggregator.Map("nothing", func(aggregator.Record[any]) (*int, error) { return nil, nil }))
	d := testenv.NewDriver(t, build(t, b))
	d.Send("in", "", 0)
	expect(t, "an infinite result", table(d, "t")["all"], `{"inverse":null}`)
	d.Send("in", "", -1)
	expectRejected(t, d, 1, "NaN")
	d.Send("in", "", 4)
	expectRejected(t, d, 2, "the result is nil")
	expect(t, "a finite one", table(d, "t")["all"], `{"inverse":0.5}`)
}
