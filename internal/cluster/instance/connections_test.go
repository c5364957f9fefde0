package instance

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/testenv"
)

// gauge counts open connections.
type gauge struct {
	mu        sync.Mutex
	now, most int
}

func (g *gauge) add(n int) (most int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now += n
	g.most = max(g.most, g.now)
	return g.most
}

func (g *gauge) dial(ctx context.Context, network, host string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, host)
	if err != nil {
		return nil, err
	}
	g.add(1)
	return counted{conn, sync.OnceFunc(func() { g.add(-1) })}, nil
}

type counted struct {
	net.Conn
	closed func()
}

func (c counted) Close() error {
	c.closed()
	return c.Conn.Close()
}

func TestHoldsAConnectionForEachPartitionAndAFewMore(t *testing.T) {
	t.Parallel()
	const partitions, few = 16, 12
	env := testenv.Services(t)
	f := fixture{t, env, env.Name("counted")}
	env.CreateTopic(f.topic, partitions)
	var open gauge
	config := f.config("a")
	config.Kafka = []kgo.Opt{kgo.Dialer(open.dial)}
	i := f.start(config)
	for range 3 {
		var records []*kgo.Record
		for n := range 200 {
			records = append(records, testenv.Record(fmt.Sprint(n), `{"x":1}`))
		}
		env.Produce(f.topic, records...)
		f.catchUp(i)
	}
	if most := open.add(0); i.Partitions() != partitions || most == 0 || most > partitions+few {
		t.Errorf("%d partitions have held %d connections", i.Partitions(), most)
	}
}
