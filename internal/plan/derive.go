package plan

import (
	"slices"

	"github.com/edge/edge/internal/lang/expr"
)

// This file checks what is computed from a finished row or record: `derive`, and an output's headers.

func (g *Group) derives(name string) bool { return slices.Contains(fieldNames(g.Derive), name) }

func (g *Group) checkDerive(d *draft) {
	for i, f := range g.Derive {
		p := d.at.key("derive").key(f.Name)
		known := slices.DeleteFunc(slices.Clone(d.columns), func(name string) bool { return slices.Contains(fieldNames(g.Derive[i:]), name) })
		d.checkFinished(p, f.Expr, "`derive` reads the aggregates, the group's fields and the lines above it", known)
		if u := f.Expr.Uses(); f.Expr != unparsable && (u.Value || u.Time || u.Headers || u.From || u.Topic || u.CDC) {
			d.badValue(p, "`derive` reads a group's row, and of the names with `$` that has only `$key`").mend("Aggregate what you need, as in `latest: max($time)`.")
		}
		if slices.Contains(d.Indexed, f.Name) {
			d.badValue(d.at.key("index"), "`%s` is derived as a row is read, so it can't have an index", f.Name).mend("Index it in a table with `from: %s`.", d.Name)
		}
	}
}

func (d *draft) checkHeaders() {
	if d.To == nil {
		return
	}
	for _, f := range d.To.Headers {
		p := d.at.key("to").key("headers").key(f.Name)
		d.checkFinished(p, f.Expr, "a header reads what `"+d.Name+"` sends", d.columns)
		if u := f.Expr.Uses(); d.Table && f.Expr != unparsable && (u.Headers || u.From || u.Topic || u.CDC) {
			d.badValue(p, "a header reads a table's row, and of the names with `$` that has only `$key`, `$time` and `$value`").mend("Keep what you need in a field of the row.")
		}
	}
}

// checkFinished refuses an expression that reads a field beyond the known ones, if any are.
func (d *draft) checkFinished(p path, e *expr.Expr, what string, known []string) {
	for _, name := range e.Uses().Fields {
		if known != nil && !slices.Contains(known, name) {
			d.badValue(p, "%s, with no field `%s`", what, name).choose(name, known)
		}
	}
}

// StoredFields is Fields, less those of `derive`.
func (n *Node) StoredFields() []string {
	if n.Group == nil {
		return n.Fields()
	}
	return slices.DeleteFunc(n.Fields(), n.Group.derives)
}
