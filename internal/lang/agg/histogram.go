package agg

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/edge/edge/internal/lang/value"
)

const (
	droppedBits = 52 - 7 // with seven bits of mantissa a bucket is at most 0.79% wide
	maxKey      = 0x7fe << 7
	maxBuckets  = 1 << 14 // 38 powers of ten, if every bucket in them is used
)

// A histogram counts numbers in buckets of nearly equal relative width, as
// DDSketch does. It is written here because a bucket must be the same on every
// processor: it is the leading bits of a float, with no logarithm to round.
//
// Beyond maxBuckets, the buckets nearest to zero count as zero. Which those are
// does not depend on the order of arrival.
type histogram []bucket // by ascending key

type bucket struct {
	key   int32 // 0 for zero; negative for negative numbers
	count int64
}

func bucketKey(x float64) int32 {
	key := int32(math.Float64bits(math.Abs(x)) >> droppedBits)
	if x < 0 {
		return -key
	}
	return key
}

func (h histogram) find(key int32) (int, bool) {
	return slices.BinarySearchFunc(h, key, func(b bucket, key int32) int { return cmp.Compare(b.key, key) })
}

func (h *histogram) remove(x float64) {
	if i, found := h.find(bucketKey(x)); found && (*h)[i].count > 1 {
		(*h)[i].count--
	} else if found {
		*h = slices.Delete(*h, i, i+1)
	}
}

func (h *histogram) insert(b bucket) {
	if i, found := h.find(b.key); found {
		(*h)[i].count += b.count
	} else {
		*h = slices.Insert(*h, i, b)
	}
}

func (h *histogram) merge(other histogram) {
	for _, b := range other {
		h.insert(b)
	}
	h.trim()
}

// trim folds the buckets nearest to zero into it, until maxBuckets are left.
func (h *histogram) trim() {
	if len(*h) <= maxBuckets {
		return
	}
	h.insert(bucket{})
	buckets := *h
	from, _ := h.find(0)
	to, zero := from+1, buckets[from]
	for range len(buckets) - maxBuckets {
		if from > 0 && (to == len(buckets) || -buckets[from-1].key <= buckets[to].key) {
			from--
			zero.count += buckets[from].count
		} else {
			zero.count += buckets[to].count
			to++
		}
	}
	*h = slices.Replace(buckets, from, to, zero)
}

// percentile returns a number from the bucket of rank ⌊percent/100 × (n − 1)⌋.
func (h histogram) percentile(percent value.Value) value.Value {
	var n int64
	for _, b := range h {
		n += b.count
	}
	// In decimals, since in floats 0.29 × 100 is below 29. Nothing here is out of range.
	product, _ := value.Mul(percent, value.Int(n-1))
	product, _ = value.Round(product, 0, value.Floor)
	rank, _ := product.Int64()
	rank /= 100
	for _, b := range h {
		rank -= b.count
		if rank < 0 {
			return value.Float(roundest(b.key))
		}
	}
	return value.Value{}
}

// roundest returns the number with the fewest digits in a bucket, so that round
// numbers, and whole ones up to 256, come back as they went in.
func roundest(key int32) float64 {
	if key == 0 {
		return 0
	}
	// Just short of the middle, so that a tie rounds to the edge that is in the bucket.
	middle := math.Copysign(math.Float64frombits(uint64(max(key, -key))<<droppedBits|(1<<(droppedBits-1)-1)), float64(key))
	for digits := range 3 {
		if x, err := strconv.ParseFloat(strconv.FormatFloat(middle, 'e', digits, 64), 64); err == nil && bucketKey(x) == key {
			return x
		}
	}
	x, _ := strconv.ParseFloat(strconv.FormatFloat(middle, 'e', 3, 64), 64) // four digits always fit
	return x
}
