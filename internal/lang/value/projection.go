package value

import (
	"math/bits"
	"strings"
	"unsafe"
)

// A Projection picks some top-level fields out of records. It belongs to one goroutine.
type Projection struct {
	wanted []wanted
	heads  []int32 // by bucket: the first of its chain in wanted, counted from 1
	// A topic's records mostly have the same fields in the same order, so the lead
	// last seen in each place is tried first. Places beyond maxLeads share the last.
	leads  []lead
	padded [wordSize]byte // stands in for a shorter record
}

const (
	maxLeads    = 256
	maxLeadSize = 256
)

// A lead is what stands before a field's value: a brace or comma, the name, a
// colon, and any white space. Text that equals it needs no further checking.
type lead struct {
	words, masks [2]uint64 // its first 16 bytes
	text         []byte
	slot         int
}

// noLead matches nothing.
var noLead = lead{words: [2]uint64{1}}

// remember makes l the text s[from:to].
func (l *lead) remember(s string, from, to, slot int) {
	l.text, l.slot = append(l.text[:0], s[from:to]...), slot
	for w := range l.words {
		l.masks[w] = 1<<(8*max(to-from-8*w, 0)) - 1
		l.words[w] = word(s, from+8*w) & l.masks[w]
	}
}

type wanted struct {
	name string
	slot int
	next int32
}

// NewProjection returns a projection that puts each named field in its slot.
func NewProjection(slots map[string]int) *Projection {
	// Buckets are few, since every table of every partition has projections, and leads spare most searches.
	p := &Projection{wanted: make([]wanted, 0, len(slots)), heads: make([]int32, 2<<min(bits.Len(uint(len(slots))), 5))}
	for name, slot := range slots {
		head := &p.heads[p.bucket(name)]
		p.wanted = append(p.wanted, wanted{name, slot, *head})
		*head = int32(len(p.wanted))
	}
	return p
}

func (p *Projection) bucket(name string) int {
	if name == "" {
		return 0
	}
	return int(byte(len(name))*29+name[0]*7+name[len(name)-1]) & (len(p.heads) - 1)
}

// slot returns the slot of a field, or -1.
func (p *Projection) slot(name string) int {
	if len(p.wanted) == 0 { // as in the zero Projection, which only validates
		return -1
	}
	for k := p.heads[p.bucket(name)]; k != 0; {
		w := &p.wanted[k-1]
		if w.name == name {
			return w.slot
		}
		k = w.next
	}
	return -1
}

func (p *Projection) clear(slots []Value) {
	for i := range p.wanted {
		slots[p.wanted[i].slot] = Value{}
	}
}

// Scan is Parse and Fill in one pass. It allocates only for a wanted text, or a
// top-level name, that has escapes. After an error the slots are unspecified.
func (p *Projection) Scan(json string, slots []Value) (Value, error) {
	p.clear(slots)
	start := skipSpace(json, 0)
	if at(json, start) != '{' {
		return Parse(json)
	}
	return whole(json, start, p.scanObject(json, start, 1, slots))
}

// scanObject reads the object at i. Plain texts and numbers, which are most of
// most records, are read eight bytes at a time.
func (p *Projection) scanObject(json string, i, depth int, slots []Value) int {
	s := json
	if len(s) < wordSize {
		p.padded = [wordSize]byte{}
		copy(p.padded[:], s)
		s = unsafe.String(&p.padded[0], wordSize)
	}
	for place := 0; ; place = min(place+1, maxLeads-1) {
		if place == len(p.leads) {
			p.leads = append(p.leads, noLead)
		}
		l := &p.leads[place]
		slot := l.slot
		if (word(s, i)&l.masks[0]^l.words[0])|(word(s, i+8)&l.masks[1]^l.words[1]) == 0 &&
			(len(l.text) <= 16 || strings.HasPrefix(s[i:], string(l.text))) {
			i += len(l.text)
		} else {
			from := i
			i = skipSpace(s, i)
			if place == 0 {
				if end := skipSpace(s, i+1); at(s, end) == '}' {
					return end + 1
				}
			} else if c := at(s, i); c == '}' {
				return i + 1
			} else if c != ',' {
				return fault(i, faultSyntax)
			}
			var name string
			name, i = scanName(s, skipSpace(s, i+1))
			if i < 0 {
				return i
			}
			slot = p.slot(name)
			if i-from <= maxLeadSize {
				l.remember(s, from, i, slot)
			}
		}

		if c := at(s, i); c == '"' {
			end := i + 1
			m := specials(word(s, end))
			for ; m == 0; m = specials(word(s, end)) {
				end += wordSize
			}
			end += bits.TrailingZeros64(m) >> 3
			if at(s, end) == '"' {
				if slot >= 0 {
					slots[slot] = Text(json[i+1 : end])
				}
				i = end + 1
				continue
			}
		} else if c-'0' <= 9 {
			if v, end := shortNumber(s, i); end > 0 {
				if slot >= 0 {
					slots[slot] = v
				}
				i = end
				continue
			}
		}
		start := skipSpace(s, i)
		i = skipValue(s, start, depth)
		if i < 0 {
			return i
		}
		if slot >= 0 {
			slots[slot] = decode(json[start:i])
		}
	}
}

// Fill sets each of p's slots to its field of v, or to null. It leaves other
// slots alone.
func (p *Projection) Fill(v Value, slots []Value) {
	p.clear(slots)
	switch {
	case len(p.wanted) == 0:
	case v.form == formRawObject:
		p.scanObject(v.str(), 0, rereadDepth, slots)
	case v.form == formObject:
		for _, f := range v.fields() {
			if slot := p.slot(f.Name); slot >= 0 {
				slots[slot] = f.Value
			}
		}
	}
}
