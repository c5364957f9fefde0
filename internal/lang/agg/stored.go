package agg

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// A State is stored as its results, in the row's JSON, and the bytes below,
// which hold what the results don't tell. If that is nothing, there are none.
//
//	state  = version:byte { name:text payload:text }
//	text   = length:uvarint bytes
//	json   = text
//	order  = time:varint partition:varint offset:varint seq:varint
//
// An empty aggregate has no payload. Nor have count, count_if, min, max, top,
// collect_distinct, count_by, sum outside a retractable Set, or those inside one
// whose result is given. For the others it is:
//
//	sum, avg              n:varint sum:json
//	stddev                n:varint sum:json squares:json
//	first, last, collect  order, for each value of the result
//	min_by, max_by        order y:json
//	count_distinct        0:byte, then up to 2,048 ascending XXH64 hashes of the
//	                      key texts, little-endian; or 1:byte and 16,384 registers
//	count_distinct_exact  { token:text }, ascending, of those that are not settled
//	percentile            { step:varint count:varint } by ascending bucket key,
//	                      where step is the key less the one before, or less 0
//	and under 0x00, name  least:json greatest:json, each null unless it lies inside the
//	                      number that stands for its bucket; absent if both are null
//	custom                its state, as JSON
const version = 1

// ErrCorrupt is wrapped by Load's error for bytes that AppendFields and
// AppendState can't have written.
var ErrCorrupt = errors.New("stored aggregates are corrupt")

// AppendState appends what Load needs besides the results.
func (s *Set) AppendState(dst []byte, st State) []byte {
	start := len(dst)
	for i := range s.aggs {
		a := &s.aggs[i]
		if !s.hasPayload(a.op) || a.given {
			continue
		}
		s.encodeCustom(a, st.cells[i].read().custom)
		s.scratch = appendPayload(s.scratch[:0], a.op, &st.cells[i])
		if len(s.scratch) == 0 {
			continue
		}
		if len(dst) == start {
			dst = append(dst, version)
		}
		dst = wire.AppendText(wire.AppendText(dst, a.spec.Name), s.scratch)
		m := st.cells[i].read()
		s.scratch = m.extremes.appendPayload(s.scratch[:0], m.histogram)
		if len(s.scratch) > 0 {
			dst = wire.AppendText(wire.AppendText(dst, extremesPrefix+a.spec.Name), s.scratch)
		}
	}
	return dst
}

func (s *Set) hasPayload(o op) bool {
	return o >= opAvg && o != opTop && o != opCollectDistinct && o != opCountBy || o == opSum && s.retractable
}

func appendJSON(dst []byte, v value.Value) []byte {
	var buf [64]byte
	return wire.AppendText(dst, v.AppendJSON(buf[:0]))
}

func appendPayload(dst []byte, o op, c *cell) []byte {
	m := c.read()
	switch o {
	case opSum, opAvg, opStddev:
		sum, squares := c.sum.Value(), m.squares.Value()
		if c.n == 0 && value.Equal(sum, value.Int(0)) && value.Equal(squares, value.Int(0)) {
			return dst
		}
		dst = appendJSON(wire.AppendInt(dst, c.n), sum)
		if o == opStddev {
			dst = appendJSON(dst, squares)
		}
	case opCountDistinct:
		if len(m.distinct.registers) > 0 {
			return append(append(dst, 1), m.distinct.registers...)
		}
		if len(m.distinct.hashes) > 0 {
			dst = append(dst, 0)
		}
		for _, hash := range m.distinct.hashes {
			dst = binary.LittleEndian.AppendUint64(dst, hash)
		}
	case opCountDistinctExact:
		for _, token := range m.tokens.sorted() {
			dst = wire.AppendText(dst, token)
		}
	case opCustom:
		if m.custom != nil {
			dst = append(dst, m.custom.json...)
		}
	case opPercentile:
		var previous int32
		for _, b := range m.histogram {
			dst = wire.AppendInt(wire.AppendInt(dst, int64(b.key-previous)), b.count)
			previous = b.key
		}
	default:
		for _, e := range m.ranking.entries {
			for _, n := range [...]int64{e.at.Time, int64(e.at.Partition), e.at.Offset, e.at.Seq} {
				dst = wire.AppendInt(dst, n)
			}
			if o == opMinBy || o == opMaxBy {
				dst = appendJSON(dst, e.y)
			}
		}
	}
	return dst
}

// Load replaces st with a stored State: a JSON object that holds AppendFields'
// members, and AppendState's bytes. Other fields and payloads are ignored, and an
// aggregate that is absent is empty. st and its results may alias both strings.
// After an error st is empty.
func (s *Set) Load(st State, valueJSON, state string) error {
	s.Reset(st)
	if err := s.split(state); err != nil {
		return err
	}
	if row, err := s.projection.Scan(valueJSON, s.results); err != nil || row.Kind() != value.KindObject {
		return fmt.Errorf("%w: the row is not a JSON object", ErrCorrupt)
	}
	for i := range s.aggs {
		if a := &s.aggs[i]; !s.loadCell(a, &st.cells[i], s.results[i], s.payloads[i], s.extremes[i]) {
			s.Reset(st)
			return fmt.Errorf("%w: what %s holds is incompatible with %s", ErrCorrupt, a.spec.Name, a.spec.Func)
		}
	}
	return nil
}

