package sqlquery

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
)

// Rows that were written with a schema, or captured from a database, all have the
// fields of their day. So a table's columns are those of the present schema and of its
// first rows, and one that only some rows have is looked for further on.
const sampleRows, searchRows = 100, 100_000

// hasSchema reports whether n's rows are those of a topic with a schema or with CDC, at most with fields added.
func hasSchema(n *plan.Node) bool {
	switch {
	case n.Group != nil || n.Process != nil || n.Map != nil || n.Emitted || query.Windowed(n):
		return false
	case n.Source != nil:
		return n.Source.Debezium || n.Source.Format.HasSchema()
	}
	return !slices.ContainsFunc(n.From, func(input *plan.Node) bool { return !hasSchema(input) })
}

// declared returns the fields that the schemas of n's topics name.
func declared(n *plan.Node, env *format.Env) (fields []string) {
	if s := n.Source; s != nil && s.Records == nil && !s.IsPattern() {
		return s.Format.Of(s.Topic).SchemaFields(env, s.Debezium)
	}
	for _, input := range n.From {
		fields = append(fields, declared(input, env)...)
	}
	return fields
}

// learned is the fields that are known of a table, in the order of their first sight.
type learned struct {
	mu     sync.Mutex
	fields []string
}

func (l *learned) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.fields)
}

// study reads a sample of t, and then on until it has seen a field, if one is wanted. It reports whether t has rows.
func (l *learned) study(ctx context.Context, r Request, t *table, wanted string) (filled bool, err error) {
	known, rows := map[string]bool{}, 0
	for row, err := range r.Scan(ctx, t.node, query.Filter{}) {
		if err != nil {
			return false, err
		}
		for name := range value.Trusted(row.Value).Fields() {
			if !known[name] {
				known[name] = true
				l.add(strings.Clone(name))
			}
			if strings.EqualFold(name, wanted) {
				wanted = ""
			}
		}
		rows++
		if rows >= sampleRows && wanted == "" || rows == searchRows {
			break
		}
	}
	return rows > 0, nil
}

func (l *learned) add(field string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.fields) < maxFields && !strings.Contains(field, "\x00") && !slices.Contains(l.fields, field) {
		l.fields = append(l.fields, field)
	}
}

// schema is the tables that one statement is given.
type schema []*table

// star may match too much, which costs only speed.
var star = regexp.MustCompile(`(?i)\*\s*(,|from\b|--|/\*)`)

func (e *Engine) schemaFor(ctx context.Context, r Request) (tables schema) {
	lower := strings.ToLower(r.SQL)
	for _, t := range e.tables {
		// A name has only word characters, so it stands in any statement that uses it.
		if !strings.Contains(lower, strings.ToLower(t.name)) || !r.MayRead(t.node.Name) {
			continue
		}
		if t.learned != nil {
			t = t.studied(ctx, r)
		}
		tables = append(tables, t)
	}
	return tables
}

// studied returns t with the columns that a statement may ask for without naming them.
func (t *table) studied(ctx context.Context, r Request) *table {
	if r.SomeKeys { // The names of other keys' fields are not the caller's to see.
		own := *t
		own.learned, t = &learned{}, &own
	}
	unknown := len(t.learned.all()) == 0
	if unknown {
		for _, field := range declared(t.node, r.Formats) {
			t.learned.add(field)
		}
	}
	// The table's name may be there for another reason, so an error is left for the statement itself to meet.
	if unknown || star.MatchString(r.SQL) {
		_, _ = t.learned.study(ctx, r, t, "")
	}
	return t.with()
}

// with returns t with the columns that have been learned, and more.
func (t *table) with(more ...string) *table {
	fields := t.learned.all()
	for _, c := range t.columns {
		if c.role == roleField && !slices.Contains(fields, c.field) {
			fields = append(fields, c.field)
		}
	}
	wider := newTable(t.name, t.node, append(fields, more...))
	wider.learned, wider.assumed = t.learned, t.assumed
	return wider
}

func (t *table) has(name string) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

// warnOfAssumed tells that a misspelt column would have passed.
func (s *session) warnOfAssumed() {
	for _, t := range s.declared {
		if t.assumed {
			s.reals.warn(t.name, "%s has no rows yet, so it is taken to have any column that the statement names and no other table has")
		}
	}
}

// find looks for a column that is unknown, and gives it to the tables that have it.
// Failing that, a table without rows gets it, as it has nothing to tell by.
func (s schema) find(ctx context.Context, r Request, unknown *Error) error {
	found, empty := false, -1
	for i, t := range s {
		// Only a statement that asks for it gets this column, whose name json_each has too.
		if strings.EqualFold(unknown.column, "value") && !t.has("value") && t.node.Group == nil {
			wider := *t
			wider.columns = append(slices.Clip(t.columns), column{name: "value", role: roleValue, source: t.name + ".value", hidden: true})
			s[i], found = &wider, true
		}
		if t.learned == nil || s[i].has(unknown.column) || len(t.columns) >= maxFields {
			continue
		}
		filled, err := t.learned.study(ctx, r, t, unknown.column)
		if err != nil {
			return err
		}
		s[i] = t.with()
		found = found || s[i].has(unknown.column)
		if !filled && empty < 0 {
			empty = i
		}
	}
	if !found && empty >= 0 {
		s[empty] = s[empty].with(unknown.column)
		s[empty].assumed = true
		found = s[empty].has(unknown.column)
	}
	if !found {
		return unknown
	}
	return nil
}
