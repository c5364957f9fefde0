package topics

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/edge/edge/internal/kafka/broker"
)

// brokersReplicas asks for the brokers' default.replication.factor.
const brokersReplicas = -1

// A request is one way to ask for a topic.
type request struct {
	replicas int
	settings Settings
}

// requests lists what to ask for, the best first. Later ones leave to the brokers
// what no result depends on, and unclean elections, for which the topic is checked.
// What is kept, and for how long, is never left to them.
func (t *Maker) requests(s Settings) []request {
	all := []request{{t.replicas, s}}
	for _, name := range []string{"segment.bytes", UncleanElection, "max.message.bytes", "min.insync.replicas"} {
		if _, ok := s[name]; ok {
			s = maps.Clone(s)
			delete(s, name)
			all = append(all, request{t.replicas, s})
		}
	}
	if !t.replicasGiven {
		for _, r := range all {
			all = append(all, request{brokersReplicas, r.settings})
		}
	}
	return all
}

func (t *Maker) create(ctx context.Context, topic string, partitions int32, s Settings) (broker.TopicID, error) {
	var refusal error
	var least request
	for _, least = range t.requests(s) {
		configs := map[string]*string{}
		for name, value := range least.settings {
			configs[name] = &value
		}
		resp, err := t.adm.CreateTopic(ctx, partitions, int16(least.replicas), configs, topic)
		switch {
		case errors.Is(err, kerr.PolicyViolation):
			refusal = fmt.Errorf("%s (%w)", resp.ErrMessage, err)
			continue
		case errors.Is(err, kerr.InvalidReplicationFactor) && least.replicas == brokersReplicas:
			continue
		case errors.Is(err, kerr.InvalidReplicationFactor):
			err = fmt.Errorf("cannot create topic %q with %d replicas: change --replication-factor: %w", topic, t.replicas, err)
		case broker.Denied(err):
			err = fmt.Errorf("%w; or create the topic in advance, as `edge check` describes", broker.TopicError(err, "Create", topic))
		case err != nil:
			err = fmt.Errorf("create topic %q: %w %s", topic, err, resp.ErrMessage)
		case refusal != nil:
			t.Log.Warn("the cluster's policy refused a topic's usual settings, so it has the brokers' defaults for all but these",
				"topic", topic, "settings", least.flags(), "refusal", refusal)
		}
		return broker.TopicID(resp.ID), err
	}
	return broker.TopicID{}, fmt.Errorf("the cluster's policy refuses to create topic %q: %w. Have it created, and start again: "+
		"kafka-topics.sh --bootstrap-server %s --create --topic %[1]s --partitions %[4]d%[5]s", topic, refusal, t.address, partitions, least.flags())
}

// flags spells r for kafka-topics.sh, with a space before each flag.
func (r request) flags() string {
	var b strings.Builder
	if r.replicas != brokersReplicas {
		fmt.Fprintf(&b, " --replication-factor %d", r.replicas)
	}
	for _, name := range slices.Sorted(maps.Keys(r.settings)) {
		fmt.Fprintf(&b, " --config %s=%s", name, r.settings[name])
	}
	return b.String()
}
