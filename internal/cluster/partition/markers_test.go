package partition

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/test/realkafka"
	"github.com/edge/edge/testenv"
)

// loseMarkers ends five transactions while some of their partitions have no
// leader. Kafka 4.4 then never writes the markers there.
func loseMarkers(t *testing.T, kafka *realkafka.Cluster, env *testenv.Env) {
	// One broker has the only replica of those partitions. It is not the coordinator.
	var lone int32
	probe := rigOn(t, env, 1)
	probe.eventually("a coordinator", func() bool {
		found := probe.Admin().FindTxnCoordinators(probe.ctx, probe.name)[probe.name]
		lone = (found.NodeID + 1) % int32(len(kafka.Nodes))
		return found.Err == nil && found.Host != ""
	})
	type run struct {
		*rig
		*trap
		next *trap // fails a later commit
		p    *Partition
		dir  string
	}
	begin := func(failure error, suffixes ...string) run {
		r := run{rig: rigOn(t, env, 2), trap: pauseAt(StepProduced), next: failAt(StepProduced), dir: t.TempDir()}
		r.err = failure
		for _, suffix := range suffixes {
			r.createOn(lone, r.name+suffix)
		}
		r.check(r.deploy("partitions: 1\n" + counting))
		r.p = r.own(0, r.set, r.next.set, inDir(r.dir))
		r.feed(10)
		r.exact(r.p)
		return r
	}
	injected := errors.New("injected before the commit")
	aborted, idle, busy := begin(injected, "-out"), begin(nil, "-out"), begin(nil, "-out")
	restarted, forgotten := begin(nil, "-changelog", "-out"), begin(nil, "-out")
	all := []run{aborted, idle, busy, restarted, forgotten}
	probe.eventually("every replica", probe.inSync)

	var before []int64
	for _, r := range all {
		r.armed.Store(true)
		r.feed(1)
		r.springs(r.trap)
		before = append(before, r.p.Status().Commits)
	}
	kafka.Nodes[lone].Stop()
	for i, r := range all {
		r.resume()
		r.eventually("the transaction's end", func() bool { s := r.p.Status(); return s.Commits > before[i] || s.Reopens > 0 })
	}
	for _, r := range all {
		r.eventually("the coordinator to be done", func() bool {
			described, err := r.Admin().DescribeTransactions(r.ctx, r.name+"-0")
			state := described[r.name+"-0"].State
			return err == nil && (state == "Empty" || state == "CompleteCommit")
		})
	}
	busy.next.armed.Store(true)
	busy.feed(1)
	kill(restarted.p)
	kill(forgotten.p)
	kafka.Restart()

	// The next commit must not take the aborted records with it.
	aborted.exact(aborted.p)
	// Readers must not wait for a next commit.
	idle.exact(idle.p)
	// The next abort must not take the committed records with it.
	busy.springs(busy.next)
	busy.exact(busy.p)
	// The file shows that the changelog's last records were committed.
	p := restarted.own(0, inDir(restarted.dir))
	restarted.reaches(p, Running)
	restarted.exact(p)

	forgotten.stops(forgotten.own(0), "Kafka has lost the end of a transaction", forgotten.out, "--accept-data-loss")
	p = forgotten.own(0, acceptLoss)
	forgotten.feed(1)
	forgotten.counted(p)
	if n := len(forgotten.ConsumeAll(forgotten.out)); n != forgotten.fed-1 {
		t.Errorf("the output has %d records, want all %d but the one that was given up", n, forgotten.fed)
	}
}

// createOn creates a topic of one partition, with its only replica on a broker.
func (r *rig) createOn(broker int32, topic string) {
	t := kmsg.CreateTopicsRequestTopic{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: []int32{broker}}},
		Configs:           []kmsg.CreateTopicsRequestTopicConfig{{Name: "retention.ms", Value: new("-1")}},
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics = append(req.Topics, t)
	resp, err := req.RequestWith(r.ctx, r.kafka)
	r.check(err)
	r.check(kerr.ErrorForCode(resp.Topics[0].ErrorCode))
	r.ends(topic)
}

func TestATakeoverWaitsForTheLeadersButNotForARefusal(t *testing.T) {
	for answer, waits := range map[*kerr.Error]bool{kerr.NotLeaderForPartition: true, kerr.UnknownServerError: true, kerr.PolicyViolation: false} {
		t.Run(answer.Message, func(t *testing.T) {
			r := newRig(t, 1)
			if r.broker == nil {
				t.Skip("needs the embedded broker's hooks")
			}
			r.ran()
			r.broker.Cluster().ControlKey(kmsg.DescribeProducers.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				resp := request.ResponseKind().(*kmsg.DescribeProducersResponse)
				resp.Topics = []kmsg.DescribeProducersResponseTopic{{
					Topic: r.plan.Changelog(), Partitions: []kmsg.DescribeProducersResponseTopicPartition{{ErrorCode: answer.Code}},
				}}
				return resp, nil, true
			})
			if reopens := r.reaches(r.own(0), Running).Reopens; waits != (reopens > 0) {
				t.Errorf("the partition ran after %d reopens", reopens)
			}
		})
	}
}
