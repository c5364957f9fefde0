package txn

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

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

func TestCheckMarkersAfterAChangeOfLeader(t *testing.T) {
	t.Parallel()
	type answer = kmsg.DescribeProducersResponseTopicPartition
	open := func(id int64, epoch int32, first int64) answer {
		return answer{ActiveProducers: []kmsg.DescribeProducersResponseTopicPartitionActiveProducer{{ProducerID: id, ProducerEpoch: epoch, CurrentTxnStartOffset: first}}}
	}
	refused := func(err *kerr.Error) answer { return answer{ErrorCode: err.Code} }
	// The producer committed offsets up to 100 at epoch 6 in both partitions, and is at 7.
	for name, c := range map[string]struct {
		moved, stayed answer
		want          error
	}{
		"all is marked":                           {open(1, 7, -1), open(1, 7, -1), nil},
		"a commit is not":                         {open(1, 6, 90), answer{}, ErrUnmarked},
		"its marker may be on its way":            {answer{}, open(1, 6, 90), nil},
		"the next transaction has joined it":      {open(1, 6, 90), open(1, 7, 90), nil},
		"the next transaction is open":            {open(1, 7, 101), answer{}, nil},
		"another producer's is":                   {open(2, 6, 90), answer{}, nil},
		"the new leader can't say yet":            {refused(kerr.NotLeaderForPartition), answer{}, kerr.NotLeaderForPartition},
		"another partition's leader can't say":    {answer{}, refused(kerr.NotLeaderForPartition), nil},
		"the user has no right to read an output": {refused(kerr.TopicAuthorizationFailed), answer{}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := &rig{T: t}
			kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(2, "a"))
			r.check(err)
			defer kafka.Close()
			kafka.ControlKey(kmsg.DescribeProducers.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				resp := request.ResponseKind().(*kmsg.DescribeProducersResponse)
				c.stayed.Partition = 1
				resp.Topics = []kmsg.DescribeProducersResponseTopic{{Topic: "a", Partitions: []answer{c.moved, c.stayed}}}
				return resp, nil, true
			})
			pool, err := broker.NewPool([]kgo.Opt{kgo.SeedBrokers(kafka.ListenAddrs()...)})
			r.check(err)
			defer pool.Close()
			now, err := pool.Describe(t.Context(), "a")
			r.check(err)
			leaders := now["a"].Leaders
			w := &Producer{Topics: now, pool: pool, watchful: true, id: 1, epoch: 7, commits: map[Partition]commit{
				{"a", 0}: {100, 6, leaders[0].Epoch - 1}, {"a", 1}: {100, 6, leaders[1].Epoch},
			}}
			if err := w.CheckMarkers(t.Context(), now); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}
