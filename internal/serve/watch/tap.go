package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/kafka/browse"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/plan"
)

// ErrNoTopic means that a stream's topic can't be read for now.
var ErrNoTopic = errors.New("can't read the stream's topic")

func noTopic(cause error) error { return fmt.Errorf("%w: %s", ErrNoTopic, cause.Error()) }

// Output is a stream's topic, and the means to read it.
type Output struct {
	*plan.Output
	Topics  browse.Reader
	Formats *format.Env
}

// Record is one record of a stream.
type Record struct {
	Partition    int32
	Offset, Time int64
	Key          string
	HasKey       bool
	// Value is JSON. It is null if there is a Fault: the stream's format can't read what somebody else wrote there.
	Value, Fault string
}

// stretch is a partition's records since its last stretch, up to the offset next.
type stretch struct {
	partition int32
	records   []Record
	next      int64
	size      int
}

// read gives more each stretch. What that returns is as for [browse.Visitor].
func (o Output) read(ctx context.Context, topicID string, from map[int32]int64, more func(*stretch) int64) error {
	values, err := format.NewDecoder(o.Format, o.Formats, nil)
	if err != nil {
		return err
	}
	keys, err := format.NewKeyDecoder(o.KeyFormat, o.Formats)
	if err != nil {
		return err
	}
	s := &stretch{}
	return o.Topics.Read(ctx, o.Topic, topicID, from, browse.Visitor{
		Record: func(raw *fetch.Record) error {
			r := Record{Partition: raw.Partition, Offset: raw.Offset, Time: raw.Timestamp, Value: "null"}
			key, keyErr := keys.Decode(raw.Key)
			v, err := values.Decode(raw.Value, nil)
			if raw.Unread != "" {
				r.Fault = raw.Unread
			} else if err := errors.Join(keyErr, err); errors.Is(err, format.ErrUnavailable) {
				return err
			} else if err != nil {
				r.Fault = err.Error()
			} else {
				r.Value = string(v.AppendJSON(nil))
			}
			if keyErr == nil && !key.IsNull() {
				r.Key, r.HasKey = strings.Clone(key.Text()), true
			}
			s.records, s.size = append(s.records, r), s.size+2*rowOverhead+len(r.Key)+len(r.Value)
			return nil
		},
		Reached: func(p int32, next int64) int64 {
			done := s
			done.partition, done.next, done.size, s = p, next, done.size+commitOverhead, &stretch{}
			return more(done)
		},
	})
}

// tap is to an output topic what a feed is to the changelog: the one reader of
// its end, which keeps the latest records and never waits for a watcher.
type tap struct {
	output *plan.Output
	stop   context.CancelFunc
	users  int // guarded by the Hub's mutex
	// started is closed once extent is set, or err.
	started chan struct{}
	extent  browse.Extent

	mu      sync.RWMutex
	held    []*stretch
	dropped int     // how many came before them
	begins  []int64 // by partition, where they begin
	size    int
	changed chan struct{}
	err     error
}

// joinTap returns the running tap of an output, and starts one if need be. Pass it to leaveTap.
func (h *Hub) joinTap(o Output) *tap {
	h.mu.Lock()
	defer h.mu.Unlock()
	t := h.taps[o.Output]
	if t == nil || t.view(0, nil).err != nil {
		ctx, stop := context.WithCancel(context.Background())
		t = &tap{output: o.Output, stop: stop, started: make(chan struct{}), changed: make(chan struct{})}
		h.taps[o.Output] = t
		go t.run(ctx, o, h.limits.Memory/4)
	}
	t.users++
	return t
}

func (h *Hub) leaveTap(t *tap) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t.users--
	if t.users == 0 {
		t.stop()
		if h.taps[t.output] == t {
			delete(h.taps, t.output)
		}
	}
}

func (t *tap) run(ctx context.Context, o Output, limit int) {
	extent, err := o.Topics.Extent(ctx, o.Topic)
	t.mu.Lock()
	t.extent, t.begins, t.err = extent, slices.Clone(extent.End), err
	t.mu.Unlock()
	close(t.started)
	if err == nil {
		reached := map[int32]int64{}
		for p, end := range extent.End {
			reached[int32(p)] = end
		}
		err = o.read(ctx, extent.ID, maps.Clone(reached), func(s *stretch) int64 {
			if s.next > reached[s.partition] {
				reached[s.partition] = s.next
				t.add(s, limit)
			}
			return s.next
		})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.err = err
	close(t.changed)
}

func (t *tap) add(s *stretch, limit int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.size > limit { // Making room first lets in a stretch that is larger than the limit.
		oldest := t.held[0]
		t.begins[oldest.partition], t.held[0] = oldest.next, nil
		t.held, t.dropped, t.size = t.held[1:], t.dropped+1, t.size-oldest.size
	}
	t.held, t.size = append(t.held, s), t.size+s.size
	close(t.changed)
	t.changed = make(chan struct{})
}

// tapView is what a watcher should do next: fail with err, read for itself up to
// begins, send the stretch of that number, or else wait for a change.
type tapView struct {
	err     error
	begins  []int64
	stretch *stretch
	number  int
	changed <-chan struct{}
}

// view is for a watcher that has seen so many stretches, and stands at next.
func (t *tap) view(seen int, next []int64) tapView {
	t.mu.RLock()
	defer t.mu.RUnlock()
	v := tapView{err: t.err, number: max(seen, t.dropped), changed: t.changed}
	if t.err == nil && anyBefore(next, t.begins) {
		v.begins = slices.Clone(t.begins)
	} else if i := v.number - t.dropped; i < len(t.held) {
		v.stretch = t.held[i]
	}
	return v
}
