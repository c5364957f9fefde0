package agg

import (
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// extremes are the least and greatest value in a histogram. The number that
// stands for its first or last bucket may lie beyond them.
type extremes struct{ least, greatest value.Value }

// extremesPrefix, before an aggregate's name, names their payload.
const extremesPrefix = "\x00"

// widen takes in the extremes of other values.
func (e *extremes) widen(other extremes) {
	if !other.least.IsNull() && (e.least.IsNull() || value.Compare(other.least, e.least) < 0) {
		e.least = other.least.Clone()
	}
	if !other.greatest.IsNull() && (e.greatest.IsNull() || value.Compare(other.greatest, e.greatest) > 0) {
		e.greatest = other.greatest.Clone()
	}
}

// outer returns the numbers that stand for the outer buckets of h, which has some.
func (h histogram) outer() extremes {
	return extremes{value.Float(roundest(h[0].key)), value.Float(roundest(h[len(h)-1].key))}
}

// binding returns those of e that would change a result of h, and null for others.
func (e extremes) binding(h histogram) (b extremes) {
	if len(h) == 0 {
		return b
	}
	outer := h.outer()
	if value.Compare(e.least, outer.least) > 0 {
		b.least = e.least
	}
	if value.Compare(e.greatest, outer.greatest) < 0 {
		b.greatest = e.greatest
	}
	return b
}

// clamp keeps a percentile within the values.
func (e extremes) clamp(x value.Value) value.Value {
	switch {
	case x.IsNull():
	case value.Compare(x, e.least) < 0:
		return e.least
	case value.Compare(x, e.greatest) > 0:
		return e.greatest
	}
	return x
}

// appendPayload appends nothing if the buckets of h say all.
func (e extremes) appendPayload(dst []byte, h histogram) []byte {
	if b := e.binding(h); !b.least.IsNull() || !b.greatest.IsNull() {
		return appendJSON(appendJSON(dst, b.least), b.greatest)
	}
	return dst
}

func (e *extremes) load(payload string, h histogram) bool {
	*e = h.outer()
	if payload == "" {
		return true
	}
	r := wire.NewReader(payload)
	for _, bound := range []*value.Value{&e.least, &e.greatest} {
		if v := readJSON(&r); v.Kind() == value.KindNumber {
			*bound = v
		}
	}
	return readWhole(&r)
}
