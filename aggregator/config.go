package aggregator

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/edge/edge/internal/kafka/kafkaconfig"
	"github.com/edge/edge/snapshot"
)

const (
	defaultMemory = 1 << 30
	minMemory     = 32 << 20
)

// Config says where an instance runs. Advertise and the brokers are required.
type Config struct {
	// Brokers holds the HOST:PORT of one or more Kafka brokers.
	Brokers []string
	// KafkaConfig names a properties file as librdkafka or Java's clients read it.
	// Its TLS and SASL settings are used, and its brokers if Brokers is empty. An
	// unknown security setting is an error, and others are ignored.
	KafkaConfig string
	// Kafka holds such settings by name, and overrides that file.
	Kafka map[string]string
	// Advertise is the URL at which the other instances, and redirected clients,
	// reach this one's handler. It may have a path. Each instance needs its own.
	Advertise string
	// StateDir holds the SQLite files, in a folder named after the pipeline. The
	// default is a temporary directory that Close removes, so that every start
	// restores from snapshots or Kafka.
	StateDir string

	// SchemaRegistry is needed for Avro and Protobuf in its frame, and to write JSON Schema.
	SchemaRegistry SchemaRegistry

	// Snapshots is s3://BUCKET/PREFIX or a directory. Without it, a lost disk is
	// rebuilt from Kafka alone, which takes longer.
	Snapshots string
	// S3 says how to reach the bucket.
	S3 S3
	// SnapshotInterval is the longest that a change goes without a snapshot. The
	// default is five minutes.
	SnapshotInterval time.Duration

	// Standbys is how many other instances keep a warm copy of each partition.
	// Each costs as much disk as the partition, and saves a restore on failover.
	Standbys int
	// CommitInterval is how long results may wait to become visible. The default
	// is 200 ms, and longer with over 20 partitions. Shorter means more work for Kafka.
	CommitInterval time.Duration
	// Memory is the instance's budget in bytes, however large the state; the
	// default is 1 GiB. Half goes to the partitions' batches and caches. The rest
	// is left for Kafka's buffers, queries and the garbage collector, whose
	// settings are the program's affair.
	Memory int64
	// ReplicationFactor is that of the topics that the instance creates. The
	// default is 3, or every broker if there are fewer.
	ReplicationFactor int
	// AcceptDataLoss goes on when a source topic was recreated, or lost records
	// before they were read. By default the partition stops and says so.
	AcceptDataLoss bool

	// Access says who may use the handler.
	Access Access
	// Proxy fetches a key from its owner instead of redirecting the client, for
	// instances behind a load balancer.
	Proxy bool
	// Ingest lets the handler append to source topics, at POST /topics/{topic}.
	Ingest bool
	// Log is [slog.Default] if nil.
	Log *slog.Logger
}

// S3 holds an object store's address and credentials. The zero value means AWS,
// with credentials as its own tools find them.
type S3 = snapshot.Options

// Validate reports what [Start] would refuse before it contacts anything.
func (c Config) Validate() error {
	if _, err := c.kafka(nil); err != nil {
		return err
	}
	switch {
	case c.Standbys < 0:
		return fmt.Errorf("standbys must be 0 or more, not %d", c.Standbys)
	case c.CommitInterval < 0, c.SnapshotInterval < 0:
		return errors.New("the commit and snapshot intervals must not be negative")
	case c.Memory != 0 && c.Memory < minMemory:
		return fmt.Errorf("memory must be at least 32MiB, not %d bytes", c.Memory)
	case c.ReplicationFactor < 0 || c.ReplicationFactor > 1<<15-1:
		return fmt.Errorf("the replication factor must be a number of brokers, not %d", c.ReplicationFactor)
	case c.Access.CertFile != "" && strings.HasPrefix(c.Advertise, "http://"):
		return errors.New("an instance with a certificate serves HTTPS, so the URL to advertise must begin with https://")
	}
	return validateAdvertise(c.Advertise)
}

func (c Config) kafka(log *slog.Logger) (*kafkaconfig.Connection, error) {
	return kafkaconfig.Load(kafkaconfig.Source{Brokers: c.Brokers, Properties: c.Kafka, File: c.KafkaConfig}, log)
}

func validateAdvertise(address string) error {
	u, err := url.Parse(address)
	switch {
	case err == nil && u.User != nil:
		return errors.New("the URL to advertise is shown to every client, so it must not hold a user or password")
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", strings.ContainsAny(address, "?#"):
		return fmt.Errorf("the URL to advertise must be like http://10.0.0.5:8080, not %q", address)
	case net.ParseIP(u.Hostname()).IsUnspecified():
		return fmt.Errorf("other machines can't reach %s; advertise this machine's own name or address", address)
	}
	return nil
}

func (c Config) withDefaults() Config {
	c.Advertise = strings.TrimRight(c.Advertise, "/")
	c.Memory = cmp.Or(c.Memory, defaultMemory)
	c.SnapshotInterval = cmp.Or(c.SnapshotInterval, 5*time.Minute)
	c.Log = cmp.Or(c.Log, slog.Default())
	return c
}
