package embedded

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
)

// DefaultPartitions is the size of a topic that is created without one.
const DefaultPartitions = 6

// neverMillis is the longest interval that a ticker takes.
const neverMillis = math.MaxInt64 / int64(time.Millisecond)

// BrokerOptions configures StartBroker. The zero value is ready to use.
type BrokerOptions struct {
	// Listen is HOST:PORT. The default is a free loopback port.
	Listen string
	// Partitions is the size of topics that are created without one. The
	// default is DefaultPartitions.
	Partitions int
	// Extra is applied last, for TLS, SASL and the like.
	Extra []kfake.Opt
}

// Broker is a one-node Kafka cluster that creates topics on first use.
//
// It never compacts or expires records: kfake's cleaner takes no account of
// open transactions, and would drop committed values.
type Broker struct {
	cluster *kfake.Cluster
	addr    string
}

// StartBroker returns a broker that already accepts connections.
func StartBroker(o BrokerOptions) (*Broker, error) {
	l, err := listen("Kafka broker", o.Listen)
	if err != nil {
		return nil, err
	}
	cluster, err := kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return lateClose{l}, nil }),
		kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(cmp.Or(o.Partitions, DefaultPartitions)),
		kfake.GroupMinSessionTimeout(100 * time.Millisecond),
		kfake.BrokerConfigs(map[string]string{"log.cleaner.backoff.ms": strconv.FormatInt(neverMillis, 10)}),
	}, o.Extra...)...)
	if err != nil {
		l.Close()
		return nil, fmt.Errorf("start the embedded Kafka broker: %w", err)
	}
	return &Broker{cluster: cluster, addr: l.Addr().String()}, nil
}

// Addr returns the HOST:PORT for clients.
func (b *Broker) Addr() string { return b.addr }

// Cluster gives tests kfake's hooks for injecting faults.
func (b *Broker) Cluster() *kfake.Cluster { return b.cluster }

// Close stops the broker. It may be called more than once.
func (b *Broker) Close() { b.cluster.Close() }
