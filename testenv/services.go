package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/embedded"
)

// Bucket exists on the S3 server of every [Env].
const Bucket = embedded.Bucket

// patience bounds every wait. It is long because test machines are busy.
const patience = 2 * time.Minute

// Env is a Kafka cluster and an S3 server with the bucket [Bucket]. Its methods
// fail the test on an error, so call them from the test's goroutine.
type Env struct {
	Brokers    []string
	S3Endpoint string // a URL
	AccessKey  string
	SecretKey  string
	// Real tells that the services are external, and shared with other tests.
	Real bool

	t        testing.TB
	producer *kgo.Client // partitions as Java does
	placer   *kgo.Client // obeys Record.Partition
}

// Services returns the services named by EDGE_BROKERS, EDGE_S3_ENDPOINT,
// AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY if the first of these is set.
// Otherwise it starts embedded ones, which last as long as the test.
func Services(t testing.TB) *Env {
	t.Helper()
	e := &Env{t: t}
	if brokers := os.Getenv("EDGE_BROKERS"); brokers != "" {
		e.Real, e.Brokers = true, strings.Split(brokers, ",")
		e.S3Endpoint = os.Getenv("EDGE_S3_ENDPOINT")
		e.AccessKey, e.SecretKey = os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
		if e.S3Endpoint == "" {
			t.Fatal("EDGE_BROKERS is set but EDGE_S3_ENDPOINT is not: set both, or unset it to use the embedded services")
		}
	} else {
		broker, err := StartBroker("")
		e.must("start Kafka", err)
		t.Cleanup(broker.Close)
		s3, err := embedded.StartS3("")
		e.must("start S3", err)
		t.Cleanup(s3.Close)
		e.Brokers = []string{broker.Addr()}
		e.S3Endpoint, e.AccessKey, e.SecretKey = s3.Endpoint(), s3.AccessKey(), s3.SecretKey()
	}
	return e.On(e.Brokers...)
}

// On returns the same services with another Kafka cluster.
func (e *Env) On(brokers ...string) *Env {
	e = new(*e)
	e.Brokers = brokers
	e.producer = e.Client(kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)))
	e.placer = e.Client(kgo.AllowAutoTopicCreation(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return e
}

// Name returns prefix with a random suffix. Topics, pipelines and snapshot
// prefixes need one, since real services are shared.
func (e *Env) Name(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:10])
}

// Client returns a Kafka client that is closed when the test ends.
func (e *Env) Client(opts ...kgo.Opt) *kgo.Client {
	e.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(e.Brokers...),
		kgo.MetadataMinAge(50 * time.Millisecond),
		kgo.FetchMaxWait(200 * time.Millisecond),
	}, opts...)...)
	e.must("make a Kafka client", err)
	e.t.Cleanup(client.Close)
	return client
}

// Admin returns an admin client that lasts as long as the test.
func (e *Env) Admin() *kadm.Client { return kadm.NewClient(e.producer) }

// CreateTopic creates a topic, and returns once each partition has a leader.
// A setting is written as "cleanup.policy=compact". Unless one says otherwise,
// retention is off, as it would delete records with old timestamps in mid-test.
func (e *Env) CreateTopic(topic string, partitions int32, settings ...string) {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	configs := map[string]*string{"retention.ms": new("-1")}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		configs[name] = &value
	}
	_, err := e.Admin().CreateTopic(ctx, partitions, -1, configs, topic)
	e.must("create topic "+topic, err)
	e.offsets(ctx, topic, e.Admin().ListEndOffsets)
}

// offsets lists a topic's offsets, waiting for a new topic to become known.
func (e *Env) offsets(ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error)) map[int32]kadm.ListedOffset {
	e.t.Helper()
	for {
		listed, err := list(ctx, topic)
		if err == nil {
			err = listed.Error()
		}
		if err == nil && len(listed[topic]) > 0 {
			return listed[topic]
		}
		if ctx.Err() != nil || err != nil && !kerr.IsRetriable(err) && !errors.As(err, new(*kadm.ShardErrors)) {
			e.must("list the offsets of "+topic, errors.Join(err, ctx.Err()))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (e *Env) must(action string, err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatalf("testenv: %s: %v", action, err)
	}
}
