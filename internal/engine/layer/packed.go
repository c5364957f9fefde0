package layer

import (
	"encoding/binary"

	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// packed is a hash table of rows that holds no pointer per row.
// Rows are appended to blocks and never overwritten, so texts can point into them.
type packed struct {
	blocks [][]byte
	places []place // by row number, which is the order of first appearance
	index  hashindex.Index

	written, stale int // bytes in the blocks, and those of replaced versions
}

type place struct {
	block  uint32
	offset uint16
	born   bool // the older state has no such row
}

// A row is its window and time, the sizes of its three texts, and the texts.
const (
	timeAt    = 8
	sizesAt   = 16
	headSize  = 28
	blockSize = 32 << 10 // a larger row has a block to itself
)

func (p *packed) size() int { return p.written + 8*cap(p.places) + p.index.Size() }

func (p *packed) bytes(number int32) []byte {
	at := p.places[number]
	return p.blocks[at.block][at.offset:]
}

func (p *packed) id(number int32) state.ID {
	b := p.bytes(number)
	size := binary.LittleEndian.Uint32(b[sizesAt:])
	return state.ID{Window: int64(binary.LittleEndian.Uint64(b)), Key: wire.View(b[headSize : headSize+size])}
}

func (p *packed) row(number int32) state.Row {
	b := p.bytes(number)
	head, text := b[:headSize], wire.View(b[headSize:])
	k := binary.LittleEndian.Uint32(head[sizesAt:])
	v := k + binary.LittleEndian.Uint32(head[sizesAt+4:])
	s := v + binary.LittleEndian.Uint32(head[sizesAt+8:])
	return state.Row{
		ID:   state.ID{Window: int64(binary.LittleEndian.Uint64(head)), Key: text[:k]},
		Time: int64(binary.LittleEndian.Uint64(head[timeAt:])), Value: text[k:v], State: text[v:s],
	}
}

func sizeOf(row *state.Row) int { return headSize + len(row.Key) + len(row.Value) + len(row.State) }

// find returns a row's number, or -1.
func (p *packed) find(id state.ID, hash uint32) int32 {
	return p.index.Find(hash, func(number int32) bool { return p.id(number) == id })
}

// prefetch reads what finding up to [hashindex.Ahead] rows will.
func (p *packed) prefetch(n int, id func(int) state.ID) {
	if !p.index.Large() {
		return
	}
	hashes := make([]uint32, 0, hashindex.Ahead)
	for i := range min(n, cap(hashes)) {
		id := id(i)
		hashes = append(hashes, hashindex.Hash(id.Window, id.Key))
	}
	p.index.Prefetch(hashes, func(number int32) int64 {
		b := p.bytes(number)
		return int64(b[0] + b[min(64, len(b)-1)])
	})
}

func (p *packed) get(id state.ID) (state.Row, bool) {
	if number := p.find(id, hashindex.Hash(id.Window, id.Key)); number >= 0 {
		return p.row(number), true
	}
	return state.Row{}, false
}

func (p *packed) set(row *state.Row, born bool) int32 {
	hash := hashindex.Hash(row.Window, row.Key)
	if number := p.find(row.ID, hash); number >= 0 {
		old := p.row(number)
		p.stale += sizeOf(&old)
		p.places[number] = p.append(row, p.places[number].born)
		return number
	}
	p.places = append(grow.For(p.places, 1), p.append(row, born))
	return p.index.Add(hash)
}

func (p *packed) append(row *state.Row, born bool) place {
	size, last := sizeOf(row), len(p.blocks)-1
	if last < 0 || size > cap(p.blocks[last])-len(p.blocks[last]) {
		// Blocks start small, as most batches are.
		p.blocks = append(p.blocks, make([]byte, 0, max(size, min(blockSize, 512+p.written))))
		last++
		p.written += cap(p.blocks[last])
	}
	b := p.blocks[last]
	at := place{uint32(last), uint16(len(b)), born}
	b = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(b, uint64(row.Window)), uint64(row.Time))
	for _, n := range [...]int{len(row.Key), len(row.Value), len(row.State)} {
		b = binary.LittleEndian.AppendUint32(b, uint32(n))
	}
	p.blocks[last] = append(append(append(b, row.Key...), row.Value...), row.State...)
	return at
}

// wasteful reports whether over half of the blocks is replaced versions.
func (p *packed) wasteful() bool { return p.stale > blockSize && 2*p.stale > p.written }

// repack moves the rows to new blocks. Their numbers stay.
func (p *packed) repack() {
	old := *p
	p.blocks, p.written, p.stale = nil, 0, 0
	for i, at := range old.places {
		row := old.row(int32(i))
		p.places[i] = p.append(&row, at.born)
	}
}
