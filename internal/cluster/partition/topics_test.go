package partition

import (
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRacingInstancesAgreeOnTheTopics(t *testing.T) {
	r := bare(t, 3)
	r.parse(counting)
	var race sync.WaitGroup
	for range 4 {
		adm := r.admin()
		race.Go(func() {
			if n, err := EnsureTopics(r.ctx, adm, r.plan, 0, nil); n != 3 || err != nil {
				t.Errorf("got %d partitions, %v", n, err)
			}
		})
	}
	race.Wait()
	_, err := r.Admin().CreatePartitions(r.ctx, 2, r.in)
	r.check(err)
	r.check(r.deploy(counting))
	if r.n != 3 {
		t.Errorf("a grown source changed the partitions to %d", r.n)
	}
	r.mentions(r.deploy("partitions: 4\n"+counting), "partitions: 3", "edge reset")
}

func TestMissingSourceIsNotCreated(t *testing.T) {
	r := bare(t, 1)
	r.mentions(r.deploy(strings.Replace(counting, "${IN}", "${IN}n", 1)), "does not exist", `did you mean "`+r.in)
	topics, err := r.admin().ListTopics(r.ctx)
	r.check(err)
	if topics.Has(r.in+"n") || topics.Has(r.plan.Changelog()) {
		t.Errorf("topics were created: %v", topics.Names())
	}
}

func TestTopicsMadeInAdvance(t *testing.T) {
	for _, c := range []struct {
		suffix     string
		partitions int32
		settings   string
		mend       string
	}{
		{"-changelog", 4, "cleanup.policy=compact", ""},
		{"-changelog", 2, "cleanup.policy=delete retention.ms=86400000", "set cleanup.policy=compact"},
		{"-changelog", 2, "cleanup.policy=compact,delete retention.ms=86400000", "set cleanup.policy=compact"},
		{"-changelog", 2, "cleanup.policy=compact unclean.leader.election.enable=true", "set it to false"},
		{"-shuffle", 2, "retention.ms=-1 unclean.leader.election.enable=true", "set it to false"},
		{"-shuffle", 2, "retention.ms=-1", ""},
		{"-shuffle", 2, "retention.ms=86400000", "set retention.ms=-1"},
		{"-shuffle", 2, "retention.ms=-1 retention.bytes=1000000", "set retention.bytes=-1"},
		{"-shuffle", 2, "retention.ms=-1 cleanup.policy=compact", "set cleanup.policy=delete"},
		{"-shuffle", 3, "retention.ms=-1", "needs the changelog's 2"},
		{"-rejected", 1, "cleanup.policy=compact", "set cleanup.policy=delete"},
	} {
		t.Run(c.suffix+" "+c.settings, func(t *testing.T) {
			r := bare(t, 2)
			r.CreateTopic(r.name+c.suffix, c.partitions, strings.Fields(c.settings)...)
			if err := r.deploy(counting); c.mend != "" {
				r.mentions(err, r.name+c.suffix, c.mend)
			} else if err != nil || r.n != c.partitions {
				t.Errorf("got %d partitions, %v", r.n, err)
			}
		})
	}
}

func TestRefusalsNameTheMissingRight(t *testing.T) {
	r := bare(t, 1)
	broker := r.faulty()
	broker.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		req := request.(*kmsg.CreateTopicsRequest)
		resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
		resp.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: req.Topics[0].Topic, ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		return resp, nil, true
	})
	r.mentions(r.deploy(counting), "right Create", r.name+"-changelog")

	r.check(r.deploy(counting))
	broker.ControlKey(kmsg.InitProducerID.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		resp := request.ResponseKind().(*kmsg.InitProducerIDResponse)
		resp.ErrorCode = kerr.TransactionalIDAuthorizationFailed.Code
		return resp, nil, true
	})
	r.stops(r.own(0), "right Write", r.name+"-0")
}
