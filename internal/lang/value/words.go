package value

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// This file reads text a word of eight bytes at a time, the first in the lowest bits.

const (
	wordSize = 8
	ones     = 0x0101010101010101
)

// word returns the bytes of s from i on, with zeros for those past its end.
// It needs i >= 0 and len(s) >= wordSize, and then stays within s.
func word(s string, i int) uint64 {
	last := len(s) - wordSize
	if i <= last {
		return load(s, i)
	}
	return load(s, last) >> (8 * uint(i-last))
}

func load(s string, i int) uint64 {
	return binary.LittleEndian.Uint64((*[wordSize]byte)(unsafe.Add(unsafe.Pointer(unsafe.StringData(s)), i))[:])
}

// specials sets the high bit of the first byte of w that is not plain. Bits above
// that one mean nothing.
func specials(w uint64) uint64 {
	// Flipping bit 1 makes the quote 0x20 and keeps control characters below it.
	return (((w ^ 0x02*ones) - 0x21*ones) | ((w ^ '\\'*ones) - ones) | w) & (0x80 * ones)
}

// leadingDigits returns how many digits w starts with, and their value.
func leadingDigits(w uint64) (count int, n int64) {
	w ^= '0' * ones
	count = bits.TrailingZeros64((w+0x76*ones|w)&(0x80*ones)) >> 3
	// Neighbours combine into pairs, fours and all eight.
	w <<= uint(64 - 8*count)
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return count, int64(w * (10000<<32 + 1) >> 32)
}

// shortNumber reads the JSON number that starts with the digit at i, if it has
// no exponent, under 16 digits before its point, under 8 after, and at most
// maxScale in all. Otherwise end is 0. It needs len(s) >= wordSize.
func shortNumber(s string, i int) (v Value, end int) {
	whole, n := leadingDigits(word(s, i))
	if whole == wordSize {
		more, low := leadingDigits(word(s, i+wordSize))
		whole, n = whole+more, n*pow10[more]+low
	}
	if whole == 2*wordSize || s[i] == '0' && whole > 1 {
		return Value{}, 0
	}
	end, v = i+whole, Int(n)
	if at(s, end) == '.' {
		places, fraction := leadingDigits(word(s, end+1))
		if places == 0 || places == wordSize || whole+places > maxScale {
			return Value{}, 0
		}
		end, v = end+1+places, decimal(n*pow10[places]+fraction, int32(-places))
	}
	if at(s, end)|0x20 == 'e' {
		return Value{}, 0
	}
	return v, end
}
