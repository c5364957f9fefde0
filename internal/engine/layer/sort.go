package layer

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/edge/edge/state"
)

// Sort puts numbers in the order of their IDs.
//
// A plain sort fetches two keys from all over memory for each comparison, which
// costs as much as writing the rows. This one sorts by the window, and then by
// eight bytes of the key at a time, which it keeps beside the numbers.
func Sort(numbers []int32, id func(number int32) state.ID) {
	items := make([]item, len(numbers))
	for i, number := range numbers {
		items[i] = item{uint64(id(number).Window) ^ 1<<63, number}
	}
	sortItems(items, id, 0)
	for i := range items {
		numbers[i] = items[i].number
	}
}

type item struct {
	word   uint64
	number int32
}

// sortItems sorts by word, and breaks ties by the keys' bytes from an offset on.
func sortItems(items []item, id func(int32) state.ID, offset int) {
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.word, b.word) })
	for len(items) > 0 {
		n := 1
		for n < len(items) && items[n].word == items[0].word {
			n++
		}
		tied := items[:n]
		items = items[n:]
		if n > 1 && loadWords(tied, id, offset) {
			sortItems(tied, id, offset+8)
		} else if n > 1 { // they differ only in trailing zeros
			slices.SortFunc(tied, func(a, b item) int { return id(a.number).Compare(id(b.number)) })
		}
	}
}

// loadWords reads eight bytes of each key, with zeros past its end, and reports whether any key had some.
func loadWords(items []item, id func(int32) state.ID, offset int) (some bool) {
	for i := range items {
		var word [8]byte
		if key := id(items[i].number).Key; offset < len(key) {
			copy(word[:], key[offset:])
			some = true
		}
		items[i].word = binary.BigEndian.Uint64(word[:])
	}
	return some
}

// Numbers returns from, from + 1 and so on, short of to.
func Numbers(from, to int) []int32 {
	numbers := make([]int32, to-from)
	for i := range numbers {
		numbers[i] = int32(from + i)
	}
	return numbers
}
