package engine

import (
	"math"
	"strings"

	"github.com/edge/edge/internal/codec/wire"
)

// The times before and after all others.
const (
	never   = math.MinInt64
	Forever = math.MaxInt64
)

// earlier returns t − d. The two infinities stay as they are.
func earlier(t, d int64) int64 {
	if t == never || t == Forever {
		return t
	}
	return t - d
}

// A horizon is a point in event time, from which each node derives a watermark
// with its own grace.
type horizon struct {
	// Clock is a source partition's clock, or the least of several.
	Clock int64 `json:"clock"`
	// Bound is the earliest time that an operator which holds records back may
	// still give one. A watermark never passes it.
	Bound int64 `json:"bound"`
}

func (h horizon) watermark(grace int64) int64 { return min(earlier(h.Clock, grace), h.Bound) }

// progress is a promise about all that is still to come along an edge: no
// record's horizon is before this one.
type progress struct {
	horizon
	// HeldBy has the least clock.
	HeldBy SourcePartition `json:"held_by,omitzero"`
	// Loaded is the latest round of table loading that has fully passed; see gates.
	Loaded int64 `json:"loaded,omitempty"`

	// Only partitions that compare their source clocks use these; see clocks.
	Fastest int64 `json:"fastest,omitempty"`
	Idle    bool  `json:"idle,omitempty"`
}

// SourcePartition names a partition of a source topic.
type SourcePartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
}

var (
	unknown  = progress{horizon: horizon{never, never}}
	complete = progress{horizon: horizon{Forever, Forever}, Loaded: Forever}
)

// least returns what holds for two edges together.
func (p progress) least(q progress) progress {
	if q.Clock < p.Clock || q.Clock == p.Clock && p.HeldBy.Topic == "" {
		p.Clock, p.HeldBy = q.Clock, q.HeldBy
	}
	p.Bound, p.Loaded = min(p.Bound, q.Bound), min(p.Loaded, q.Loaded)
	return p
}

// holding returns p for an operator that may still emit records as early as t.
func (p progress) holding(t int64) progress {
	p.Bound = min(p.Bound, t)
	return p
}

func (p progress) encode() string {
	b := wire.AppendText(nil, p.HeldBy.Topic)
	for _, n := range []int64{int64(p.HeldBy.Partition), p.Clock, p.Bound, p.Loaded, p.Fastest} {
		b = wire.AppendInt(b, n)
	}
	return string(append(b, flagIf(p.Idle, 1)))
}

func decodeProgress(data string) (p progress, err error) {
	r := wire.NewReader(data)
	p.HeldBy = SourcePartition{strings.Clone(r.Text()), int32(r.Int())}
	p.Clock, p.Bound, p.Loaded, p.Fastest, p.Idle = r.Int(), r.Int(), r.Int(), r.Int(), r.Byte() != 0
	return p, r.Err()
}

func flagIf(on bool, flag byte) byte {
	if on {
		return flag
	}
	return 0
}
