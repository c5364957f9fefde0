package partition

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/txn"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/testenv"
)

func TestRegroupsExactlyInLittleMemory(t *testing.T) {
	r := bare(t, 5)
	r.check(r.deploy("partitions: 2\n" + counting))
	small := func(c *Config) { c.Memory, c.trimInterval = 256<<10, 20*time.Millisecond }
	r.feed(5000)
	a, b := r.own(0, small), r.own(1, small)
	r.feed(5000)
	r.exact(a, b)

	for _, record := range r.ConsumeAll(r.out) {
		if want := routing.PartitionOf(string(record.Key), 2); record.Partition != want {
			t.Fatalf("key %s went to partition %d, want %d", record.Key, record.Partition, want)
		}
	}
	r.eventually("a trimmed inbox", func() bool {
		starts, err := r.Admin().ListStartOffsets(r.ctx, r.plan.Shuffle())
		return err == nil && starts[r.plan.Shuffle()][0].Offset > 0
	})
	kill(a)
	r.feed(100)
	r.exact(r.own(0), b)
}

func TestRunningOwnerFollowsItsBudget(t *testing.T) {
	r := newRig(t, 1)
	p := r.own(0, func(c *Config) { c.CommitInterval = time.Hour })
	r.reaches(p, Running)
	p.SetMemory(16 << 10)
	r.sync(p) // so its loop has come round
	r.feed(1000)
	r.exact(p)
	if commits := p.Status().Commits; commits < 10 {
		t.Errorf("%d commits hold 1,000 records and their outputs", commits)
	}
}

func TestBatchesShrinkAfterATransactionRanOutOfTime(t *testing.T) {
	r, fault := newRig(t, 1), failAt(StepProduced)
	r.feed(4000) // about 1 MB of a batch
	fault.armed.Store(true)
	p := r.own(0, fault.set, func(c *Config) { c.Memory, c.CommitInterval, c.slowCommit = 2<<20, time.Hour, 1 })
	r.exact(p)
	if commits := p.Status().Commits; commits < 8 {
		t.Errorf("%d commits, as many as with batches of the full size", commits)
	}
}

var commitSteps = []Step{StepFrozen, StepProduced, StepCommitted, StepApplied}

func TestRecoversFromAFailureAtEachStepOfACommit(t *testing.T) {
	for _, step := range commitSteps {
		t.Run(string(step), func(t *testing.T) {
			r, fault := newRig(t, 2), failAt(step)
			a, b := r.own(0, fault.set), r.own(1)
			r.feed(100)
			r.sync(a, b)
			fault.armed.Store(true)
			r.feed(100)
			r.springs(fault)
			r.feed(100)
			r.exact(a, b)
			if s := a.Status(); s.Reopens == 0 {
				t.Errorf("no reopening: %+v", s)
			}
		})
	}
}

func TestTakesOverFromAZombie(t *testing.T) {
	for _, step := range commitSteps {
		t.Run(string(step), func(t *testing.T) {
			r, pause := newRig(t, 2), pauseAt(step)
			var lost atomic.Bool
			zombie := r.own(0, pause.set, func(c *Config) { c.StillOurs = func(context.Context) bool { return !lost.Load() } })
			b := r.own(1)
			r.feed(100)
			r.sync(zombie, b)
			pause.armed.Store(true)
			r.feed(100)
			r.springs(pause)

			lost.Store(true)
			heir := r.follow(0)
			heir.Own(true)
			r.feed(100)
			r.exact(heir, b)

			pause.resume()
			r.feed(100)
			r.eventually("the zombie's failure", func() bool { return zombie.Status().Reopens > 0 })
			if _, err := r.counts(false, zombie); !errors.Is(err, ErrNotReady) {
				t.Errorf("the zombie answers: %v", err)
			}
			r.exact(heir, b)
			kill(heir)
			r.exact(r.own(0), b)
		})
	}
}

