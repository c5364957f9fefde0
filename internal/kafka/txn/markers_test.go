package txn

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/broker"
)

// The repair itself needs a broker that drops markers: see partition.TestThreeBrokers.
func TestOutcomeIsNeverAGuess(t *testing.T) {
	t.Parallel()
	// The producer committed offsets up to 100 at epoch 6, and is at 7.
	for name, c := range map[string]struct {
		stage stage
		id    int64
		epoch int16
		first int64
		want  string
	}{
		"its last commit":                  {between, 1, 6, 90, "commit"},
		"the same, with the next begun":    {partial, 1, 6, 99, "commit"},
		"half sent":                        {partial, 1, 7, 101, "abort"},
		"sent, and not ended":              {whole, 1, 7, 101, "abort"},
		"ended, with no answer":            {ending, 1, 7, 101, "unknown"},
		"a commit and more, under one end": {whole, 1, 7, 90, "unknown"},
		"a later owner's":                  {whole, 1, 9, 120, "unknown"},
		"another producer id's":            {between, 2, 6, 90, "unknown"},
	} {
		w := &Producer{id: 1, epoch: 7, stage: c.stage, commits: map[Partition]commit{{"a", 0}: {next: 100, epoch: 6}}}
		outcome, sure := w.Outcome(broker.Unmarked{Topic: "a", ProducerID: c.id, Epoch: c.epoch, First: c.first})
		got := map[kgo.TransactionEndTry]string{kgo.TryCommit: "commit", kgo.TryAbort: "abort"}[outcome]
		if !sure {
			got = "unknown"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
