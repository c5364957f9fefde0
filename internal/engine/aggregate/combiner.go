package aggregate

import (
	"slices"

	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/internal/lang/wire"
)

// A combiner holds one batch's partials, by number. Every record visits one at
// random, so they are packed small.
type combiner struct {
	index   hashindex.Index
	entries []entry
	keys    []byte  // never overwritten, so rows may point into it
	ends    []int64 // of the entries' windows, only with zones
	states  agg.Pool
}

// An entry is a partial, less its aggregates, in one cache line.
type entry struct {
	head               head
	slice, first, last int64
	typed              uint64
	keyFrom            int
	keySize, owner     int32
}

// A head is the start of a key. Most keys are no longer, and are found without a look into keys.
type head [16]byte

func headOf(key string) (h head) {
	copy(h[:], key)
	return h
}

func newCombiner(set *agg.Set) *combiner { return &combiner{states: set.NewPool()} }

func (c *combiner) key(number int32) string {
	e := &c.entries[number]
	return wire.View(c.keys[e.keyFrom:][:e.keySize])
}

// find returns the number of a key's partial in a slice, or -1. The hash is that of both.
func (c *combiner) find(key string, slice int64, hash uint32) int32 {
	head := headOf(key)
	return c.index.Find(hash, func(number int32) bool {
		e := &c.entries[number]
		return e.slice == slice && e.head == head && int(e.keySize) == len(key) && (len(key) <= len(head) || c.key(number) == key)
	})
}

// open adds an empty partial that find does not find.
func (c *combiner) open(key string, slice int64, hash uint32, owner int32) int32 {
	from := len(c.keys)
	c.keys = append(grow.For(c.keys, len(key)), key...)
	c.entries = append(grow.For(c.entries, 1), entry{head: headOf(key), slice: slice, first: op.Forever, last: op.Never, keyFrom: from, keySize: int32(len(key)), owner: owner})
	c.states.Append()
	return c.index.Add(hash)
}

// endAt notes that a partial's window lasts at least until end. It follows each open, or none.
func (c *combiner) endAt(number int32, end int64) {
	if int(number) == len(c.ends) {
		c.ends = append(c.ends, end)
	}
	c.ends[number] = max(c.ends[number], end)
}

func (c *combiner) end(number int32) int64 {
	if len(c.ends) == 0 {
		return 0
	}
	return c.ends[number]
}

func (e *entry) cover(typed uint64, first, last int64) {
	e.typed, e.first, e.last = e.typed|typed, min(e.first, first), max(e.last, last)
}

// take unpacks a partial, once. The result may use spare, and is valid until reset.
func (c *combiner) take(number int32, spare agg.State) partial {
	e := &c.entries[number]
	return partial{c.key(number), e.slice, c.end(number), summary{e.typed, e.first, e.last, c.states.Take(number, spare)}}
}

func (c *combiner) reset(set *agg.Set) {
	// After a burst, let go of what it needed.
	if len(c.entries) < cap(c.entries)/8 {
		*c = *newCombiner(set)
	}
	c.index.Reset()
	c.states.Reset()
	c.ends = c.ends[:0]
	c.entries, c.keys = c.entries[:0], slices.Grow([]byte(nil), len(c.keys))
}
