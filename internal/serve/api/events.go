package api

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/edge/edge/state"
)

// eventStream writes a watch as server-sent events. Until the first chunk is
// sent, a failure can still be an ordinary error.
type eventStream struct {
	request
	form    form
	stale   bool
	control *http.ResponseController
	chunk   []byte
	broken  bool
	// burst counts the bytes sent since the watch last had nothing to say.
	burst int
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
		e.chunk = e.appendTime(append(e.chunk, `,"window_start":`...), row.Window)
	}
	if !row.Deleted() {
		e.chunk = e.store.values.Append(append(e.chunk, `,"value":`...), row)
	}
	return e.add("}\n\n")
}

func (e *eventStream) add(text string) error {
	e.chunk = append(e.chunk, text...)
	if len(e.chunk) < min(max(e.burst/64, watchChunk), burstChunk) {
		return nil
	}
	e.burst += len(e.chunk)
	return e.flush()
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
	err := e.flush()
	if e.burst = 0; cap(e.chunk) > 4*watchChunk {
		e.chunk = nil
	}
	return err
}

func (e *eventStream) flush() error {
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
	if cap(e.chunk) > 2*burstChunk {
		e.chunk = nil
	}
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
