package sqlquery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/lang/sqlname"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
)

// maxFields keeps a table under SQLite's limit of 2,000 columns.
const maxFields = 1990

// table is a store as SQL sees it.
type table struct {
	name    string
	node    *plan.Node
	columns []column
	slots   map[string]int // the column of each field
	order   []role         // in which rows come
	values  *rowjson.Writer
	// learned is nil unless the table's rows tell its columns.
	learned *learned
	// assumed says that it has columns only because a statement names them.
	assumed bool
}

type column struct {
	name string
	role role
	// field is the row's field of a roleField, and source names it in messages.
	field, source string
	// fractional makes a whole number a REAL like its neighbours, so that dividing it doesn't round.
	fractional bool
	// hidden leaves it out of SELECT *.
	hidden bool
}

// role says where a column's value comes from.
type role uint8

const (
	roleKey role = iota
	roleStart
	roleEnd
	roleField
	roleValue // the whole value, as JSON
)

func (r role) isTime() bool { return r == roleStart || r == roleEnd }

var fractionalAggregates = []string{"avg", "stddev", "percentile"}

func tablesOf(p *plan.Plan) []*table {
	var tables []*table
	taken := sqlname.Taken{}
	for _, n := range p.Nodes {
		if !n.Table {
			continue
		}
		name := n.Name
		if strings.HasPrefix(strings.ToLower(name), "sqlite_") {
			name = "_" + name
		}
		t := newTable(taken.Claim(name), n, nil)
		if n.Fields() == nil && hasSchema(n) {
			t.learned = &learned{}
		}
		tables = append(tables, t)
	}
	return tables
}

// newTable gives a table whose fields vary a column for each of found, after its value.
func newTable(name string, n *plan.Node, found []string) *table {
	t := &table{name: name, node: n, slots: map[string]int{}, order: []role{roleKey}, values: rowjson.New(n)}
	t.columns = []column{{name: "key", role: roleKey}}
	fields, boundsAt := n.Fields(), 1
	if fields == nil || len(fields) > maxFields {
		t.columns = append(t.columns, column{name: "value", role: roleValue})
		for _, field := range n.Indexed {
			if !slices.Contains(found, field) {
				found = append(slices.Clip(found), field)
			}
		}
		for _, field := range found {
			t.columns = append(t.columns, column{name: field, role: roleField, field: field})
		}
	} else {
		for _, field := range fields {
			t.columns = append(t.columns, column{name: field, role: roleField, field: field})
		}
		if n.Group != nil {
			boundsAt = len(t.columns) - len(n.Group.Aggregates) - len(n.Group.Derive)
			for i, a := range n.Group.Aggregates {
				t.columns[boundsAt+i].fractional = slices.Contains(fractionalAggregates, a.Func)
			}
		}
	}
	taken := sqlname.Taken{"key": true, "value": t.columns[len(t.columns)-len(found)-1].role == roleValue}
	if query.Windowed(n) {
		t.columns = slices.Insert(t.columns, boundsAt, column{name: taken.Claim(rowjson.WindowStart), role: roleStart}, column{name: taken.Claim(rowjson.WindowEnd), role: roleEnd})
		t.order = []role{roleStart, roleKey}
	}
	for i := range t.columns {
		c := &t.columns[i]
		if c.role == roleField {
			c.name, t.slots[c.field] = taken.Claim(c.field), i
		}
		c.source = t.name + "." + c.name
	}
	return t
}

// indexed reports whether partitions find rows by the value of that column.
func (t *table) indexed(c column) bool {
	return c.role == roleField && slices.Contains(t.node.Indexed, c.field)
}

// create returns the statement that makes the session's table of that number.
func (t *table) create(number int) string {
	return fmt.Sprintf("CREATE VIRTUAL TABLE %s USING %s(%d);", sqlname.Quote(t.name), moduleName, number)
}

// declaration describes the virtual table.
func (t *table) declaration() string {
	var columns, primary []string
	for _, c := range t.columns {
		kind := ""
		switch c.role {
		case roleKey:
			kind = " TEXT"
		case roleStart, roleEnd:
			kind = " TEXT COLLATE " + instantCollation
		}
		if c.hidden {
			kind = " HIDDEN"
		}
		columns = append(columns, sqlname.Quote(c.name)+kind)
		if slices.Contains(t.order, c.role) {
			primary = append(primary, sqlname.Quote(c.name))
		}
	}
	return fmt.Sprintf("CREATE TABLE x(%s, PRIMARY KEY(%s)) WITHOUT ROWID", strings.Join(columns, ", "), strings.Join(primary, ", "))
}
