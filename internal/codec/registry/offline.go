package registry

import "fmt"

// Offline returns a view of c that answers from its cache. Where c would ask or
// wait, it fails with a [*Need].
func (c *Client) Offline() *Client {
	if c == nil || c.online != nil {
		return c
	}
	return &Client{online: c}
}

// Need is a schema that an offline client lacks. It wraps [ErrUnavailable].
type Need struct {
	client *Client
	key    any
	fetch  fetch
}

func (n *Need) Unwrap() error { return ErrUnavailable }

func (n *Need) Error() string {
	return fmt.Sprintf("%v: no answer yet from %s", ErrUnavailable, n.client.servers[0].url)
}

// Supply asks the registry, waits a little, and reports whether it has answered.
// The answer, a failure too, is what the offline client gives next.
func (n *Need) Supply() bool {
	_, _ = n.client.get(n.key, n.fetch) // the cache keeps the outcome
	_, err := n.client.cached(n.key, n.fetch)
	_, still := err.(*Need) //nolint:errorlint // cached doesn't wrap it
	return !still
}

func (c *Client) cached(key any, f fetch) (*Schema, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.found[key]; s != nil {
		return s, nil
	}
	if r := c.pending[key]; r != nil && !r.ended.IsZero() && !r.stale(c.now()) {
		return nil, r.err
	}
	return nil, &Need{c, key, f}
}
