package query

import (
	"math"
	"slices"

	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/state"
)

// Filter picks the rows that meet all of its conditions. The zero Filter picks every row.
type Filter struct {
	// Keys, unless empty, lists the only keys wanted.
	Keys []string
	// FromKey and ToKey bound the key's bytes, inclusively.
	FromKey, ToKey *string
	Prefix         string
	// Also lists keys that needn't have the Prefix.
	Also []string
	// From and To bound the window's start, inclusively.
	From, To *int64
	// Where holds at most MaxConditions.
	Where []Condition
	// After skips the rows up to and including this one. It names a row and no
	// partition, so it holds through any rebalance.
	After *state.ID

	none bool // no key meets the conditions
}

// span is a Filter as a partition's file takes it.
func (f Filter) span() store.Filter {
	s := store.Filter{From: state.First, To: state.End, FromKey: f.FromKey, ToKey: f.ToKey, Prefix: f.Prefix}
	if f.From != nil {
		s.From = state.ID{Window: *f.From}
	}
	if f.After != nil && f.After.Compare(s.From) >= 0 {
		s.From = f.After.Next()
	}
	if f.To != nil && *f.To < math.MaxInt64 {
		s.To = state.ID{Window: *f.To + 1}
	}
	return s
}

// Share is the keys that a Filter picks in one partition: Keys, which are sorted,
// and unless Prefix is nil all that begin with it.
type Share struct {
	Keys   []string
	Prefix *string
}

// Shares returns the partitions that a scan of n reads, each with its share.
func (f Filter) Shares(n *plan.Node, partitions int32) map[int32]Share {
	shares := map[int32]Share{}
	for _, r := range f.split(n, partitions) {
		if len(r.keys) > 0 {
			shares[r.partition] = Share{Keys: r.keys}
		} else {
			shares[r.partition] = Share{Keys: r.also, Prefix: &f.Prefix}
		}
	}
	return shares
}

// split returns a read for each partition that may hold rows of n that f picks.
//
// Every partition holds all of a global table. Each query of one still goes to
// a fixed partition, since copies differ in age and a row must not go back.
func (f Filter) split(n *plan.Node, partitions int32) []read {
	base, named := read{store: n.ID, span: f.span(), where: f.Where}, f.Keys
	var reads []read
	if len(f.Keys) == 0 && !f.none {
		if n.Global {
			partitions = 1
		}
		for base.partition = range partitions {
			reads = append(reads, base)
		}
		named = f.Also
	}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(named))) {
		if !f.inRange(key) {
			continue
		}
		p := routing.PartitionOf(key, partitions)
		i := slices.IndexFunc(reads, func(r read) bool { return r.partition == p })
		if i < 0 {
			i, base.partition = len(reads), p
			reads = append(reads, base)
		}
		if len(f.Keys) > 0 {
			reads[i].keys = append(reads[i].keys, key)
		} else {
			reads[i].also = append(reads[i].also, key)
		}
	}
	return reads
}
