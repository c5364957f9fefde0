package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/serve/watch"
	"github.com/edge/edge/state"
)

const (
	typeEvents = "text/event-stream"
	// watchStall is how long a watcher may leave one chunk unread.
	watchStall = 30 * time.Second
	// farewell is how long it gets to take the last one.
	farewell = 500 * time.Millisecond
)

var (
	watchParams = []string{"key", "part", "prefix", "after", "fresh", "timeout", "route"}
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

func newWatchers(b Backend, limit int) *watchers {
	w := &watchers{limit: limit, open: map[*watchCall]struct{}{}, hooked: map[*http.Server]bool{}}
	if live, ok := b.(interface{ Changelog() watch.Log }); ok {
		w.hub = watch.NewHub(live.Changelog(), watch.Limits{})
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
	if _, err := r.params.keys(r.store); err != nil {
		return err
	}
	ctx, done, err := s.watchers.admit(r.Request().Context())
	if err != nil {
		return err
	}
	defer done()
	defer r.SetRequest(r.Request()) // Or else done makes every error look like a cancelled request.
	r.SetRequest(r.Request().WithContext(ctx))
	if _, err := s.awaitIfAsked(r); err != nil {
		return err
	}
	out := &eventStream{request: r, control: http.NewResponseController(r.Response().Writer), stall: watchStall}
	out.allowed = func() error {
		_, err := s.authorize(r.Context, rightRead)
		return err
	}
	if r.Request().Method == http.MethodHead {
		out.begin()
		return nil
	}
	defer out.hurryAfter(ctx)()

	err = s.follow(ctx, out)
	switch {
	case out.broken:
		return err
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.Is(err, watch.ErrNoLog), errors.Is(err, watch.ErrTooSlow):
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
		keys, err := r.params.keys(r.store)
		if err != nil {
			return err
		}
		current, stop := r.cluster.WhileCurrent(ctx)
		err = s.watchers.hub.Watch(current, watch.Request{Cluster: r.cluster, Store: r.store.Node, Keys: keys, Prefix: r.params.Get("prefix"), After: after}, out)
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

// eventStream writes a watch as server-sent events. Until the first chunk is
// sent, a failure can still be an ordinary error.
type eventStream struct {
	request
	control *http.ResponseController
	chunk   []byte
	broken  bool
	// allowed is asked before each chunk, so that a watch doesn't outlive its token.
	allowed func() error

	mu    sync.Mutex // guards stall, and the deadline that it sets
	stall time.Duration
}

func (e *eventStream) Reset() error     { return e.add("event: reset\nid:\ndata: {}\n\n") }
func (e *eventStream) Heartbeat() error { return e.add(":\n\n") }

func (e *eventStream) Ready(position string) error {
	return e.add("event: ready\nid: " + position + "\ndata: {}\n\n")
}

func (e *eventStream) Position(position string) error { return e.add("id: " + position + "\n\n") }

func (e *eventStream) Row(row state.Row) error {
	head := "event: row\ndata: "
	if row.Deleted() {
		head = "event: delete\ndata: "
	}
	e.chunk = appendKeyFields(append(e.chunk, head...), row.Key)
	if e.store.windowed {
		e.chunk = append(eventtime.Append(append(e.chunk, `,"window_start":"`...), row.Window), '"')
	}
	if !row.Deleted() {
		e.chunk = e.store.values.Append(append(e.chunk, `,"value":`...), row)
	}
	return e.add("}\n\n")
}

func (e *eventStream) add(text string) error {
	e.chunk = append(e.chunk, text...)
	if len(e.chunk) < streamChunk {
		return nil
	}
	return e.Flush()
}

func (e *eventStream) begin() {
	header := e.Response().Header()
	header.Set("Content-Type", typeEvents)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Accel-Buffering", "no") // Else nginx holds events back.
	e.Response().WriteHeader(http.StatusOK)
}

func (e *eventStream) Flush() error {
	if len(e.chunk) == 0 {
		return nil
	}
	if err := e.allowed(); err != nil {
		e.chunk = e.chunk[:0]
		return err
	}
	return e.send()
}

func (e *eventStream) send() error {
	if !e.Response().Committed {
		e.begin()
	}
	e.mu.Lock()
	_ = e.control.SetWriteDeadline(time.Now().Add(e.stall)) // A wrapped writer may have none.
	e.mu.Unlock()
	_, err := e.Response().Write(e.chunk)
	if err == nil {
		err = e.control.Flush()
	}
	e.chunk, e.broken = e.chunk[:0], err != nil
	return err
}

// hurryAfter cuts a blocked write short once ctx ends. The function that it
// returns must be called before the handler returns.
func (e *eventStream) hurryAfter(ctx context.Context) func() {
	hurried := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(hurried)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.stall = farewell
		_ = e.control.SetWriteDeadline(time.Now().Add(farewell))
	})
	return func() {
		if !stop() {
			<-hurried
		}
	}
}
