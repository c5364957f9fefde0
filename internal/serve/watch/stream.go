package watch

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"time"

	"github.com/edge/edge/internal/kafka/browse"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/serve/budget"
	"github.com/edge/edge/internal/serve/query"
)

// ErrPosition means that a stream's watch was to resume from a text that no such watch gave.
var ErrPosition = errors.New("that is no position in this stream: pass an event's id unchanged")

// StreamSink takes the events of a stream's watch, as a [Sink] does a store's.
// Here Reset says that records were missed, and Ready that the watch has caught up.
type StreamSink interface {
	Reset() error
	Record(r Record, position string) error
	Ready(position string) error
	Position(string) error
	Heartbeat() error
	Flush() error
}

// StreamRequest says which records of an output topic to watch.
type StreamRequest struct {
	Output
	// Keys, unless nil, picks the records. One without a key is then left out.
	Keys *query.Filter
	// After is a position to resume from. Without one, the watch begins at the
	// topic's end or, with Earliest, at its start.
	After    string
	Earliest bool
	Memory   *budget.Share
}

type streamWatcher struct {
	StreamRequest
	hub  *Hub
	tap  *tap
	sink StreamSink
	beat *time.Ticker

	next  []int64 // by partition, the first offset that has not been sent
	seen  int     // how many of the tap's stretches have been gone through
	told  string  // the last position sent
	ready bool
}

