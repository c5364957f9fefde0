package partition

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/kafka/txn"
)

func TestOldTimesOutliveRetentionOrAreWarnedOf(t *testing.T) {
	r := bare(t, 1)
	made, stamped, short, compacted := r.name+"-made", r.name+"-stamped", r.name+"-short", r.name+"-compacted"
	r.CreateTopic(short, 1, "retention.ms=3600000")
	r.CreateTopic(compacted, 1, "retention.ms=3600000", "cleanup.policy=compact")
	r.check(r.deploy("streams:\n  a: {topic: " + r.in + ", to: " + made + "}\n  b: {from: a, to: {topic: " + stamped + ", timestamp: now}}\n"))
	c := broker.Client{Client: r.Client()}
	for topic, want := range map[string]string{made: "-1", stamped: ""} {
		if s, err := topics.OwnSettings(r.ctx, c, topic); err != nil || s["retention.ms"] != want {
			t.Errorf("%s has retention.ms=%q (%v), want %q", topic, s["retention.ms"], err, want)
		}
	}

	var log bytes.Buffer
	w, err := txn.Fence(r.ctx, r.kafka, r.name)
	r.check(err)
	defer w.Close()
	w.Log = slog.New(slog.NewTextHandler(&log, nil))
	w.Limits, err = topics.MessageLimits(r.ctx, c, []string{made, short, compacted}, nil)
	r.check(err)
	for _, step := range []struct {
		topic    string
		age      time.Duration
		warnings int
	}{{made, 9000 * time.Hour, 0}, {compacted, 2 * time.Hour, 0}, {short, time.Minute, 0}, {short, 2 * time.Hour, 1}, {short, 3 * time.Hour, 1}} {
		_, err := w.Send(r.ctx, txn.List{{Topic: step.topic, Key: []byte("k"), Timestamp: time.Now().Add(-step.age)}})
		r.check(err)
		r.check(w.End(r.ctx, kgo.TryCommit))
		if n := strings.Count(log.String(), "timestamp: now"); n != step.warnings {
			t.Errorf("%+v: the log is %q", step, &log)
		}
	}
}

func TestCreationUnderAPolicy(t *testing.T) {
	sets := func(name string) func(kmsg.CreateTopicsRequestTopic) bool {
		return func(t kmsg.CreateTopicsRequestTopic) bool {
			return slices.ContainsFunc(t.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) bool { return c.Name == name })
		}
	}
	for name, c := range map[string]struct {
		refuses func(kmsg.CreateTopicsRequestTopic) bool
		command string
	}{
		"no segment size":  {refuses: sets("segment.bytes")},
		"no message size":  {refuses: sets("max.message.bytes")},
		"default replicas": {refuses: func(t kmsg.CreateTopicsRequestTopic) bool { return t.ReplicationFactor != -1 }},
		"no retention":     {sets("retention.ms"), "-shuffle --partitions 2 --config cleanup.policy=delete --config retention.bytes=-1 --config retention.ms=-1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := bare(t, 2)
			kafka := r.faulty()
			kafka.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				kafka.KeepControl()
				req := request.(*kmsg.CreateTopicsRequest)
				resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
				resp.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: req.Topics[0].Topic, ErrorCode: kerr.PolicyViolation.Code, ErrorMessage: kmsg.StringPtr("house rules")}}
				if !c.refuses(req.Topics[0]) {
					return nil, nil, false
				}
				return resp, nil, true
			})
			if err := r.deploy(counting); c.command != "" {
				r.mentions(err, "house rules", "kafka-topics.sh --bootstrap-server 127.0.0.1:", "--create --topic "+r.name+c.command)
			} else if err != nil || r.n != 2 {
				t.Errorf("got %d partitions, %v", r.n, err)
			}
		})
	}
}
