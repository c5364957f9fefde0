package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	firstPause = 25 * time.Millisecond
	lastPause  = time.Second
	// ownerTimeout is when an owner counts as frozen. It is longer than an
	// instance waits for a partition.
	ownerTimeout = 8 * time.Second
)

// request is one call, which any instance can answer.
type request struct {
	method string // GET by default
	path   string
	params url.Values
	header http.Header
	body   []byte // makes it a POST
	// key, if set, is a key of store whose owner is asked first.
	store string
	key   *string
	// once marks a write, which is repeated only if it can't have arrived.
	once bool
	// stream marks an answer that goes on for as long as its instance is well.
	stream bool
	// background marks a request that the program has not asked for.
	background bool
}

// waits reports whether the instance first waits for the pipeline, however long that takes.
func (r request) waits() bool { return r.params.Has("fresh") || r.params.Has("after_offset") }

// dropWaits is for the later requests of one read, which the first one's wait covers.
func (r request) dropWaits() {
	for _, name := range [...]string{"fresh", "after_offset", "max_lag"} {
		r.params.Del(name)
	}
}

var errSilent = fmt.Errorf("no answer in %v", silence)

// passing marks an error that another instance, or a later try, may not give.
type passing struct{ error }

func (e passing) Unwrap() error { return e.error }

// do passes a successful answer to read. It repeats the request, and read, for
// as long as either fails in a passing way.
func (c *cluster) do(ctx context.Context, r request, read func(*http.Response) error) error {
	var failing time.Time
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		err := c.round(ctx, r, read)
		if _, again := errors.AsType[passing](err); !again {
			return err
		}
		if failing.IsZero() {
			failing = time.Now()
		}
		// If nothing has ever answered, the URL is more likely wrong than the cluster busy.
		if time.Since(failing) >= c.patience || !c.answered.Load() {
			return err
		}
		if sleep(ctx, pause) != nil {
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		}
	}
}

// round tries the key's owner, and then every instance.
func (c *cluster) round(ctx context.Context, r request, read func(*http.Response) error) (err error) {
	if owner := c.ownerFor(r); owner != "" {
		limited, cancel := ctx, func() {}
		if !r.waits() {
			limited, cancel = context.WithTimeout(ctx, ownerTimeout)
		}
		err := c.attempt(limited, owner, r, read)
		_, again := errors.AsType[passing](err)
		frozen := err != nil && limited.Err() != nil && ctx.Err() == nil
		cancel()
		if !again && !frozen {
			return err
		}
		if ctx.Err() == nil {
			c.distrust(owner)
		}
	}
	if r.key != nil {
		r.params = cloneWith(r.params, "route", "proxy")
	}
	for _, instance := range c.instances() {
		failure := c.attempt(ctx, instance, r, read)
		if _, again := errors.AsType[passing](failure); !again {
			return failure
		}
		c.avoid(instance)
		if err == nil || !errors.Is(failure, ErrUnreachable) { // An instance's own words say most.
			err = failure
		}
	}
	return err
}

func (c *cluster) attempt(ctx context.Context, instance string, r request, read func(*http.Response) error) error {
	method, target := cmp.Or(r.method, http.MethodGet), instance+r.path
	if r.body != nil {
		method = http.MethodPost
	}
	if len(r.params) > 0 {
		target += "?" + r.params.Encode()
	}
	call, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	// A frozen instance takes connections and never answers. Only a request
	// whose answer is known to be quick can tell it from one that is at work.
	timer := time.AfterFunc(silence, func() { hangUp(errSilent) })
	defer timer.Stop()
	if r.waits() || !r.stream && r.key == nil {
		timer.Stop()
	}
	req, err := http.NewRequestWithContext(call, method, target, bytes.NewReader(r.body))
	if err != nil {
		return err
	}
	for name, values := range r.header {
		req.Header[name] = values
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return failedToSend(ctx, instance, r, err)
	}
	defer resp.Body.Close()
	c.answered.Store(true)
	if lag, err := strconv.ParseInt(resp.Header.Get("Edge-Lag"), 10, 64); err == nil && c.onLag != nil && !r.background {
		c.onLag(lag)
	}
	if resp.StatusCode == http.StatusOK && r.stream {
		resp.Body = watchdog{resp.Body, timer}
		if err = read(resp); err == nil {
			c.avoid(instance)
		}
		return err
	} else if resp.StatusCode == http.StatusOK {
		return read(resp)
	}
	switch err := refusal(instance, resp); {
	case r.once, err.Code == "backfilling": // which may take hours
		return err
	case err.Status == http.StatusServiceUnavailable, err.Status == http.StatusBadGateway,
		err.Status == http.StatusTemporaryRedirect && r.key != nil && !r.params.Has("route"):
		return passing{err}
	default:
		return err
	}
}

func failedToSend(ctx context.Context, instance string, r request, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); r.once && (!ok || op.Op != "dial") {
		return fmt.Errorf("no answer from %s, so either all of the records were written or none: %w", instance, err)
	}
	return passing{fmt.Errorf("%w at %s: %w", ErrUnreachable, instance, err)}
}

func refusal(instance string, resp *http.Response) *Error {
	e := &Error{}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10)) // The status says enough without it.
	if mediaType(resp) != "application/problem+json" || json.Unmarshal(body, e) != nil || e.Detail == "" {
		e = &Error{Detail: fmt.Sprintf("%s answers %s, and not as edge does: check the URL", instance, resp.Status)}
		if mediaType(resp) == "text/plain" || mediaType(resp) == "" && len(body) > 0 {
			e.Detail += fmt.Sprintf(" (it says %.200q)", bytes.TrimSpace(body))
		}
	}
	e.Status = resp.StatusCode
	return e
}

func mediaType(resp *http.Response) string {
	name, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type")) // A wrong one is empty.
	return name
}

func expect(resp *http.Response, want string) error {
	if got := mediaType(resp); got != want {
		return fmt.Errorf("%s answers with %q and not %s, so it isn't edge: check the URL", resp.Request.URL.Host, got, want)
	}
	return nil
}

// ask is do for an answer that is decoded into v.
func (c *cluster) ask(ctx context.Context, r request, v any) error {
	return c.do(ctx, r, func(resp *http.Response) error { return readJSON(resp, v) })
}

func readJSON(resp *http.Response, v any) error {
	if err := expect(resp, "application/json"); err != nil {
		return err
	}
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return passing{fmt.Errorf("the answer of %s broke off: %w", resp.Request.URL.Host, err)}
	}
	return decode(body, v)
}

// decode is json.Unmarshal with exact numbers.
func decode(data []byte, v any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(v)
}

func cloneWith(params url.Values, name, value string) url.Values {
	clone := url.Values{name: {value}}
	for other, values := range params {
		if other != name {
			clone[other] = values
		}
	}
	return clone
}

// sleep varies its length, so that the clients of a dead instance don't return all at once.
func sleep(ctx context.Context, about time.Duration) error {
	select {
	case <-time.After(about/2 + rand.N(about)):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
