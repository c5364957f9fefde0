package sqlquery

import (
	"errors"
	"hash/maphash"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

const (
	// readCost is what asking a partition costs, in rows.
	readCost = 64
	// leastCopy is the size of the first attempt at a copy, in rows.
	leastCopy = 1024
	// rowOverhead is what a copied row takes beside its texts, with its place in the index.
	rowOverhead = 160
)

// access is one place in a statement's program where a table is read. On the
// inner side of a join that happens for each outer row, and SQLite builds no
// index on a virtual table.
//
// So an access reads from the partitions until it has spent what a copy of the
// table would cost, and from then on from such a copy. A few keys of a large
// table never load it, and a join never scans a table for each row.
type access struct {
	table *table
	terms []term

	first  []condition
	varies []bool // by term: it has had other values than its first
	// spent counts rows read from the partitions. At nextCopy, a copy is tried.
	spent, nextCopy int
	copied          *tableCopy
}

// tableCopy holds the rows that meet an access's constant conditions.
type tableCopy struct {
	// buckets holds them in order, by the hash of the probed columns.
	buckets map[uint64][]state.Row
	probed  []int // terms
	bytes   int
}

// rows returns at least the rows that meet the conditions, or false if they are to be read by f.
func (a *access) rows(s *session, conditions []condition, f query.Filter) ([]state.Row, bool, error) {
	if a.varies == nil {
		a.first, a.varies, a.spent = conditions, make([]bool, len(conditions)), readCost
		return nil, false, nil
	}
	for i, c := range conditions {
		if !a.varies[i] && !slices.Equal(c.values, a.first[i].values) {
			a.varies[i] = true
			if a.copied != nil {
				s.memory -= a.copied.bytes
			}
			a.copied, a.nextCopy = nil, 0
		}
	}
	if a.copied == nil {
		a.spent += readCost
		if a.spent < a.nextCopy || len(f.Keys)+len(f.Where) > 0 && a.spent < leastCopy {
			return nil, false, nil
		}
		if err := a.tryCopy(s, f); err != nil || a.copied == nil {
			return nil, false, err
		}
	}
	var hash uint64
	for _, i := range a.copied.probed {
		hash = mix(hash, conditions[i].values[0], a.table.columns[conditions[i].column].role)
	}
	return a.table.within(a.copied.buckets[hash], f), true, nil
}

// tryCopy copies the table, unless that takes more rows than were spent so far.
func (a *access) tryCopy(s *session, current query.Filter) error {
	t, c := a.table, &tableCopy{buckets: map[uint64][]state.Row{}}
	var constant []condition
	// Where the partitions can narrow each read, a table that is too large needs no copy.
	optional := len(current.Keys)+len(current.Where) > 0
	for i, term := range a.terms {
		switch {
		case !a.varies[i]:
			constant = append(constant, a.first[i])
			continue
		case term.isEqual() && !term.list:
			c.probed = append(c.probed, i)
		}
		role := t.columns[term.column].role
		optional = optional || role.isTime() || role == roleKey && !term.isEqual()
	}
	f, err := t.filter(constant, s.casts)
	if err != nil {
		return err
	}
	allowed := max(a.spent, leastCopy)
	a.nextCopy = 4 * allowed
	reader := newCursor(s, t)
	for row, err := range s.Scan(s.ctx, t.node, f) {
		if err != nil {
			return err
		}
		allowed--
		if allowed < 0 {
			return nil
		}
		c.bytes += rowOverhead + len(row.Key) + len(row.Value)
		if optional && s.memory+c.bytes > s.limits.Memory/2 {
			a.nextCopy = math.MaxInt
			return nil
		} else if s.memory+c.bytes > s.limits.Memory {
			break
		}
		var hash uint64
		reader.moveTo(row)
		for _, i := range c.probed {
			column := a.terms[i].column
			v, err := reader.cell(column)
			if err != nil {
				return err
			}
			hash = mix(hash, v, t.columns[column].role)
		}
		c.buckets[hash] = append(c.buckets[hash], row)
	}
	if s.charge(c.bytes) {
		a.copied = c
	}
	return s.stopped()
}

// within cuts ordered rows to f's range of what they are ordered by first.
func (t *table) within(rows []state.Row, f query.Filter) []state.Row {
	byKey := t.order[0] == roleKey
	from := sort.Search(len(rows), func(i int) bool {
		return (f.From == nil || rows[i].Window >= *f.From) && (!byKey || f.FromKey == nil || rows[i].Key >= *f.FromKey)
	})
	to := sort.Search(len(rows), func(i int) bool {
		return f.To != nil && rows[i].Window > *f.To || byKey && f.ToKey != nil && rows[i].Key > *f.ToKey
	})
	return rows[from:max(from, to)]
}

var seed = maphash.MakeSeed()

// mix adds a value to a hash. Values that are equal under any affinity hash
// alike: so numeric text counts as its number, and numbers by 15 digits, which
// survive the way through text.
func mix(hash uint64, c cell, r role) uint64 {
	var h uint64
	switch n, isNumber := numberIn(c); {
	case r.isTime():
		instant, _ := parseInstant(c.text)
		h = uint64(instant.UnixMilli())
	case !isNumber:
		h = maphash.String(seed, c.text)
	case n != 0:
		if n != math.Trunc(n) || math.Abs(n) >= 1e15 {
			n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'e', 14, 64), 64)
		}
		h = math.Float64bits(n)
	}
	return maphash.Comparable(seed, [2]uint64{hash, h})
}

func numberIn(c cell) (float64, bool) {
	switch c.kind {
	case lib.SQLITE_INTEGER:
		return float64(c.integer), true
	case lib.SQLITE_FLOAT:
		return c.real, true
	}
	text, _, _ := strings.Cut(c.text, "\x00")
	text = strings.TrimSpace(text)
	if text == "" || !strings.Contains("0123456789+-.I", text[:1]) {
		return 0, false // without the cost of an error
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}
