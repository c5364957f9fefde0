package forward_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/serve/forward"
	"github.com/edge/edge/routing"
)

// fixedView believes that owner has the only partition.
type fixedView struct{ self, owner string }

func (v fixedView) URL() string              { return v.self }
func (v fixedView) Table() routing.Table     { return routing.Table{Owners: []string{v.owner}} }
func (v fixedView) Changed() <-chan struct{} { return nil }

// forwardTo starts an instance that serves nothing itself.
func forwardTo(t *testing.T, owner func() string, patience time.Duration) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f := forward.Forwarder{View: fixedView{"http://" + r.Host, owner()}, Patience: patience}
		to := forward.Destination{Target: func() string { return r.URL.EscapedPath() }}
		if err := f.Serve(w, r, to, func() error { return forward.ErrNotServed }); errors.Is(err, forward.ErrNotServed) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(server.Close)
	return server
}

func TestProxyKeepsCredentialsAndRetriesHalfAnAnswer(t *testing.T) {
	var calls atomic.Int32
	owner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Content-Length", "1000")
		}
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("Authorization"))
	}))
	defer owner.Close()
	front := forwardTo(t, func() string { return owner.URL }, time.Minute)

	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/a%2Fb", nil)
	r.Header.Set("Authorization", "Bearer secret")
	front.Config.Handler.ServeHTTP(w, r)
	if got := w.Body.String(); w.Code != http.StatusOK || got != "/a%2Fb Bearer secret" || calls.Load() != 2 {
		t.Errorf("got %d %q after %d calls", w.Code, got, calls.Load())
	}
}

func TestInstancesThatNameEachOtherRedirectOnce(t *testing.T) {
	var first atomic.Value
	second := forwardTo(t, func() string { return first.Load().(string) }, 30*time.Millisecond)
	first.Store(forwardTo(t, func() string { return second.URL }, 30*time.Millisecond).URL)

	redirects := 0
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error {
		redirects++
		if redirects > 1 {
			return io.ErrNoProgress
		}
		return nil
	}}
	resp, err := client.Get(second.URL + "/key")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusServiceUnavailable || redirects != 1 {
		t.Errorf("got %s after %d redirects", resp.Status, redirects)
	}
}
