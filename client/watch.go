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
	// Parts picks the keys that begin with these parts.
	Parts []string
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
		r := s.request(ctx, "/watch", Filter{Keys: w.Keys, Prefix: w.Prefix, Parts: w.Parts})
		var rows rowDecoder[V]
		err := s.client.follow(ctx, r, w.After, func(kind Kind, data []byte, position string) (err error) {
			event := Event[V]{Kind: kind, Position: position}
			switch {
			case kind == Put, kind == Delete:
				event.Row, err = rows.decode(s.name, kind, data)
			case kind != Reset && kind != Ready && (kind != Progress || !w.Progress):
				return nil
			}
			if err == nil && !yield(event, nil) {
				return errStopped
			}
			return err
		})
		if err != nil {
			yield(Event[V]{}, err)
		}
	}
}

var errStopped = errors.New("the loop over the watch has ended")

// follow gives dispatch the server-sent events of r, over one connection after
// another. It returns nil if dispatch ends that with errStopped.
func (c *cluster) follow(ctx context.Context, r request, after string, dispatch func(kind Kind, data []byte, position string) error) error {
	r.stream = true
	stream := eventReader{position: after, dispatch: dispatch}
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		r.header = http.Header{"Accept": {"text/event-stream"}, "Last-Event-Id": {stream.position}}
		start := time.Now()
		err := c.do(ctx, r, func(resp *http.Response) error {
			if err := expect(resp, "text/event-stream"); err != nil {
				return err
			}
			return stream.read(resp)
		})
		if errors.Is(err, errStopped) {
			return nil
		}
		if stream.position != "" {
			r.dropWaits()
		}
		if time.Since(start) > silence {
			pause = firstPause
		}
		if err == nil {
			err = sleep(ctx, pause)
		}
		if err != nil {
			return err
		}
	}
}

// eventReader carries a watch from one connection to the next.
type eventReader struct {
	position string
	dispatch func(kind Kind, data []byte, position string) error
}

// read returns nil when the stream is over, however that came. An event that is
// cut short counts for nothing, and nor does its id.
func (e *eventReader) read(resp *http.Response) error {
	lines := bufio.NewReaderSize(resp.Body, 64<<10)
	var kind Kind
	var data []byte
	for id := e.position; ; {
		line, err := lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			start := bytes.Clone(line)
			line, err = lines.ReadBytes('\n')
			line = append(start, line...)
		}
		if err != nil {
			return nil //nolint:nilerr // Connecting again tells whether it matters.
		}
		line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
		if len(line) == 0 {
			if kind == "" && id != e.position {
				kind = Progress
			}
			e.position = id
			if err := e.dispatch(kind, data, id); err != nil {
				return err
			}
			kind, data = "", data[:0]
		}
		name, text, _ := bytes.Cut(line, []byte(":"))
		switch text = bytes.TrimPrefix(text, []byte(" ")); string(name) {
		case "event":
			if kind = Put; string(text) != string(Put) { // Nearly all are, and a constant isn't allocated.
				kind = Kind(text)
			}
		case "data":
			data = append(data[:0], text...)
		case "id":
			id = string(text)
		}
	}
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
