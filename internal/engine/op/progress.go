package op

import "math"

// The times before and after all others.
const (
	Never   = math.MinInt64
	Forever = math.MaxInt64
)

// Earlier returns t − d. The two infinities stay as they are.
func Earlier(t, d int64) int64 {
	if t == Never || t == Forever {
		return t
	}
	return t - d
}

// A Horizon is a point in event time, from which each node derives a watermark
// with its own grace.
type Horizon struct {
	// Clock is a source partition's clock, or the least of several.
	Clock int64 `json:"clock"`
	// Bound is the earliest time that an operator which holds records back may
	// still give one. A watermark never passes it.
	Bound int64 `json:"bound"`
}

func (h Horizon) Watermark(grace int64) int64 { return min(Earlier(h.Clock, grace), h.Bound) }

// Progress is a promise about all that is still to come along an edge: no
// record's horizon is before this one.
type Progress struct {
	Horizon
	// HeldBy has the least clock.
	HeldBy SourcePartition `json:"held_by,omitzero"`
	// Loaded is the latest round of table loading that has fully passed; see gates.
	Loaded int64 `json:"loaded,omitempty"`
	// Quiet is a moment by the wall clock at which the source topics were idle, and all
	// that they held has passed; or 0. Only a join `as_of` asks for it.
	Quiet int64 `json:"quiet,omitempty"`
	// Replaying says that a feed has yet to give records which the live nodes have had.
	Replaying bool `json:"replaying,omitempty"`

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
	Unknown  = Progress{Horizon: Horizon{Never, Never}}
	Complete = Progress{Horizon: Horizon{Forever, Forever}, Loaded: Forever, Quiet: Forever}
)

// Least returns what holds for two edges together.
func (p Progress) Least(q Progress) Progress {
	if q.Clock < p.Clock || q.Clock == p.Clock && p.HeldBy.Topic == "" {
		p.Clock, p.HeldBy = q.Clock, q.HeldBy
	}
	p.Bound, p.Loaded, p.Quiet = min(p.Bound, q.Bound), min(p.Loaded, q.Loaded), min(p.Quiet, q.Quiet)
	p.Replaying = p.Replaying || q.Replaying
	return p
}

// Holding returns p for an operator that may still emit records as early as t.
func (p Progress) Holding(t int64) Progress {
	p.Bound, p.Quiet = min(p.Bound, t), 0
	return p
}

func FlagIf(on bool, flag byte) byte {
	if on {
		return flag
	}
	return 0
}

// LastTimestamp is the end of the year 9999, past which times have no spelling.
const LastTimestamp = 253402300799999

// Revive gives a stored change the horizon of one that is made now. Its clock must
// not fall, or a table of the changes takes it for stale.
func (n *Node) Revive(r *Record) {
	r.Seen = Horizon{max(r.Seen.Clock, n.Promised.Clock), n.Promised.Bound}
}
