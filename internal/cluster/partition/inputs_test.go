package partition

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/testenv"
)

// ran leaves the directory of an owner that counted some records and closed.
func (r *rig) ran() (dir string) {
	dir = r.TempDir()
	p := r.own(0, inDir(dir))
	r.feed(50)
	r.exact(p)
	r.check(p.Close(r.ctx))
	return dir
}

func TestStartAppliesOnlyToAFirstRun(t *testing.T) {
	for name, start := range map[string]string{"latest": "latest", "time": time.Now().Add(-time.Hour).UTC().Format(time.RFC3339)} {
		t.Run(name, func(t *testing.T) {
			r := bare(t, 1)
			r.check(r.deploy(strings.Replace(counting, "    to:", "    start: "+start+"\n    to:", 1)))
			old := testenv.Record("old", `{"k":"old"}`)
			old.Timestamp = time.Now().Add(-2 * time.Hour)
			r.Produce(r.in, old)
			p := r.own(0)
			r.reaches(p, Running)
			kill(p)
			r.feed(20)
			r.exact(r.own(0))
		})
	}
}

func TestReadsAddedPartitionsFromTheirBeginning(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy(strings.Replace(counting, "    to:", "    start: latest\n    to:", 1)))
	p := r.own(0)
	r.reaches(p, Running)
	grown, err := r.Admin().CreatePartitions(r.ctx, 1, r.in)
	r.check(err)
	r.check(grown.Error())
	r.eventually("the new partition", func() bool { return len(r.ends(r.in)[r.in]) == 2 })
	r.ProduceTo(r.in, 1, r.events(20)...)
	r.exact(p)
}

func TestRecordsLostToRetention(t *testing.T) {
	r := newRig(t, 1)
	r.ran()
	r.Produce(r.in, testenv.Record("lost", `{"k":"lost"}`))
	r.feed(10)
	r.trim(r.in, 51)
	r.stops(r.own(0), "offsets 50 to 50", "--accept-data-loss")
	p := r.own(0, acceptLoss)
	r.exact(p)
	kill(p)
	r.exact(r.own(0))
}

func TestSourceRecreatedUnderAnOwner(t *testing.T) {
	r := newRig(t, 1)
	p := r.own(0)
	r.feed(50)
	r.exact(p)
	r.drop(r.in)
	r.CreateTopic(r.in, 1)
	// A client that knew the old topic refuses the new one.
	r.check(r.Client(kgo.DefaultProduceTopic(r.in)).ProduceSync(r.ctx, r.events(80)...).FirstErr())
	r.stops(p, r.in, "recreated", "--accept-data-loss")
	r.exact(r.own(0, acceptLoss))
}

func TestLostShuffle(t *testing.T) {
	r := newRig(t, 1)
	r.ran()
	r.drop(r.plan.Shuffle())
	r.check(r.deploy(counting))
	r.stops(r.own(0), r.plan.Shuffle(), "--accept-data-loss")
	r.exact(r.own(0, acceptLoss))
}

func TestLostChangelog(t *testing.T) {
	for name, trimmed := range map[string]bool{"inbox as it was": false, "inbox trimmed": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.ran()
			if shuffle := r.plan.Shuffle(); trimmed {
				r.trim(shuffle, r.ends(shuffle)[shuffle][0])
			}
			r.drop(r.plan.Changelog())
			r.check(r.deploy(counting))
			r.stops(r.own(0), r.plan.Changelog(), "--accept-data-loss")
			r.counted(r.own(0, acceptLoss))
		})
	}
}

func TestTheLossOfOneInternalTopicNamesRecover(t *testing.T) {
	for name, topic := range map[string]func(*plan.Plan) string{"changelog": (*plan.Plan).Changelog, "shuffle": (*plan.Plan).Shuffle} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.useSnapshots(t.TempDir(), "")
			r.ran()
			r.drop(topic(r.plan))
			r.check(r.deploy(counting))
			r.stops(r.own(0), topic(r.plan), "edge recover", "edge reset")
		})
	}
}

func TestResetStartsOverBesideOldState(t *testing.T) {
	r := newRig(t, 1)
	r.useSnapshots(t.TempDir(), "")
	dir := r.ran()
	r.drop(r.plan.Changelog(), r.plan.Shuffle(), r.out)
	_, err := safeguard.MarkReset(r.ctx, broker.Client{Client: r.Client()}, r.plan)
	r.check(err)
	r.check(r.deploy(counting))
	r.restores(FromEmpty, inDir(dir))
}
