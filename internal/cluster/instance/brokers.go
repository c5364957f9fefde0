package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/plan"
)

const (
	connectTimeout  = 5 * time.Second
	publishInterval = 2 * time.Second
)

// connect makes the shared clients, and tells the two usual faults apart: no
// broker at the given address, and brokers that advertise an unreachable one.
func (i *Instance) connect(ctx context.Context) error {
	var err error
	// Fresh metadata lets Ends see a partition that has just been added.
	i.pool, err = broker.NewPool(i.kafka, kgo.MetadataMinAge(10*time.Millisecond))
	if err != nil {
		return fmt.Errorf("%w; --brokers takes HOST:PORT, separated by commas", err)
	}
	i.admin, i.fetcher = i.pool.Admin(), fetch.NewFetcher(i.pool)

	seeds := strings.Join(i.config.Brokers, ",")
	cluster, err := askAny(ctx, i.pool.SeedBrokers())
	if err != nil {
		return cmp.Or(i.explain(ctx, i.config.Brokers, err),
			fmt.Errorf("no Kafka broker answers at %s: %w; check --brokers, and that Kafka is running", seeds, err))
	}
	var advertised []string
	for _, b := range cluster.Brokers {
		advertised = append(advertised, broker.Address(b.Host, b.Port))
	}
	if _, err = i.admin.BrokerMetadata(ctx); err == nil {
		_, err = askAny(ctx, i.pool.DiscoveredBrokers())
	}
	if err != nil {
		return cmp.Or(i.explain(ctx, advertised, err),
			fmt.Errorf("the Kafka cluster at %s sends clients to %s, where nothing answers: %w; correct the brokers' advertised.listeners",
				seeds, strings.Join(advertised, ","), err))
	}
	return nil
}

func (i *Instance) explain(ctx context.Context, brokers []string, err error) error {
	if i.config.Explain == nil {
		return nil
	}
	return i.config.Explain(ctx, brokers, err)
}

// askAny returns the list of brokers from the first of brokers to answer.
func askAny(ctx context.Context, brokers []*kgo.Broker) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("no reply in %v", connectTimeout))
	defer cancel()
	type answer struct {
		response *kmsg.MetadataResponse
		err      error
	}
	answers := make(chan answer, len(brokers))
	for _, b := range brokers {
		go func() {
			request := kmsg.NewPtrMetadataRequest()
			request.Topics = []kmsg.MetadataRequestTopic{} // nil would ask for all
			response, err := request.RequestWith(ctx, b)
			answers <- answer{response, err}
		}()
	}
	last := answer{err: errors.New("there are no brokers")}
	for range brokers {
		select {
		case last = <-answers:
			if last.err == nil {
				return last.response, nil
			}
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, last.err
}

// expand replaces the patterns among topics with all that the plan reads at present.
func (i *Instance) expand(ctx context.Context, p *plan.Plan, topics []string) ([]string, error) {
	if !slices.ContainsFunc(topics, plan.IsPattern) {
		return topics, nil
	}
	existing, err := i.pool.TopicsSince(ctx, time.Now())
	return p.TopicsAmong(existing), err
}

func (i *Instance) sourceSizes(ctx context.Context) (map[string]int32, error) {
	topics, err := i.expand(ctx, i.config.Plan, i.config.Plan.Subscriptions())
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	return i.topicSizes(ctx, topics...)
}

func (i *Instance) topicSizes(ctx context.Context, topics ...string) (map[string]int32, error) {
	details, err := i.admin.ListTopics(ctx, topics...)
	if err == nil {
		err = details.Error()
	}
	if err != nil {
		return nil, fmt.Errorf("describing %s: %w", strings.Join(topics, ", "), err)
	}
	sizes := map[string]int32{}
	for name, topic := range details {
		sizes[name] = int32(len(topic.Partitions))
	}
	return sizes, nil
}

// Ends returns the high watermarks of all partitions of topics, which may be the plan's subscriptions.
func (i *Instance) Ends(ctx context.Context, topics ...string) (partition.Offsets, error) {
	topics, err := i.expand(ctx, i.Plan().Whole(), topics)
	if err != nil {
		return nil, notReady(err.Error())
	}
	if len(topics) == 0 {
		return partition.Offsets{}, nil // kadm would list every topic
	}
	return listOffsets(ctx, i.admin.ListEndOffsets, topics...)
}

func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics ...string) (partition.Offsets, error) {
	listed, err := list(ctx, topics...)
	if err == nil {
		err = listed.Error()
	}
	if err != nil {
		err = fmt.Errorf("asking Kafka for the offsets of %s: %w", strings.Join(topics, ", "), err)
		var refusal *kerr.Error
		var denied *kadm.AuthError
		if errors.As(err, &denied) || errors.As(err, &refusal) && !refusal.Retriable || ctx.Err() != nil {
			return nil, err
		}
		return nil, notReady(err.Error())
	}
	offsets := partition.Offsets{}
	for topic, partitions := range listed {
		offsets[topic] = map[int32]int64{}
		for p, o := range partitions {
			offsets[topic][p] = o.Offset
		}
	}
	return offsets, nil
}

// publishOffsets copies the checkpoints' offsets to the group, where lag monitors
// look for them, and once more when stop is closed.
func (i *Instance) publishOffsets(stop <-chan struct{}) {
	var published partition.Offsets
	var complaint string
	for last := false; !last; {
		select {
		case <-time.After(publishInterval):
		case <-stop:
			last = true
		}
		offsets := i.ownedOffsets()
		if len(offsets) == 0 || maps.EqualFunc(offsets, published, maps.Equal) || !i.member.Alive() {
			continue
		}
		ctx, cancel := context.WithTimeout(i.cleanup, publishInterval)
		err := i.member.Commit(ctx, offsets)
		cancel()
		var refusal *kerr.Error
		switch {
		case err == nil:
			published, complaint = offsets, ""
		case errors.Is(err, kerr.RebalanceInProgress), errors.Is(err, kerr.IllegalGeneration), errors.Is(err, kerr.UnknownMemberID):
		case errors.As(err, &refusal) && !refusal.Retriable && refusal.Message != complaint:
			complaint = refusal.Message
			i.config.Log.Warn("cannot copy offsets to the group, so lag monitors will be behind", "error", err)
		}
	}
}

func (i *Instance) ownedOffsets() partition.Offsets {
	offsets := partition.Offsets{}
	for _, s := range i.view() {
		committed := s.closedAt
		if s.owned() != nil {
			committed = s.open.Status().Offsets
		}
		for topic, next := range committed {
			if offsets[topic] == nil {
				offsets[topic] = map[int32]int64{}
			}
			maps.Copy(offsets[topic], next)
		}
	}
	return offsets
}

// noTelemetry spares each client that closes a second's wait for a broker that is away.
var noTelemetry = kgo.DisableClientMetrics()
