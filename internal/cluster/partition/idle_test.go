package partition

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/testenv"
)

const windowing = `
tables:
  counts:
    topic: ${IN}
    time: t
    grace: 0s
    idle: 300ms
    window: {tumbling: 1s}
    aggregate:
      n: count()
    emit: final
    to: ${OUT}
`

func at(second int) *kgo.Record {
	return testenv.Record("", fmt.Sprintf(`{"t":%d}`, 1_600_000_000+second))
}

// stalling is a connection on which, once it has carried a fetch, nothing
// arrives while stall is locked.
type stalling struct {
	net.Conn
	stall   *sync.RWMutex
	fetches atomic.Bool
}

func (c *stalling) Write(request []byte) (int, error) {
	if len(request) >= 6 && kmsg.Key(binary.BigEndian.Uint16(request[4:])) == kmsg.Fetch {
		c.fetches.Store(true)
	}
	return c.Conn.Write(request)
}

func (c *stalling) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b)
	if c.fetches.Load() {
		c.stall.RLock()
		defer c.stall.RUnlock()
	}
	return n, err
}

func TestStalledFetchClosesNoWindow(t *testing.T) {
	r := bare(t, 2)
	r.check(r.deploy(windowing))
	var stall sync.RWMutex
	fast, slow := r.own(0), r.own(1, func(c *Config) {
		c.Fetcher, c.Kafka = nil, r.pool(kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, host)
			if err != nil {
				return nil, err
			}
			return &stalling{Conn: conn, stall: &stall}, nil
		}))
	})
	r.ProduceTo(r.in, 0, at(0))
	r.ProduceTo(r.in, 1, at(0))
	r.sync(fast, slow)

	stall.Lock()
	resume := sync.OnceFunc(stall.Unlock)
	defer resume()
	r.ProduceTo(r.in, 1, at(0))
	r.ProduceTo(r.in, 0, at(100))
	r.check(fast.Await(r.ctx, Offsets{r.in: {0: 2}}))
	// Many times `idle`, and long enough for both partitions to act on it.
	time.Sleep(3 * quietInterval)
	resume()

	// Once it has read that record, the slow partition is idle in earnest.
	if final := r.Consume(r.out, 1)[0].Value; !strings.Contains(string(final), `"n":3`) {
		t.Errorf("the window closed as %s", final)
	}
}

func TestQuietStreamEmitsItsLastWindowOnce(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy(windowing + "    advance_when_idle: true\n"))
	for restarts := range 3 {
		r.Produce(r.in, at(restarts*86400))
		p := r.own(0)
		r.Consume(r.out, restarts+1)
		kill(p)
	}
	r.sync(r.own(0))
	keys := map[string]bool{}
	finals := r.ConsumeAll(r.out)
	for _, final := range finals {
		keys[string(final.Key)] = true
	}
	if len(finals) != 3 || len(keys) != 3 {
		t.Errorf("%d records for the windows %v, want one for each of 3", len(finals), keys)
	}
}
