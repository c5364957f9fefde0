// Package hashindex finds numbered entries by a time and a key.
//
// A Go map would hold a pointer for each key. With many keys, that takes three
// times the memory, and marking them is the pipeline's largest cost. Here the
// entries stay with the caller, who is asked to compare them.
package hashindex

import "hash/maphash"

// Index is a hash table of the numbers 0, 1, 2, … The zero Index is empty.
type Index struct {
	slots []uint64 // open addressing: a hash in the upper half, and a number + 1
	count int
}

var seed = maphash.MakeSeed()

// Hash returns what Find and Add take.
func Hash(time int64, key string) uint32 {
	return uint32((maphash.String(seed, key) ^ uint64(time)) * 0x9e3779b97f4a7c15 >> 32)
}

// Find returns the number with the given hash for which is returns true, or -1.
func (x *Index) Find(hash uint32, is func(number int32) bool) int32 {
	mask := uint32(len(x.slots) - 1)
	for i := hash; x.count > 0; i++ {
		slot := x.slots[i&mask]
		if slot == 0 || uint32(slot>>32) == hash && is(int32(slot)-1) {
			return int32(slot) - 1
		}
	}
	return -1
}

// Ahead is about how many reads of memory a processor can have under way.
const Ahead = 32

// Large reports whether the entries are too many to stay in the processor's cache.
func (x *Index) Large() bool { return x.count > 512 }

// Prefetch reads what finding the hashes will, so that those waits for memory
// overlap. Peek reads anything of an entry. The result only keeps the reads from being optimised away.
//
//go:noinline
func (x *Index) Prefetch(hashes []uint32, peek func(number int32) int64) (sum int64) {
	if x.count == 0 {
		return 0
	}
	for _, hash := range hashes {
		sum += int64(x.slots[hash&uint32(len(x.slots)-1)])
	}
	for _, hash := range hashes {
		if number := x.Find(hash, func(int32) bool { return true }); number >= 0 {
			sum += peek(number)
		}
	}
	return sum
}

// Add gives the next number to an entry that Find does not find.
func (x *Index) Add(hash uint32) (number int32) {
	if 4*x.count >= 3*len(x.slots) {
		old := x.slots
		x.slots = make([]uint64, max(16, 2*len(old)))
		for _, slot := range old {
			if slot != 0 {
				x.place(slot)
			}
		}
	}
	x.count++
	x.place(uint64(hash)<<32 | uint64(x.count))
	return int32(x.count - 1)
}

func (x *Index) place(slot uint64) {
	mask := uint32(len(x.slots) - 1)
	i := uint32(slot >> 32)
	for x.slots[i&mask] != 0 {
		i++
	}
	x.slots[i&mask] = slot
}

// Reset empties the index, and keeps its memory.
func (x *Index) Reset() {
	if x.count > 0 {
		clear(x.slots)
		x.count = 0
	}
}

// Size is the bytes that the index takes.
func (x *Index) Size() int { return 8 * len(x.slots) }
