package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/serve/watch"
)

const (
	typeEvents = "text/event-stream"
	// watchStall is how long a watcher may leave one chunk unread.
	watchStall = 30 * time.Second
	// watchChunk is small, since each of a thousand watchers has one. It grows to
	// burstChunk during megabytes of rows, where system calls would be a fifth of the cost.
	watchChunk, burstChunk = 8 << 10, 64 << 10
	// farewell is how long it gets to take the last one.
	farewell = 500 * time.Millisecond
)

var (
	watchParams = slices.Concat(nameParams, waitParams, []string{"prefix", "after", "stale", "max_lag", "times", "route", tokenParam})
	errClosing  = problemf(http.StatusServiceUnavailable, "this instance is shutting down: connect to another")
)

// watchers admits watch requests, and ends them at a shutdown, which would wait for them for ever.
type watchers struct {
	hub   *watch.Hub // nil if the backend has no changelog
	limit int

	mu     sync.Mutex
	open   map[*watchCall]struct{}
	hooked map[*http.Server]bool // true once it is shutting down
	closed bool
}

type watchCall struct {
	server *http.Server
	end    context.CancelCauseFunc
}

func newWatchers(b Backend, limit, memory int) *watchers {
	w := &watchers{limit: limit, open: map[*watchCall]struct{}{}, hooked: map[*http.Server]bool{}}
	if live, ok := b.(interface{ Changelog() watch.Log }); ok {
		w.hub = watch.NewHub(live.Changelog(), watch.Limits{Memory: min(16<<20, memory/32)})
	}
	return w
}

// admit returns the context of a watch, and the function to call at its end.
func (w *watchers) admit(ctx context.Context) (context.Context, func(), error) {
	server, _ := ctx.Value(http.ServerContextKey).(*http.Server)
	w.mu.Lock()
	defer w.mu.Unlock()
	closing, hooked := w.hooked[server]
	switch {
	case w.hub == nil:
		return nil, nil, problemf(http.StatusNotImplemented, "this instance has no changelog to watch: ask one that runs the pipeline, or poll /rows")
	case w.closed || closing:
		return nil, nil, errClosing
	case len(w.open) >= w.limit:
		return nil, nil, problemf(http.StatusServiceUnavailable, "this instance has %d watchers, which is its limit: connect to another, or watch many keys in one request", w.limit)
	case server != nil && !hooked:
		w.hooked[server] = false
		server.RegisterOnShutdown(func() { w.close(server) })
	}
	ctx, end := context.WithCancelCause(ctx)
	call := &watchCall{server, end}
	w.open[call] = struct{}{}
	return ctx, func() {
		end(nil)
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.open, call)
	}, nil
}

// close ends the watches of one server, or with nil of all, and refuses new ones.
func (w *watchers) close(server *http.Server) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.hooked[server], w.closed = true, w.closed || server == nil
	for call := range w.open {
		if server == nil || call.server == server {
			call.end(errClosing)
		}
	}
}

// EndWatches tells all watchers, present and future, to connect elsewhere.
func (s *Server) EndWatches() { s.watchers.close(nil) }

func (s *Server) watch(r request) error {
	if _, err := r.watched(r.store.Node); err != nil {
		return err
	}
	return s.serveEvents(r, s.follow)
}

// watched returns the keys that a request to watch n picks, of those that its caller may read.
func (r request) watched(n *plan.Node) (query.Filter, error) {
	f, err := r.params.keys(n)
	if err == nil {
		err = r.checkKeys(n, f)
	}
	return r.visible(n, f), err
}

// serveEvents answers with the events that follow writes, and then says why they end.
func (s *Server) serveEvents(r request, follow func(context.Context, *eventStream) error) error {
	f, err := r.params.form("")
	if err != nil {
		return err
	}
	ctx, done, err := s.watchers.admit(r.Request().Context())
	if err != nil {
		return err
	}
	defer done()
	defer r.SetRequest(r.Request()) // Or else done makes every error look like a cancelled request.
	r.SetRequest(r.Request().WithContext(ctx))
	c, err := s.awaitIfAsked(r)
	if err != nil {
		return err
	}
	r.memory() // From here on, a write that stalls is noticed.
	out := &eventStream{request: r, form: f, stale: c.stale, control: http.NewResponseController(r.Response().Writer), stall: watchStall}
	out.allowed = func() error {
		_, err := s.authorize(r.Context, rightRead)
		return err
	}
	if r.Request().Method == http.MethodHead {
		out.begin()
		return nil
	}
	defer out.hurryAfter(ctx)()

	err = follow(ctx, out)
	switch {
	case out.broken:
		return err
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, watch.ErrNoLog), errors.Is(err, watch.ErrNoTopic), errors.Is(err, watch.ErrTooSlow):
		err = problemf(http.StatusServiceUnavailable, "%v", err)
	}
	if !r.Response().Committed {
		return err
	}
	out.chunk = value.AppendString(append(out.chunk, "event: end\ndata: {\"detail\":"...), s.problemOf(err, r).Detail)
	out.chunk = append(out.chunk, "}\n\n"...)
	return out.send()
}

// follow watches a store from one plan to the next, and starts anew under each.
func (s *Server) follow(ctx context.Context, out *eventStream) error {
	r := &out.request
	for after := cmp.Or(r.Request().Header.Get("Last-Event-ID"), r.params.Get("after")); ; after = "" {
		r.store = r.store.in(out.form)
		keys, err := r.watched(r.store.Node)
		if err != nil {
			return err
		}
		if r.store.Filling && !out.stale {
			return s.refuseFilling(*r, &query.FillingError{Store: r.store.Node})
		} else if !r.Response().Committed {
			markPartial(*r, r.store.Node)
		}
		current, stop := r.cluster.WhileCurrent(ctx)
		err = s.watchers.hub.Watch(current, watch.Request{Cluster: r.cluster, Store: r.store.Node, Filter: keys, Memory: r.memory(), After: after}, out)
		if errors.Is(err, query.ErrReplaced) { // The changelog may tell before the group does.
			select {
			case <-current.Done():
			case <-time.After(s.options.Patience):
			}
		}
		replaced := current.Err() != nil && ctx.Err() == nil
		stop()
		if !replaced || out.broken {
			return err
		}
		r.edition = s.edition()
		if r.store, err = r.findStore(r.store.Name); err != nil {
			return err
		}
	}
}
