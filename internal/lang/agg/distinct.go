package agg

import (
	"math"
	"math/bits"
	"slices"
)

const (
	exactDistinct = 2048
	indexBits     = 14 // 1.04 / √2^14 is a standard error of 0.8%
	registerCount = 1 << indexBits
	maxRegister   = 64 - indexBits + 1
)

// distinct counts different 64-bit hashes: one by one up to exactDistinct, and
// then with a HyperLogLog. The chance that two of 2,048 values share a hash is
// 1 in 10^13.
//
// It is written here because its bytes are a stored format, which must depend
// only on the set of values, be checked when read, and outlive library upgrades.
type distinct struct {
	hashes    []uint64 // ascending; empty once there are registers
	registers []byte   // none, or registerCount
}

func (d *distinct) reset() { d.hashes, d.registers = d.hashes[:0], d.registers[:0] }

func (d *distinct) add(hash uint64) {
	if len(d.registers) == 0 {
		i, found := slices.BinarySearch(d.hashes, hash)
		if found {
			return
		}
		if len(d.hashes) < exactDistinct {
			d.hashes = slices.Insert(d.hashes, i, hash)
			return
		}
		d.sketch()
	}
	register := &d.registers[hash>>(64-indexBits)]
	*register = max(*register, byte(min(bits.LeadingZeros64(hash<<indexBits)+1, maxRegister)))
}

// sketch moves the hashes into registers.
func (d *distinct) sketch() {
	d.registers = append(d.registers, make([]byte, registerCount)...)
	for _, hash := range d.hashes {
		d.add(hash)
	}
	d.hashes = nil
}

func (d *distinct) merge(other *distinct) {
	if len(other.registers) > 0 && len(d.registers) == 0 {
		d.sketch()
	}
	for i, register := range other.registers {
		d.registers[i] = max(d.registers[i], register)
	}
	for _, hash := range other.hashes {
		d.add(hash)
	}
}

// count uses the improved estimator of Otmar Ertl's "New cardinality estimation
// algorithms for HyperLogLog sketches", which needs no table of biases. Its
// correction for full registers matters only near 2^64 values, and is left out.
func (d *distinct) count() int64 {
	if len(d.registers) == 0 {
		return int64(len(d.hashes))
	}
	var counts [maxRegister + 1]int
	for _, register := range d.registers {
		counts[register]++
	}
	z := 0.0
	for k := maxRegister; k > 0; k-- {
		z = (z + float64(counts[k])) / 2
	}
	x := float64(counts[0]) / registerCount
	z += registerCount * x
	for weight := float64(registerCount); x > 0 && x < 1; weight *= 2 {
		x *= x
		z += x * weight
	}
	estimate := registerCount * registerCount / (2 * math.Ln2 * z)
	return int64(min(max(math.Round(estimate), exactDistinct+1), 1<<62))
}
