// Package forward takes an HTTP request to the instance that owns its partition.
package forward

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/edge/edge/internal/serve/handover"
	"github.com/edge/edge/routing"
)

// Mode says how a request reaches a partition's owner from another instance.
type Mode string

// The modes, as the parameter `route` spells them.
const (
	// Redirect answers 307, so the client talks to the owner itself.
	Redirect Mode = "redirect"
	// Proxy fetches the owner's answer, for clients that see only a load balancer.
	Proxy Mode = "proxy"
)

// ErrNotServed means that an instance can't answer for a partition just now,
// though it or another soon may.
var ErrNotServed = errors.New("the partition is not served")

const (
	// forwardedHeader marks a proxied request, which is never passed on.
	forwardedHeader = "Edge-Forwarded"
	// proxyTimeout ends a call to an owner that hangs but keeps its partition.
	proxyTimeout = 30 * time.Second
)

// View is what one instance knows of the cluster.
type View interface {
	// URL is the instance's own advertised URL.
	URL() string
	// Table is the newest routing table that it has.
	Table() routing.Table
	// Changed is closed at the next change of the table or of a partition's state.
	Changed() <-chan struct{}
}

// Forwarder takes a GET request to the owner of its partition.
//
// Tables that disagree cause no loop: a redirect adds route=proxy, so there is
// no second one, and a proxied request is answered or refused with 421, but
// never passed on. The instance that proxies does all the waiting.
type Forwarder struct {
	View View
	// Client calls the other instances; nil is [http.DefaultClient].
	Client *http.Client
	// Mode applies to requests without a `route` parameter; the default is [Redirect].
	Mode Mode
	// Patience is how long a request waits out a handover; the default is 5 s.
	Patience time.Duration
}

// Destination says where a request belongs.
type Destination struct {
	Partition int32
	// Target returns the escaped path and query to ask for, relative to the
	// owner's URL and without a `route` parameter.
	Target func() string
}

// Serve answers r by calling local or, if that returns [ErrNotServed], by way of
// the owner. It has written nothing if it returns an error, which wraps
// ErrNotServed if nobody served the partition in time.
func (f *Forwarder) Serve(w http.ResponseWriter, r *http.Request, to Destination, local func() error) error {
	patience := cmp.Or(f.Patience, handover.Patience)
	return handover.Retry(r.Context(), f.View.Changed, patience, func() (bool, error) {
		err := local()
		if !errors.Is(err, ErrNotServed) {
			return false, err
		}
		if r.Header.Get(forwardedHeader) != "" {
			http.Error(w, err.Error(), http.StatusMisdirectedRequest)
			return false, nil
		}
		if f.Redirect(w, r, to) {
			return false, nil
		}
		if owner := f.otherOwner(to.Partition); owner != "" {
			err = f.proxy(w, r, owner, to)
		}
		return err != nil, err
	})
}

// Redirect answers 307 if the partition is another instance's and r may be
// redirected, and reports whether it did.
func (f *Forwarder) Redirect(w http.ResponseWriter, r *http.Request, to Destination) bool {
	owner := f.otherOwner(to.Partition)
	if owner == "" || staysHere(r) || r.Header.Get(forwardedHeader) != "" {
		return false
	}
	if cmp.Or(Mode(r.URL.Query().Get("route")), f.Mode) == Proxy {
		return false
	}
	target, separator := to.Target(), "?"
	if strings.Contains(target, "?") {
		separator = "&"
	}
	w.Header().Set("Location", strings.TrimSuffix(owner, "/")+target+separator+"route="+string(Proxy))
	w.WriteHeader(http.StatusTemporaryRedirect)
	return true
}

// staysHere reports whether a redirect would break r: clients drop credentials
// on the way or hand them to any host, and a page may not call another origin.
func staysHere(r *http.Request) bool {
	return r.Header.Get("Authorization") != "" || r.Header.Get("X-Api-Key") != "" ||
		r.TLS != nil && len(r.TLS.PeerCertificates) > 0 || r.Header.Get("Sec-Fetch-Site") == "same-origin"
}

// otherOwner returns the partition's owner, unless that is this instance.
func (f *Forwarder) otherOwner(partition int32) string {
	owners := f.View.Table().Owners
	if int(partition) >= len(owners) || owners[partition] == f.View.URL() {
		return ""
	}
	return owners[partition]
}

// proxy relays the owner's answer. It reads all of it first, so that an owner
// that dies in mid-answer leaves the request free to try its successor.
func (f *Forwarder) proxy(w http.ResponseWriter, r *http.Request, owner string, to Destination) error {
	ctx, cancel := context.WithTimeout(r.Context(), proxyTimeout)
	defer cancel()
	ctx, stop := handover.While(ctx, f.View.Changed, func() bool { return f.otherOwner(to.Partition) == owner })
	defer stop()

	got, err := f.fetch(ctx, strings.TrimSuffix(owner, "/")+to.Target(), r.Header)
	if err != nil {
		return fmt.Errorf("%w: its owner %s does not answer (%v)", ErrNotServed, owner, err) //nolint:errorlint // The call's deadline is not the request's.
	}
	switch got.status {
	case http.StatusMisdirectedRequest, http.StatusBadGateway:
		return fmt.Errorf("%w: its owner %s says: %.300s", ErrNotServed, owner, strings.TrimSpace(string(got.body)))
	}
	for _, name := range [...]string{"Content-Type", "Content-Length", "Retry-After", "WWW-Authenticate"} {
		if v := got.header.Get(name); v != "" {
			w.Header().Set(name, v)
		}
	}
	w.WriteHeader(got.status)
	_, _ = w.Write(got.body) // A client that has gone needs no second answer.
	return nil
}

// answer is a response that has been read to its end.
type answer struct {
	status int
	header http.Header
	body   []byte
}

func (f *Forwarder) fetch(ctx context.Context, url string, from http.Header) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer{}, err
	}
	for _, name := range [...]string{"Accept", "Authorization", "X-Api-Key"} {
		if v := from.Get(name); v != "" {
			req.Header.Set(name, v)
		}
	}
	req.Header.Set(forwardedHeader, "1")
	resp, err := cmp.Or(f.Client, http.DefaultClient).Do(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, body}, err
}