// split sets s.payloads and s.extremes.
func (s *Set) split(state string) error {
	clear(s.payloads)
	clear(s.extremes)
	if state == "" {
		return nil
	}
	if state[0] > version {
		return fmt.Errorf("aggregates are stored in format %d, and this edge reads up to %d: upgrade it", state[0], version)
	}
	r := wire.NewReader(state)
	r.Require(r.Byte() == version)
	for r.More() {
		name, payload := r.Text(), r.Text()
		if i, ok := s.byName[name]; ok {
			s.payloads[i] = payload
		} else if i, ok := s.byName[strings.TrimPrefix(name, extremesPrefix)]; ok {
			s.extremes[i] = payload
		}
	}
	if r.Err() != nil {
		return fmt.Errorf("%w: the state is cut short or garbled", ErrCorrupt)
	}
	return nil
}

// loadCell fills an empty cell, and reports whether its stored form is sound.
func (s *Set) loadCell(a *aggregate, c *cell, result value.Value, payload, extremes string) bool {
	if result.IsNull() && payload == "" {
		return true
	}
	if a.given {
		c.best = result
		return payload == ""
	}
	r := wire.NewReader(payload)
	switch a.op {
	case opCountDistinctExact:
		return c.loadExact(result, &r)
	case opCollectDistinct, opCountBy:
		r.Require(c.write().least.load(a.spec, result))
	case opCount, opCountIf:
		n, whole := result.Int64()
		c.n = n
		r.Require(whole)
	case opMin, opMax:
		c.best = result
		r.Require(checkOrdered(result) == nil)
	case opSum, opAvg, opStddev:
		if payload == "" && !s.hasPayload(a.op) {
			c.n = 1
			c.sum.Add(result)
			return result.Kind() == value.KindNumber
		}
		c.n = r.Int()
		c.sum.Add(readNumber(&r))
		if a.op == opStddev {
			c.write().squares.Add(readNumber(&r))
		}
	case opCountDistinct:
		if payload == "" {
			return value.Equal(result, value.Int(0))
		}
		return c.write().distinct.load(payload)
	case opCustom:
		c.write().custom = &customState{json: payload, size: len(payload)}
		return payload != ""
	case opPercentile:
		c.write().histogram.load(&r)
		r.Require(r.Err() == nil && (len(c.more.histogram) <= maxBuckets || s.retractable) && c.more.extremes.load(extremes, c.more.histogram))
	default:
		c.write().ranking.load(a.spec, result, &r)
	}
	return readWhole(&r)
}

func (d *distinct) load(payload string) bool {
	sketched, body := payload[0], payload[1:]
	if sketched == 1 && len(body) == registerCount {
		d.registers = append(d.registers, body...)
		greatest := slices.Max(d.registers)
		return greatest > 0 && greatest <= maxRegister
	}
	if sketched != 0 || len(body)%8 != 0 || len(body) > 8*exactDistinct {
		return false
	}
	for ; body != ""; body = body[8:] {
		hash := binary.LittleEndian.Uint64([]byte(body[:8]))
		if n := len(d.hashes); n > 0 && hash <= d.hashes[n-1] {
			return false
		}
		d.hashes = append(d.hashes, hash)
	}
	return true
}

func (h *histogram) load(r *wire.Reader) {
	for key := int64(0); len(*h) == 0 || r.More(); {
		step, count := r.Int(), r.Int()
		key += step
		if key < -maxKey || key > maxKey || count < 1 || len(*h) > 0 && step < 1 {
			r.Require(false)
			return
		}
		*h = append(*h, bucket{int32(key), count})
	}
}

func (k *ranking) load(spec *Spec, result value.Value, r *wire.Reader) {
	add := func(x value.Value) {
		e := entry{x: x}
		if spec.op != opTop {
			e.at = Order{r.Int(), int32(r.Int()), r.Int(), r.Int()}
		}
		if spec.op == opMinBy || spec.op == opMaxBy {
			e.y = readJSON(r)
		}
		r.Require(!x.IsNull() && len(k.entries) != spec.Limit)
		k.entries, k.bytes = append(k.entries, e), k.bytes+e.size()
	}
	if spec.op != opTop && spec.op != opCollect {
		add(result)
		return
	}
	r.Require(result.Kind() == value.KindList)
	for x := range result.Items() {
		add(x)
	}
}

func readJSON(r *wire.Reader) value.Value {
	v, err := value.Parse(r.Text())
	r.Require(err == nil)
	return v
}

func readNumber(r *wire.Reader) value.Value {
	v := readJSON(r)
	r.Require(v.Kind() == value.KindNumber)
	return v
}

// readWhole reports whether r has ended, and without a fault.
func readWhole(r *wire.Reader) bool { return r.Err() == nil && !r.More() }
