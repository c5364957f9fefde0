package acceptance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/edge/edge/client"
)

const alertsPipeline = `
name: alerts
streams:
  payments:
    topic: payments
    time: at
  large:
    from: payments
    where: amount >= 100
    key: card
    to: large
tables:
  spent: {from: payments, group_by: card, aggregate: {total: sum(amount)}}
`

func TestRejectedRecordsAreFixedAndSeenByOffsetAndInAStream(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, alertsPipeline)
	c.CreateTopic(c.Topic("payments"), 2)
	first, second := connect(c.Start()), connect(c.Start())
	payment := func(at string, amount int) map[string]any {
		return map[string]any{"at": at, "card": "c", "amount": amount, "note": string(bytes.Repeat([]byte("x"), 60<<10))}
	}
	wantTotal := func(sent client.Receipt, want int) {
		t.Helper()
		row, err := client.StoreOf[struct{ Total int }](second.After(sent.Offsets...), "spent").Get(t.Context(), "c")
		if err != nil || row.Value.Total != want {
			t.Fatalf("after %v the total is %d (%v); want %d", sent.Offsets, row.Value.Total, err, want)
		}
	}
	// upToReady returns the amounts that a watch brings until it has caught up, and its position.
	upToReady := func(from *client.Client, w client.StreamWatch) (amounts []int, position string) {
		for r, err := range client.StreamOf[struct{ Amount int }](from, "large").Watch(t.Context(), w) {
			if must(r, err).Kind == client.Ready {
				return slices.Sorted(slices.Values(amounts)), r.Position
			}
			amounts = append(amounts, r.Value.Amount)
		}
		return nil, ""
	}

	const good = "2025-03-01T09:00:00Z"
	wantTotal(must(first.Append(t.Context(), c.Topic("payments"), []any{payment("soon", 200), payment(good, 100), payment(good, 1), payment("soon", 300)}, "amount")), 101)
	amounts, position := upToReady(first, client.StreamWatch{Earliest: true})

	rejected, _, err := first.Rejected(t.Context(), client.Rejections{Originals: true})
	var fixed []byte
	for _, r := range must(rejected, err) {
		if !json.Valid(r.Original) || len(r.Original) < 60<<10 { // The rejected topic quotes less than that.
			t.Fatalf("the original of %s:%d:%d is %.200s", r.Topic, r.Partition, r.Offset, r.Original)
		}
		fixed = append(append(fixed, bytes.Replace(r.Original, []byte("soon"), []byte(good), 1)...), '\n')
	}
	wantTotal(must(first.Append(t.Context(), c.Topic("payments"), fixed)), 601)
	more, _ := upToReady(second, client.StreamWatch{After: position})
	if got := fmt.Sprint(amounts, more); got != "[100] [200 300]" {
		t.Errorf("the stream brought %s", got)
	}
}