// WatchStream sends each record once, and each partition's in order, until
// something fails or ctx ends, and says which.
func (h *Hub) WatchStream(ctx context.Context, r StreamRequest, sink StreamSink) error {
	t := h.joinTap(r.Output)
	defer h.leaveTap(t)
	select {
	case <-t.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	// Asked after the tap has begun, so that none of it lies beyond the watch's start.
	extent, err := r.Topics.Extent(ctx, r.Topic)
	if err == nil {
		err = t.view(0, nil).err
	}
	if err == nil && (extent.ID != t.extent.ID || len(extent.End) != len(t.extent.End)) {
		t.stop()
		err = browse.ErrMoved
	}
	if err != nil {
		return noTopic(err)
	}
	w := &streamWatcher{StreamRequest: r, hub: h, tap: t, sink: sink, beat: time.NewTicker(h.limits.Heartbeat)}
	defer w.beat.Stop()
	if err := w.begin(extent); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := w.step(ctx, extent.End); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (w *streamWatcher) begin(extent browse.Extent) error {
	w.next = slices.Clone(extent.End)
	if w.After == "" {
		if w.Earliest {
			copy(w.next, extent.Start)
		}
		return nil
	}
	topicID, next, err := w.parse(w.After)
	if err != nil {
		return err
	}
	replaced := topicID != crc32.ChecksumIEEE([]byte(extent.ID)) || len(next) > len(w.next)
	missed := replaced
	clear(w.next) // for partitions that have been added
	copy(w.next, next)
	for p := range w.next {
		if replaced || w.next[p] < extent.Start[p] || w.next[p] > extent.End[p] {
			w.next[p], missed = extent.Start[p], true
		}
	}
	if missed {
		return w.sink.Reset()
	}
	w.told = w.After
	return nil
}

// step sends one stretch, or what one turn at the topic brings, or else waits.
func (w *streamWatcher) step(ctx context.Context, goal []int64) error {
	if !w.ready && !anyBefore(w.next, goal) {
		w.ready, w.told = true, w.position()
		return w.sink.Ready(w.told)
	}
	view := w.tap.view(w.seen, w.next)
	switch {
	case view.err != nil:
		return noTopic(view.err)
	case view.begins != nil:
		return w.catchUp(ctx, view.begins)
	case view.stretch != nil:
		w.seen = view.number + 1
		if err := w.send(view.stretch); err != nil {
			return err
		}
		select {
		case <-w.beat.C:
			return w.heartbeat()
		default:
			return nil
		}
	}
	if err := w.sink.Flush(); err != nil {
		return err
	}
	select {
	case <-w.beat.C:
		return w.heartbeat()
	case <-view.changed:
	case <-ctx.Done():
	}
	return nil
}

func anyBefore(next, goal []int64) bool {
	for p := range next {
		if next[p] < goal[p] {
			return true
		}
	}
	return false
}

func (w *streamWatcher) send(s *stretch) error {
	w.Memory.Adjust(s.size)
	defer w.Memory.Adjust(-s.size)
	next := &w.next[s.partition]
	for _, r := range s.records {
		if r.Offset < *next || w.Keys != nil && (!r.HasKey || !w.Keys.Admits(r.Key)) {
			continue
		}
		*next = r.Offset + 1
		w.told = w.position()
		if err := w.sink.Record(r, w.told); err != nil {
			return err
		}
	}
	*next = max(*next, s.next)
	return nil
}

// catchUp takes one turn at reading the topic, towards where the tap begins. It
// sends only afterwards, so that a slow client doesn't keep others from their turn.
func (w *streamWatcher) catchUp(ctx context.Context, goal []int64) error {
	allowed := w.Memory.Portion(turnBytes)
	if err := w.Memory.Take(ctx, allowed); err != nil {
		return err
	}
	defer w.Memory.Adjust(-allowed)
	select {
	case w.hub.turns <- struct{}{}:
	case <-w.beat.C:
		return w.heartbeat()
	case <-ctx.Done():
		return ctx.Err()
	}
	from := map[int32]int64{}
	for p, next := range w.next {
		if next < goal[p] {
			from[int32(p)] = next
		}
	}
	var read []*stretch
	size, start := 0, time.Now()
	err := w.read(ctx, w.tap.extent.ID, from, func(s *stretch) int64 {
		read, size = append(read, s), size+s.size
		switch {
		case size >= allowed || time.Since(start) > turnTime:
			return browse.AllDone
		case s.next >= goal[s.partition]:
			return browse.Done
		}
		return s.next
	})
	<-w.hub.turns
	if err != nil {
		return noTopic(err) // If the topic has moved, the next connection says what was missed.
	}
	for _, s := range read {
		if err := w.send(s); err != nil {
			return err
		}
	}
	return w.sink.Flush()
}

// heartbeat also keeps the position of a quiet key's watcher ahead of retention.
func (w *streamWatcher) heartbeat() (err error) {
	if position := w.position(); position != w.told {
		w.told, err = position, w.sink.Position(position)
	} else {
		err = w.sink.Heartbeat()
	}
	if err != nil {
		return err
	}
	return w.sink.Flush()
}

// position is URL-safe Base64 of a version, a hash of the topic's id, each
// partition's offset, and a checksum that includes the topic's name.
func (w *streamWatcher) position() string {
	b := binary.BigEndian.AppendUint32([]byte{positionVersion}, crc32.ChecksumIEEE([]byte(w.tap.extent.ID)))
	for _, next := range w.next {
		b = wire.AppendInt(b, next)
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, w.sum(b)))
}

func (w *streamWatcher) sum(b []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(w.Topic)), crc32.IEEETable, b)
}

func (w *streamWatcher) parse(position string) (topicID uint32, next []int64, err error) {
	const head = 1 + crc32.Size
	b, err := base64.RawURLEncoding.DecodeString(position)
	end := len(b) - crc32.Size
	if err != nil || end < head || b[0] != positionVersion || binary.BigEndian.Uint32(b[end:]) != w.sum(b[:end]) {
		return 0, nil, ErrPosition
	}
	in := wire.NewReader(string(b[head:end]))
	for in.More() && in.Err() == nil {
		next = append(next, in.Int())
	}
	if in.Err() != nil {
		return 0, nil, ErrPosition
	}
	return binary.BigEndian.Uint32(b[1:]), next, nil
}
