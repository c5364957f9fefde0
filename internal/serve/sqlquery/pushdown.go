package sqlquery

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/lang/window"
	"github.com/edge/edge/internal/serve/query"
)

// maxKeys is the longest list of keys that is cheaper to look up than to scan for.
const maxKeys = 2000

// term is the part of a condition that is known when the statement is compiled.
type term struct {
	column int
	op     uint8 // SQLITE_INDEX_CONSTRAINT_EQ and the like
	list   bool  // IN
}

func (t term) isEqual() bool { return t.op == lib.SQLITE_INDEX_CONSTRAINT_EQ }
func (t term) isLower() bool {
	return t.isEqual() || t.op == lib.SQLITE_INDEX_CONSTRAINT_GT || t.op == lib.SQLITE_INDEX_CONSTRAINT_GE
}
func (t term) isUpper() bool {
	return t.isEqual() || t.op == lib.SQLITE_INDEX_CONSTRAINT_LT || t.op == lib.SQLITE_INDEX_CONSTRAINT_LE
}

// condition is a term with its value, or for IN its values. A null fits
// nothing, and is left out.
type condition struct {
	term
	values []cell
}

// offer answers the planner: which conditions help to read t, and at what cost.
func (s *session) offer(t *table, p uintptr) {
	info := sqlite.At[lib.Tsqlite3_index_info](p)
	usage := sqlite.Array[lib.Tsqlite3_index_constraint_usage](info.FaConstraintUsage, info.FnConstraint)
	a := &access{table: t}
	var words []string
	// The sizes are guesses that only rank the plans. A read by key asks one
	// partition; any other asks all of them, or holds the table in memory.
	rows, overhead := 1e6, 1000.0
	for i, c := range sqlite.Array[lib.Tsqlite3_index_constraint](info.FaConstraint, info.FnConstraint) {
		term := term{column: int(c.FiColumn), op: c.Fop, list: lib.Xsqlite3_vtab_in(s.TLS, p, int32(i), -1) != 0}
		distrusted := term.list && s.noLists || term.isEqual() && s.noEqualities
		if c.Fusable == 0 || c.FiColumn < 0 || distrusted || !t.takes(term, libc.GoString(lib.Xsqlite3_vtab_collation(s.TLS, p, int32(i)))) {
			continue
		}
		if term.list {
			lib.Xsqlite3_vtab_in(s.TLS, p, int32(i), 1)
		}
		a.terms = append(a.terms, term)
		usage[i].FargvIndex = int32(len(a.terms))
		column := t.columns[term.column]
		switch {
		case !term.isEqual():
			rows /= 4
		case column.role == roleKey:
			rows, overhead = rows/1e5, 10
		case t.indexed(column):
			rows /= 1e4
		default:
			rows /= 100
		}
		if column.role == roleKey || column.role.isTime() || t.indexed(column) {
			words = append(words, column.name+operators[term.op])
		}
	}
	info.FestimatedRows, info.FestimatedCost = int64(rows)+1, rows+overhead
	info.ForderByConsumed = libc.Bool32(t.comesInOrder(sqlite.Array[lib.Tsqlite3_index_orderby](info.FaOrderBy, info.FnOrderBy)))
	info.FidxNum, s.accesses = int32(len(s.accesses)), append(s.accesses, a)
	const accessSize = 256
	s.charge(accessSize)

	// EXPLAIN QUERY PLAN shows this.
	text := strings.Join(words, " ") + "\x00"
	info.FidxStr = lib.Xsqlite3_malloc(s.TLS, int32(len(text)))
	if info.FidxStr != 0 {
		copy(sqlite.Array[byte](info.FidxStr, int32(len(text))), text)
		info.FneedToFreeIdxStr = 1
	}
}

var operators = map[uint8]string{
	lib.SQLITE_INDEX_CONSTRAINT_EQ: "=",
	lib.SQLITE_INDEX_CONSTRAINT_GT: ">", lib.SQLITE_INDEX_CONSTRAINT_GE: ">=",
	lib.SQLITE_INDEX_CONSTRAINT_LT: "<", lib.SQLITE_INDEX_CONSTRAINT_LE: "<=",
}

// takes reports whether a term, compared by that collation, can narrow a read.
func (t *table) takes(term term, collation string) bool {
	role := t.columns[term.column].role
	switch {
	case operators[term.op] == "":
		return false
	case role.isTime():
		return strings.EqualFold(collation, instantCollation)
	}
	// Even without an index, a field's value finds a join's rows in memory.
	return strings.EqualFold(collation, "BINARY") && (role == roleKey || term.isEqual() && !term.list)
}

