package broker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Pool is the connections that an instance's partitions share, since managed
// Kafka caps and bills them. Its Client takes the requests that are answered at once.
//
// A broker works on one request of a connection at a time. So a request that it
// may hold, for records or for replicas, borrows a connection to itself.
type Pool struct {
	Client
	options []kgo.Opt
	lookups lookups

	mu      sync.Mutex
	racks   map[use]*rack
	all     []*kgo.Client
	writers int
	closed  bool
}

// use is what a connection is for. kgo never sends these kinds on the same one.
type use struct {
	address string
	kind    kmsg.Key // Fetch, Produce, or EndTxn for anything to a coordinator
}

// rack holds the connections of one use. Each is a client that knows one broker.
type rack struct {
	idle  []*kgo.Client // the last is lent first, so that those of a peak time out
	made  int
	freed sync.Cond
}

// NewPool connects at its first request.
func NewPool(options []kgo.Opt, more ...kgo.Opt) (*Pool, error) {
	client, err := Dial(options, more...)
	if err != nil {
		return nil, err
	}
	return &Pool{Client: client, options: options, racks: map[use]*rack{}}, nil
}

// Close drops all connections, and fails the requests on them.
func (p *Pool) Close() {
	p.mu.Lock()
	all := p.all
	p.all, p.closed = nil, true
	p.mu.Unlock()
	for _, line := range all {
		line.Close()
	}
	p.Client.Close()
}

// AddWriters says that n more producers use the pool, or fewer.
func (p *Pool) AddWriters(n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writers += n
}

// mayAdd keeps the producers to about one connection for every two. Whoever fetches limits itself.
func (p *Pool) mayAdd(u use) bool { return u.kind == kmsg.Fetch || p.racks[u].made < 2+p.writers/4 }

// Ask sends a request to one broker. It never sends it twice.
func (p *Pool) Ask(ctx context.Context, address string, req kmsg.Request) (kmsg.Response, error) {
	u := use{address, kmsg.Key(req.Key())}
	if u.kind != kmsg.Fetch && u.kind != kmsg.Produce {
		u.kind = kmsg.EndTxn
	}
	line, err := p.borrow(ctx, u)
	if err != nil {
		return nil, err
	}
	resp, err := line.SeedBrokers()[0].Request(ctx, req)

	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.racks[u]
	if err == nil {
		r.idle = append(r.idle, line)
	} else {
		r.idle = slices.Insert(r.idle, 0, line) // The broker may still be at that request.
	}
	r.freed.Signal()
	return resp, err
}

func (p *Pool) borrow(ctx context.Context, u use) (*kgo.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.racks[u]
	if r == nil {
		r = &rack{freed: sync.Cond{L: &p.mu}}
		p.racks[u] = r
	}
	for len(r.idle) == 0 && !p.mayAdd(u) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		stop := context.AfterFunc(ctx, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			r.freed.Broadcast()
		})
		r.freed.Wait()
		stop()
	}
	if last := len(r.idle) - 1; last >= 0 {
		line := r.idle[last]
		r.idle = r.idle[:last]
		return line, nil
	}
	if p.closed {
		return nil, kgo.ErrClientClosed
	}
	// Such a client has no use for metadata, which would take it a second connection.
	line, err := kgo.NewClient(append(slices.Clip(p.options), kgo.SeedBrokers(u.address), kgo.MetadataMaxAge(time.Hour), kgo.DisableClientMetrics())...)
	if err == nil {
		r.made, p.all = r.made+1, append(p.all, line)
	}
	return line, err
}