func TestHandsOverToAStandby(t *testing.T) {
	r := newRig(t, 1)
	r.useSnapshots(t.TempDir(), "")
	a, b := r.own(0), r.follow(0)
	for range 3 {
		r.feed(200)
		r.exact(a)
		r.eventually("the standby", func() bool {
			got, _ := r.counts(true, b)
			return b.Warm() && fmt.Sprint(got) == fmt.Sprint(r.want)
		})
		if _, err := r.counts(false, b); !errors.Is(err, ErrNotReady) {
			t.Fatalf("a standby gave a read that is not stale: %v", err)
		}
		if err := b.Await(r.ctx, nil); !errors.Is(err, ErrNotReady) {
			t.Fatalf("Await on a standby: %v", err)
		}
		saved := a.Status().Snapshot.Saved
		r.feed(200)
		r.check(a.Follow(r.ctx))
		b.Own(true)
		r.reaches(a, Standby)
		r.eventually("the handover's snapshot", func() bool { return a.Status().Snapshot.Saved > saved })
		a, b = b, a
	}
	r.exact(a)
}

// faulty gives a test the embedded broker, whose answers it can replace.
func (r *rig) faulty() *kfake.Cluster {
	if r.Real {
		r.Skip("needs the embedded broker's fault hooks")
	}
	return r.broker.Cluster()
}

func TestRefusedProduceIsNeverCommitted(t *testing.T) {
	// kgo answers UNKNOWN_PRODUCER_ID from a trimmed log by taking a new epoch,
	// which aborts what the transaction has sent, and then reports success.
	for _, refusal := range []*kerr.Error{kerr.UnknownProducerID, kerr.UnknownServerError} {
		t.Run(refusal.Message, func(t *testing.T) {
			r := bare(t, 1)
			broker := r.faulty()
			r.CreateTopic(r.out, 1, "max.message.bytes=1024") // so that a commit takes many requests
			r.check(r.deploy(counting))
			pause := pauseAt(StepFrozen)
			p := r.own(0, pause.set)
			r.feed(10)
			r.sync(p)
			pause.armed.Store(true)
			r.feed(500)
			r.springs(pause)

			requests := 0
			broker.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				requests++
				if requests < 3 {
					return nil, nil, false
				}
				req := request.(*kmsg.ProduceRequest)
				resp := req.ResponseKind().(*kmsg.ProduceResponse)
				for _, topic := range req.Topics {
					resp.Topics = append(resp.Topics, kmsg.ProduceResponseTopic{
						Topic: topic.Topic, TopicID: topic.TopicID,
						Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: refusal.Code, LogStartOffset: 1 << 40}},
					})
				}
				return resp, nil, true
			})
			pause.resume()
			r.exact(p)
			if p.Status().Reopens == 0 {
				t.Error("the refusal went unnoticed")
			}
		})
	}
}

func TestRetriedCommitReopens(t *testing.T) {
	r := newRig(t, 1)
	broker := r.faulty()
	p := r.own(0)
	r.reaches(p, Running)
	broker.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		return nil, errors.New("drop the connection"), true
	})
	r.feed(100)
	r.exact(p)
	if p.Status().Reopens == 0 {
		t.Error("the producer is still in use")
	}
}

func TestReadsOnlyCommittedRecordsAndPassesMarkers(t *testing.T) {
	r := newRig(t, 1)
	producer := r.Client(kgo.TransactionalID(r.name+"-source"), kgo.DefaultProduceTopic(r.in))
	write := func(outcome kgo.TransactionEndTry, records ...*kgo.Record) {
		r.check(producer.BeginTransaction())
		r.check(producer.ProduceSync(r.ctx, records...).FirstErr())
		r.check(producer.EndTransaction(r.ctx, outcome))
	}
	for range 3 {
		write(kgo.TryAbort, testenv.Record("x", `{"k":"aborted"}`))
		write(kgo.TryCommit, r.events(10)...)
	}
	r.eventually("the last marker", func() bool { return r.ends(r.in)[r.in][0] == 39 })
	p := r.own(0)
	r.exact(p)
	r.sync(p)

	commits := p.Status().Commits
	write(kgo.TryAbort, testenv.Record("x", `{"k":"aborted"}`))
	r.eventually("no lag", func() bool { s := p.Status(); return s.Lag == 0 && s.Offsets[r.in][0] == 41 })
	r.exact(p)
	if now := p.Status().Commits; now != commits {
		t.Errorf("markers and waits caused %d commits", now-commits)
	}

	// Retention may take those markers while nothing runs, and that is no loss.
	r.check(p.Close(r.ctx))
	r.trim(r.in, 41)
	r.exact(r.own(0))
}

