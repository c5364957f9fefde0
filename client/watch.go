package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"time"
)

// silence is how long a watch may bring nothing, not even one of the heartbeats
// that are due every 10 s, before its connection counts as dead.
const silence = 25 * time.Second

// Watch says what to watch. The zero value is the whole store.
type Watch struct {
	Keys   []string
	Prefix string
	// After is the [Event.Position] of an earlier watch of the same rows, to resume from.
	After string
	// Progress asks for events of that kind too.
	Progress bool
}

// Kind says what an [Event] is.
type Kind string

// The kinds of events. Applied in order, they keep a copy of the watched rows.
const (
	// Reset says to forget all rows, as the current ones follow. It comes first,
	// and again whenever a watch can't be resumed.
	Reset Kind = "reset"
	// Put brings a row that is new or changed, or the same once more.
	Put Kind = "row"
	// Delete names a row that is gone, by its Key and Start.
	Delete Kind = "delete"
	// Ready says that the copy is whole. It comes after the rows that follow a
	// Reset, and after catching up on a new connection.
	Ready Kind = "ready"
	// Progress brings only a newer Position: after each commit's changes, and now and
	// then while there are none. A watch that resumes from it repeats nothing.
	Progress Kind = "progress"
)

// Event is one step of a watch.
type Event[V any] struct {
	Kind Kind
	Row[V]
	// Position is where to resume once this event is applied. It is empty until Ready.
	Position string
}

// Watch yields the current rows and then every committed change, with no gap,
// and never a row's older value after a newer one. It reconnects by itself, and
// ends with an error: that of ctx, a refusal, or an outage beyond [Config.Patience].
func (s Store[V]) Watch(ctx context.Context, w Watch) iter.Seq2[Event[V], error] {
	return func(yield func(Event[V], error) bool) {
		r := s.request(ctx, "/watch", Filter{Keys: w.Keys, Prefix: w.Prefix})
		r.params.Del("stale")
		r.stream = true
		stream := eventReader[V]{store: s.name, position: w.After, progress: w.Progress, yield: yield}
		for pause := firstPause; ; pause = min(2*pause, lastPause) {
			r.header = http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {stream.position}}
			start := time.Now()
			err := s.client.do(ctx, r, func(resp *http.Response) error {
				if err := expect(resp, "text/event-stream"); err != nil {
					return err
				}
				return stream.read(resp)
			})
			if errors.Is(err, errStopped) {
				return
			}
			if stream.position != "" {
				r.params.Del("fresh")
			}
			if time.Since(start) > silence {
				pause = firstPause
			}
			if err == nil {
				err = sleep(ctx, pause)
			}
			if err != nil {
				yield(Event[V]{}, err)
				return
			}
		}
	}
}

var errStopped = errors.New("the loop over the watch has ended")

// eventReader carries a watch from one connection to the next.
type eventReader[V any] struct {
	store    string
	position string
	progress bool
	rows     rowDecoder[V]
	yield    func(Event[V], error) bool
}

// read returns nil when the stream is over, however that came. An event that is
// cut short counts for nothing, and nor does its id.
func (e *eventReader[V]) read(resp *http.Response) error {
	lines := bufio.NewReaderSize(resp.Body, 64<<10)
	var kind Kind
	var data []byte
	for id := e.position; ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return nil //nolint:nilerr // Connecting again tells whether it matters.
		}
		line = bytes.TrimRight(line, "\r\n")
		if len(line) == 0 {
			if kind == "" && id != e.position && e.progress {
				kind = Progress
			}
			e.position = id
			if err := e.dispatch(kind, data); err != nil {
				return err
			}
			kind, data = "", nil
		}
		name, text, _ := bytes.Cut(line, []byte(":"))
		switch text = bytes.TrimPrefix(text, []byte(" ")); string(name) {
		case "event":
			kind = Kind(text)
		case "data":
			data = text
		case "id":
			id = string(text)
		}
	}
}

func (e *eventReader[V]) dispatch(kind Kind, data []byte) error {
	event := Event[V]{Kind: kind, Position: e.position}
	switch kind {
	case Reset, Ready, Progress:
	case Put, Delete:
		var err error
		if event.Row, err = e.rows.decode(e.store, kind, data); err != nil {
			return err
		}
	default:
		return nil
	}
	if !e.yield(event, nil) {
		return errStopped
	}
	return nil
}

// watchdog is a body that gives up on a read that brings nothing. The time that
// the program spends between reads doesn't count.
type watchdog struct {
	io.ReadCloser
	timer *time.Timer
}

func (w watchdog) Read(b []byte) (int, error) {
	w.timer.Reset(silence)
	defer w.timer.Stop()
	return w.ReadCloser.Read(b)
}
