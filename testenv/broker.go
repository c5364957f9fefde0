package testenv

import "github.com/edge/edge/internal/cli/embedded"

// Broker is a one-node Kafka cluster in memory, for demos and examples, which
// have no test to give to [Services].
type Broker struct{ running *embedded.Broker }

// StartBroker starts a broker on HOST:PORT, or on a free loopback port if listen
// is empty. It creates topics with 6 partitions on first use, and never compacts them.
func StartBroker(listen string) (*Broker, error) {
	running, err := embedded.StartBroker(embedded.BrokerOptions{Listen: listen})
	if err != nil {
		return nil, err
	}
	return &Broker{running}, nil
}

// Addr returns the HOST:PORT for clients.
func (b *Broker) Addr() string { return b.running.Addr() }

// Close stops the broker. It may be called more than once.
func (b *Broker) Close() { b.running.Close() }