func (t *table) comesInOrder(by []lib.Tsqlite3_index_orderby) bool {
	if len(by) > len(t.order) {
		return false
	}
	for i, o := range by {
		if o.Fdesc != 0 || o.FiColumn < 0 || t.columns[o.FiColumn].role != t.order[i] {
			return false
		}
	}
	return true
}

// conditions reads the values of a's terms.
func (s *session) conditions(a *access, arguments []uintptr) []condition {
	all := make([]condition, len(a.terms))
	for i, term := range a.terms {
		all[i].term = term
		isKey := a.table.columns[term.column].role == roleKey
		add := func(v uintptr) {
			c := s.read(v)
			if c.isNumber() && isKey && !s.casts {
				c = textCell(s.readText(v)) // as the key's affinity will make it
			}
			if c != null {
				all[i].values = append(all[i].values, c)
			}
		}
		if !term.list {
			add(arguments[i])
			continue
		}
		for next := lib.Xsqlite3_vtab_in_first; ; next = lib.Xsqlite3_vtab_in_next {
			v, code := s.Out(func(out uintptr) int32 { return next(s.TLS, arguments[i], out) })
			if code != lib.SQLITE_OK {
				if code != lib.SQLITE_DONE {
					s.check(errors.New("reading the list of IN: " + libc.GoString(lib.Xsqlite3_errstr(s.TLS, code))))
				}
				break
			}
			add(v)
		}
	}
	return all
}

// filter returns a filter that keeps at least the rows which meet the
// conditions, each of which has a value.
func (t *table) filter(conditions []condition, casts bool) (f query.Filter, err error) {
	for _, c := range conditions {
		switch column := t.columns[c.column]; {
		case column.role == roleKey:
			narrowKeys(&f, c)
		case t.indexed(column) && !casts: // under which " 7" equals 7
			t.narrowByIndex(&f, column.field, c.values[0])
		case column.role.isTime():
			if err := t.narrowWindows(&f, c); err != nil {
				return f, err
			}
		}
	}
	return f, nil
}

// narrowByIndex needs only one index, since SQLite compares every row that it gets.
func (t *table) narrowByIndex(f *query.Filter, field string, v cell) {
	c := query.Condition{Field: field, Value: v.text, Loose: true}
	switch {
	case v.kind == lib.SQLITE_INTEGER:
		c.Value = strconv.FormatInt(v.integer, 10)
	case v.kind == lib.SQLITE_FLOAT && !math.IsInf(v.real, 0):
		c.Value = strconv.FormatFloat(v.real, 'g', -1, 64)
	case v.kind != lib.SQLITE_TEXT, strings.HasPrefix(v.text, "["), strings.HasPrefix(v.text, "{"):
		return // SQL sees a list or an object as a text, and an index has neither.
	}
	if f.Where == nil && c.Indexed(t.node) {
		f.Where = []query.Condition{c}
	}
}

func narrowKeys(f *query.Filter, c condition) {
	if len(c.values) > maxKeys {
		return
	}
	keys := make([]string, len(c.values))
	for i, v := range c.values {
		if v.kind != lib.SQLITE_TEXT {
			return
		}
		keys[i] = v.text
	}
	switch {
	case c.isEqual():
		if f.Keys == nil || len(keys) < len(f.Keys) {
			f.Keys = keys
		}
	case c.isLower() && (f.FromKey == nil || keys[0] > *f.FromKey):
		f.FromKey = &keys[0]
	case c.isUpper() && (f.ToKey == nil || keys[0] < *f.ToKey):
		f.ToKey = &keys[0]
	}
}

func (t *table) narrowWindows(f *query.Filter, c condition) error {
	from, to := int64(math.MaxInt64), int64(math.MinInt64)
	for _, v := range c.values {
		instant, ok := parseInstant(v.text)
		if !ok {
			return notATime(v)
		}
		from, to = min(from, instant.UnixMilli()), max(to, instant.UnixMilli())
	}
	lower := c.isLower()
	if t.columns[c.column].role == roleEnd {
		// No window starts after its end. How long before is known only where all are as long.
		w := t.node.Window()
		if even := (w.Kind == window.Tumbling || w.Kind == window.Hopping) && w.Size > 0 && w.Zone() == ""; even {
			from, to = from-w.Size, to-w.Size
		} else {
			lower = false
		}
	}
	if lower && (f.From == nil || from > *f.From) {
		f.From = &from
	}
	if c.isUpper() && (f.To == nil || to < *f.To) {
		f.To = &to
	}
	return nil
}
