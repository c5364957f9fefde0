package aggregate

import (
	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/lang/wire"
)

// A lineup holds a few records back from a large combiner. Each would wait for
// memory three times on the way to its partial, and together they wait only once.
type lineup struct {
	records []lined
	hashes  []uint32
	keys    []byte
}

type lined struct {
	slice  slice
	time   int64
	typed  uint64
	keyEnd int
}

// lineUp takes the record at hand, or reports that it must be added at once. One
// that may make many rows is, so that the batch's size is always about right.
func (a *aggregate) lineUp(key string, time int64, inputs agg.Inputs) bool {
	c, l := a.pending, &a.lineup
	if !c.index.Large() || a.zones != nil || a.window.Kind == window.Hopping || a.window.Kind == window.Sliding || !c.states.Hold(inputs) {
		return false
	}
	l.keys = append(l.keys, key...)
	l.hashes = append(l.hashes, hashindex.Hash(a.slice.start, key))
	l.records = append(l.records, lined{a.slice, time, a.group.typed(), len(l.keys)})
	if len(l.records) == hashindex.Ahead {
		a.addLineup()
	}
	return true
}

// addLineup empties the lineup into the pending partials.
func (a *aggregate) addLineup() {
	c, l := a.pending, &a.lineup
	c.index.Prefetch(l.hashes, func(number int32) int64 { return c.entries[number].slice + c.states.Peek(number) })
	size, keyFrom := c.states.Size(), 0
	for i := range l.records {
		r := &l.records[i]
		number := a.partial(c, wire.View(l.keys[keyFrom:r.keyEnd]), r.slice, l.hashes[i])
		c.entries[number].cover(r.typed, r.time, r.time)
		c.states.AddHeld(number, i)
		keyFrom = r.keyEnd
	}
	c.states.DropHeld()
	a.n.Held += c.states.Size() - size
	l.records, l.hashes, l.keys = l.records[:0], l.hashes[:0], l.keys[:0]
}
