package agg

import (
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// count_distinct_exact can have more values than a row or memory holds. A State
// has the tokens of a few of them, and the number of those that its owner has
// taken over with Settle and keeps in a row each. Of two States that are merged,
// at most one may have been settled.

// TokenCost is about what a token takes in memory.
const TokenCost = 64

// AppendToken appends what a distinct value is known by: its key text or, from
// 32 bytes on, the SHA-256 of that.
func AppendToken(dst []byte, v value.Value) []byte {
	start := len(dst)
	dst = v.AppendKey(dst)
	if len(dst)-start < sha256.Size {
		return dst
	}
	sum := sha256.Sum256(dst[start:])
	return append(dst[:start], sum[:]...)
}

type tokens map[string]struct{}

// add keeps a copy of a token that is new.
func (t *tokens) add(token string) {
	if *t == nil {
		*t = tokens{}
	}
	if _, known := (*t)[token]; !known {
		(*t)[strings.Clone(token)] = struct{}{}
	}
}

func (t *tokens) merge(from tokens) {
	if len(*t) == 0 {
		*t = maps.Clone(from)
	} else {
		maps.Copy(*t, from)
	}
}

func (t tokens) sorted() []string {
	all := slices.AppendSeq(make([]string, 0, len(t)), maps.Keys(t))
	slices.Sort(all)
	return all
}

// Exact reports whether the aggregate is count_distinct_exact.
func (s *Spec) Exact() bool { return s.op == opCountDistinctExact }

// Settled returns how many values of aggregate i st counts without holding their tokens.
func (s *Set) Settled(st State, i int) int64 { return st.cells[i].n }

// SetSettled sets that number.
func (s *Set) SetSettled(st State, i int, n int64) { st.cells[i].n = n }

// Settle takes the tokens of aggregate i out of st, in order. The caller then
// counts those that are new to it, with SetSettled.
func (s *Set) Settle(st State, i int) []string {
	m := st.cells[i].more
	if m == nil {
		return nil
	}
	taken := m.tokens.sorted()
	m.tokens = nil
	return taken
}

// Spill moves up to limit tokens from one State to an empty one, and reports whether there were any.
func (s *Set) Spill(into, from State, limit int) bool {
	moved := 0
	for i := range from.cells {
		held := from.cells[i].read().tokens
		for token := range held {
			if moved == limit {
				return true
			}
			into.cells[i].write().tokens.add(token)
			delete(held, token)
			moved++
		}
	}
	return moved > 0
}

// loadExact reads a count_distinct_exact, and reports whether it is sound.
func (c *cell) loadExact(result value.Value, r *wire.Reader) bool {
	count := 0
	for rest := *r; rest.More(); rest.Text() {
		count++
	}
	if count > 0 {
		c.write().tokens = make(tokens, count)
	}
	for own := wire.NewReader(strings.Clone(r.Rest())); own.More(); r.Require(own.Err() == nil) {
		c.more.tokens[own.Text()] = struct{}{}
	}
	n, whole := result.Int64()
	c.n = n - int64(len(c.read().tokens))
	return whole && c.n >= 0 && r.Err() == nil
}

// Unsettle gives st a token that it has not counted.
func (s *Set) Unsettle(st State, i int, token string) { st.cells[i].write().tokens.add(token) }
