package client

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/routing"
)

const (
	// tableLife bounds how long a moved key takes a detour. An instance passes a
	// request with a token on without a redirect, so the client can't tell.
	tableLife = 30 * time.Second
	// tableRetry spaces the lookups while the table is changing.
	tableRetry   = time.Second
	probeTimeout = 2 * time.Second
)

// cluster is what a client and its copies know of the instances. The routing
// table only saves a hop, so it is fetched in the background and no request waits for it.
type cluster struct {
	http      http.Client
	seeds     []string
	token     string
	patience  time.Duration
	onlySeeds bool
	onLag     func(int64)
	answered  atomic.Bool

	mu sync.Mutex
	// table leaves out the owners that can't be reached from here.
	table       routing.Table
	looked, due time.Time
	looking     bool
	// failed holds when each instance last did.
	failed map[string]time.Time
}

// ownerFor returns the owner of r's key, or "" if that isn't known.
func (c *cluster) ownerFor(r request) string {
	if c.onlySeeds || r.store == "" {
		return ""
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.looking && !time.Now().Before(c.due) {
		c.looking = true
		go c.lookUp(r.store)
	}
	if r.key == nil {
		return ""
	}
	return c.table.Owner(*r.key)
}

// distrust stops going straight to an instance until the table has been fetched again.
func (c *cluster) distrust(owner string) {
	c.avoid(owner)
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := range c.table.Owners {
		if c.table.Owners[p] == owner {
			c.table.Owners[p] = ""
		}
	}
	c.due = c.looked.Add(tableRetry)
}

// avoid puts an instance behind the others.
func (c *cluster) avoid(instance string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failed == nil {
		c.failed = map[string]time.Time{}
	}
	for other, at := range c.failed {
		if time.Since(at) > 10*tableLife {
			delete(c.failed, other)
		}
	}
	c.failed[instance] = time.Now()
}

// instances lists the seeds and then the known owners, but last those that failed last.
func (c *cluster) instances() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := slices.Clone(c.seeds)
	for _, owner := range c.table.Owners {
		if owner != "" && !slices.Contains(all, owner) {
			all = append(all, owner)
		}
	}
	slices.SortStableFunc(all, func(a, b string) int { return c.failed[a].Compare(c.failed[b]) })
	return all
}

func (c *cluster) lookUp(store string) {
	ctx, cancel := context.WithTimeout(context.Background(), tableLife)
	defer cancel()
	owners, settled := c.fetchOwners(ctx, store)
	c.mu.Lock()
	defer c.mu.Unlock()
	if owners != nil {
		c.table.Owners = owners
	}
	c.looking, c.looked, c.due = false, time.Now(), time.Now().Add(tableLife)
	if !settled {
		c.due = c.looked.Add(tableRetry)
	}
}

// fetchOwners also reports whether the table is likely to last.
func (c *cluster) fetchOwners(ctx context.Context, store string) (owners []string, settled bool) {
	var info struct{ Partitions []struct{ Owner string } }
	instances := c.instances()
	source := slices.IndexFunc(instances, func(instance string) bool {
		return c.attempt(ctx, instance, request{path: storePath(store), background: true}, func(resp *http.Response) error { return readJSON(resp, &info) }) == nil
	})
	if source < 0 {
		return nil, false
	}
	for _, p := range info.Partitions {
		owners = append(owners, p.Owner)
	}
	named := slices.Compact(slices.Sorted(slices.Values(owners)))
	reachable := make([]bool, len(named))
	var probes sync.WaitGroup
	for i, owner := range named {
		probes.Go(func() { reachable[i] = mayGo(instances[source], owner, named) && c.probe(ctx, owner) })
	}
	probes.Wait()
	for p, owner := range owners {
		if !reachable[slices.Index(named, owner)] {
			owners[p] = ""
		}
	}
	// If none can be reached, that is how the network is. If only some, they are on the move.
	return owners, !slices.Contains(reachable, true) || !slices.Contains(reachable, false)
}

// mayGo reports whether to use the URL of an owner that source has named. It
// must not send the token in the clear. And a loopback address means something
// else here, maybe another pipeline, if source is reached through a tunnel or a proxy.
func mayGo(source, owner string, named []string) bool {
	u, err := url.Parse(owner)
	if err != nil || owner == "" || strings.HasPrefix(source, "https:") && u.Scheme != "https" {
		return false
	}
	if u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return true
	}
	numeric := strings.NewReplacer("//localhost:", "//127.0.0.1:").Replace
	return slices.ContainsFunc(named, func(url string) bool { return numeric(url) == numeric(source) })
}

func (c *cluster) probe(ctx context.Context, instance string) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, instance+"/healthz", nil)
	if err != nil {
		return false
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}
