package partition

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/test/realkafka"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
	"github.com/edge/edge/testenv"
)

// These tests show what only Apache Kafka does, on brokers of their own.

func ownBrokers(t *testing.T, o realkafka.Options) (*realkafka.Cluster, *testenv.Env) {
	t.Parallel()
	kafka := realkafka.Start(t, o)
	return kafka, testenv.Services(t).On(kafka.Brokers()...)
}

func TestDeletionCompactedAwayBehindAnOldBase(t *testing.T) {
	_, env := ownBrokers(t, realkafka.Options{Settings: []string{"log.cleaner.backoff.ms=100"}})
	r := rigOn(t, env, 1)
	r.CreateTopic(r.name+"-changelog", 1, "cleanup.policy=compact", "segment.ms=100", "min.cleanable.dirty.ratio=0", "delete.retention.ms=100")
	r.check(r.deploy("tables:\n  latest:\n    topic: ${IN}\n"))
	r.useSnapshots(t.TempDir(), "")
	dir := t.TempDir()
	p := r.own(0, inDir(dir))
	r.Produce(r.in, testenv.Record("gone", `{}`), testenv.Record("kept", `{}`))
	r.sync(p)
	r.check(p.Close(r.ctx))

	p = r.own(0, func(c *Config) { c.Snapshots = nil })
	r.Produce(r.in, testenv.Record("gone", ""))
	r.eventually("the tombstone's removal", func() bool {
		r.Produce(r.in, testenv.Record("busy", fmt.Sprintf(`{"n":%d}`, r.fed))) // only a rolled segment is cleaned
		r.fed++
		r.sync(p)
		return !slices.ContainsFunc(r.ConsumeAll(r.plan.Changelog()), func(record *kgo.Record) bool {
			decoded, err := changelog.Decode(record.Key, record.Value)
			r.check(err)
			return decoded.Table == "latest" && decoded.Row.Key == "gone" // a private table remembers the deletion
		})
	})
	kill(p)

	// Both the old file and the snapshot have the row, and nothing after them deletes it.
	p = r.own(0, inDir(dir))
	from := r.reaches(p, Running).Restore.From
	var keys []string
	r.eventually("an answer", func() bool {
		return nil == p.Read(false, func(s *sqlitestore.Store) error {
			rows, err := s.Scan("latest", state.First, state.End, 10)
			for _, row := range rows {
				keys = append(keys, row.Key)
			}
			return err
		})
	})
	if !slices.Equal(keys, []string{"busy", "kept"}) || from != FromChangelog {
		t.Errorf("restored %q from the %s", keys, from)
	}
}

func TestThreeBrokers(t *testing.T) {
	kafka, env := ownBrokers(t, realkafka.Options{Nodes: 3, Settings: []string{
		"broker.session.timeout.ms=5000", "broker.heartbeat.interval.ms=500", "auto.leader.rebalance.enable=false",
		"transaction.abort.timed.out.transaction.cleanup.interval.ms=3600000", // a transaction may wait for a broker to stop
	}})

	t.Run("leaders change under load", func(t *testing.T) {
		r := rigOn(t, env, 3)
		r.check(r.deploy(counting))
		owners, standby := []*Partition{r.own(0), r.own(1), r.own(2)}, r.follow(0)
		producer := r.Client(kgo.DefaultProduceTopic(r.in))
		for _, takeDown := range []func(){kafka.Nodes[0].Kill, kafka.Nodes[1].Stop} {
			r.counted(owners...)
			r.eventually("every replica", r.inSync)
			records, done := r.events(1000), make(chan error, 1)
			go func() {
				var err error
				for rest := records; len(rest) > 0 && err == nil; rest = rest[10:] {
					err = producer.ProduceSync(r.ctx, rest[:10]...).FirstErr()
				}
				done <- err
			}()
			takeDown()
			r.check(<-done)
			r.counted(owners...)
			kafka.Restart()
		}
		kill(owners[0])
		standby.Own(true)
		r.exact(standby, owners[1], owners[2])
	})

	t.Run("the coordinator drops markers", func(t *testing.T) { loseMarkers(t, kafka, env) })

	t.Run("an unclean election replaces records of a source", func(t *testing.T) {
		r := rigOn(t, env, 1)
		r.in += "-unclean"
		_, err := r.Admin().CreateTopic(r.ctx, 1, 2, map[string]*string{topics.UncleanElection: new("true")}, r.in)
		r.check(err)
		r.ends(r.in)
		r.check(r.deploy(counting))
		r.eventually("every replica", r.inSync)
		source := r.replicas()
		leader, follower := source.Leader, source.Replicas[0]+source.Replicas[1]-source.Leader
		r.feed(20)

		kafka.Nodes[follower].Stop()
		r.ran()
		kafka.Nodes[leader].Stop()
		kafka.Nodes[follower].Start()
		r.eventually("the follower's election", func() bool {
			// Kafka holds the election by itself only every five minutes.
			_, _ = r.Admin().ElectLeaders(r.ctx, kadm.ElectLiveReplica, kadm.TopicsSet{r.in: {0: {}}})
			return r.replicas().Leader == follower
		})
		// The log grows past the checkpoint's offset, so only its epochs tell.
		r.check(r.Client(kgo.DefaultProduceTopic(r.in)).ProduceSync(r.ctx, r.events(80)...).FirstErr())
		r.stops(r.own(0), "read up to offset 70", "from 20 on", "--accept-data-loss")
		p := r.own(0, acceptLoss)
		r.exact(p)
		kill(p)
		r.exact(r.own(0))
	})
}

// inSync reports whether every replica in the cluster is.
func (r *rig) inSync() bool {
	topics, err := r.Admin().ListTopicsWithInternal(r.ctx)
	all := err == nil
	topics.EachPartition(func(p kadm.PartitionDetail) { all = all && len(p.ISR) == len(p.Replicas) })
	return all
}

// replicas describes the source's first partition.
func (r *rig) replicas() (source kadm.PartitionDetail) {
	r.eventually("the source's replicas", func() bool {
		topics, err := r.Admin().ListTopics(r.ctx, r.in)
		source = topics[r.in].Partitions[0]
		return err == nil && len(source.Replicas) > 0
	})
	return source
}
