package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Config says how to reach a pipeline. Only URLs is required.
type Config struct {
	// URLs are those of one or more instances, or of a load balancer.
	URLs []string
	// Token is sent as a bearer token, also to the instances that those at URLs name.
	Token string
	// HTTPClient may bring TLS settings or a proxy. A Timeout on it also makes a
	// watch reconnect that often; a context is the better way to bound a call.
	HTTPClient *http.Client
	// Patience is how long a request is repeated while the cluster can't answer.
	// The default, 30 s, outlasts a failover. With a negative one, each instance is tried once.
	Patience time.Duration
	// OnlyURLs keeps the client from finding and contacting other instances.
	OnlyURLs bool
	// OnLag, if set, is told with each answer how many records the pipeline had
	// yet to process. Calls may be concurrent.
	OnLag func(records int64)
}

// Client talks to one pipeline. It is safe for concurrent use, and needs no closing.
type Client struct {
	*cluster
	fresh, stale bool
	after        string // offsets, with commas between them
	maxLag       string
}

// New returns a client. It contacts nothing yet.
func New(c Config) (*Client, error) {
	if len(c.URLs) == 0 {
		return nil, errors.New("no URL is given: name an instance, such as http://localhost:8080")
	}
	cl := &cluster{token: c.Token, patience: cmp.Or(c.Patience, 30*time.Second), onlySeeds: c.OnlyURLs, onLag: c.OnLag}
	for _, seed := range c.URLs {
		u, err := url.Parse(seed)
		switch {
		case err == nil && u.User != nil:
			return nil, errors.New("an instance's URL must not hold a user or password: give a token instead")
		case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "", strings.ContainsAny(seed, "?#"):
			return nil, fmt.Errorf("an instance's URL must be like http://localhost:8080, not %q", seed)
		}
		cl.seeds = append(cl.seeds, strings.TrimRight(seed, "/"))
	}
	if strings.ContainsFunc(c.Token, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		return nil, errors.New("the token holds a line break or another control character: trim it")
	}
	cl.http = *cmp.Or(c.HTTPClient, defaultHTTP)
	// A redirect tells that the routing table is old, and following it would drop the token.
	cl.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{cluster: cl}, nil
}

var defaultHTTP = &http.Client{Transport: &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: 3 * time.Second}).DialContext,
	TLSHandshakeTimeout: 5 * time.Second,
	MaxIdleConnsPerHost: 64,
	IdleConnTimeout:     time.Minute,
	ForceAttemptHTTP2:   true,
}}

// Fresh returns a client whose reads first wait until the stores reflect all
// that the source topics hold: until the context's deadline, or else for 30 s.
func (c *Client) Fresh() *Client {
	return &Client{cluster: c.cluster, fresh: true, maxLag: c.maxLag}
}

// After returns a client whose reads wait as those of [Client.Fresh] do, but only for
// some records, each given as TOPIC:PARTITION:OFFSET. [Receipt.Offsets] has those of an Append.
func (c *Client) After(offsets ...string) *Client {
	return &Client{cluster: c.cluster, after: strings.Join(offsets, ","), maxLag: c.maxLag}
}

// MaxLag returns a client whose reads of rows and counts take no answer while the pipeline has more
// than so many records to process. After [Config.Patience] they fail with the code lagging.
func (c *Client) MaxLag(records int64) *Client {
	bounded := *c
	bounded.maxLag = strconv.FormatInt(records, 10)
	return &bounded
}

// Stale returns a client whose reads of rows and counts may be answered by a
// standby while an owner is away, which [Row.Stale] tells, and by a store that is being backfilled.
func (c *Client) Stale() *Client { return &Client{cluster: c.cluster, stale: true, maxLag: c.maxLag} }

// params returns those that make a read fresh.
func (c *Client) params(ctx context.Context) url.Values {
	params := url.Values{}
	setText(params, "after_offset", c.after)
	if c.fresh {
		params.Set("fresh", "true")
	}
	if len(params) > 0 {
		if deadline, ok := ctx.Deadline(); ok {
			// The server's account of a timeout says more than the context's, so it comes first.
			params.Set("timeout", fmt.Sprintf("%dms", max(1, time.Until(deadline).Milliseconds()/20*19)))
		}
	}
	return params
}

// readParams is [Client.params] for a read of rows.
func (c *Client) readParams(ctx context.Context) url.Values {
	params := c.params(ctx)
	setText(params, "max_lag", c.maxLag)
	if c.stale {
		params.Set("stale", "true")
	}
	return params
}

var (
	// ErrNoRow matches the error of [Store.Get] for a key that has no row.
	ErrNoRow = errors.New("no such row")
	// ErrUnreachable matches an error when no instance answered at all.
	ErrUnreachable = errors.New("can't reach edge")
)

// Error is an instance's refusal.
type Error struct {
	// Status is the HTTP status code.
	Status int `json:"status"`
	// Code tells errors of one status apart, such as no_row, unknown_store, lagging and backfilling.
	Code string `json:"code"`
	// Detail says what is wrong, and what to do.
	Detail string `json:"detail"`
}

func (e *Error) Error() string { return e.Detail }

// Is makes a missing row match [ErrNoRow].
func (e *Error) Is(target error) bool { return target == ErrNoRow && e.Code == "no_row" }