func TestStreamWaitsForItsTable(t *testing.T) {
	r := bare(t, 2)
	names := r.in + "-names"
	r.CreateTopic(names, 3)
	r.check(r.deploy(`
partitions: 2
streams:
  events:
    topic: ${IN}
    join: {with: names, by: k}
tables:
  names:
    topic: ${IN}-names
  counts:
    from: events
    group_by: k
    aggregate:
      n: count()
`))
	r.feed(500)
	for k := range r.want {
		r.Produce(names, testenv.Record(k, `{"name":"x"}`))
	}
	a := r.own(0)
	r.reaches(a, Running)
	r.counted(a, r.own(1))
}

func TestRejectsARecordTooLargeForItsTopic(t *testing.T) {
	r := bare(t, 1)
	r.CreateTopic(r.out, 1, "max.message.bytes=2000")
	r.check(r.deploy(counting))
	const largest = 2000 - txn.RecordFraming - len(`big{"k":""}`)
	for _, size := range []int{largest + 1, largest, 1} {
		k := strings.Repeat("x", size)
		r.Produce(r.in, testenv.Record("big", `{"k":"`+k+`"}`))
		r.want[k]++
	}
	r.counted(r.own(0))
	if got := len(r.ConsumeAll(r.out)); got != 2 {
		t.Errorf("the output has %d records, want the 2 that fit", got)
	}
	rejected := r.ConsumeAll(r.plan.Rejected())
	if len(rejected) != 1 || !strings.Contains(string(rejected[0].Value), "max.message.bytes") {
		t.Errorf("got %d rejections, want one that names max.message.bytes", len(rejected))
	}
}

func TestStopsAtAPlanThatTheRowsDoNotFit(t *testing.T) {
	r := newRig(t, 1)
	r.feed(10)
	p := r.own(0)
	r.exact(p)
	r.check(p.Close(r.ctx))
	r.check(r.deploy(strings.Replace(counting, "group_by: k", "group_by: other", 1)))
	r.stops(r.own(0), "counts")
}

func TestRecordsHiddenByATransactionAreNotIdleness(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy(`
tables:
  counts:
    topic: ${IN}
    time: t
    grace: 0s
    idle: 10ms
    advance_when_idle: true
    window: {tumbling: 10ms}
    aggregate:
      n: count()
    emit: final
    to: ${OUT}
`))
	const event = `{"t":"2020-01-01T00:00:00Z"}`
	r.Produce(r.in, testenv.Record("", event))
	producer := r.Client(kgo.TransactionalID(r.name+"-source"), kgo.DefaultProduceTopic(r.in))
	r.check(producer.BeginTransaction())
	r.check(producer.ProduceSync(r.ctx, testenv.Record("", event)).FirstErr())
	p := r.own(0)
	r.reaches(p, Running)
	// Long enough for empty fetches, and for the engine to act on them.
	brief, cancel := context.WithTimeout(r.ctx, 2*quietInterval+fetch.Wait)
	defer cancel()
	if err := p.Await(brief, r.ends(r.in)); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Await returned %v with a record unread", err)
	}
	r.check(producer.EndTransaction(r.ctx, kgo.TryCommit))
	if final := r.Consume(r.out, 1)[0].Value; !strings.Contains(string(final), `"n":2`) {
		t.Errorf("the window closed as %s", final)
	}
}

// Kafka's commit comes before the owner's file, so only plain answers are in order.
func TestAStandbyMayShowACommitBeforeItsOwner(t *testing.T) {
	r, pause := newRig(t, 1), pauseAt(StepCommitted)
	p, standby := r.own(0, pause.set), r.follow(0)
	r.feed(37)
	r.counted(p)
	pause.armed.Store(true)
	r.feed(1)
	r.springs(pause)
	r.eventually("the standby", func() bool { got, _ := r.counts(true, standby); return got["k0"] == 2 })
	if got, err := r.counts(false, p); err != nil || got["k0"] != 1 {
		t.Errorf("the owner says %d, %v", got["k0"], err)
	}
	pause.resume()
	r.exact(p)
}
