package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/expr"
)

// Warnings says where a valid pipeline is likely to give wrong numbers.
func (p *Plan) Warnings() (all []string) {
	for _, n := range p.Nodes {
		all = append(all, n.doubts()...)
	}
	return all
}

func (n *Node) doubts() (all []string) {
	if w := n.countsUpdates(); w != "" {
		all = append(all, w)
	}
	if n.Source != nil && n.Source.Now {
		all = append(all, n.Name+" has `time: now()`, so its results are not repeatable: a backlog, a backfill or a replay puts its records in other windows")
	}
	return append(all, n.readsAbsent()...)
}

// readsAbsent warns of each field that n reads and its inputs are known to lack,
// as when a table of days sums the field that the hours were summed from.
// In a key, that is an error.
func (n *Node) readsAbsent() (all []string) {
	known := n.inputColumns()
	for _, step := range n.Steps[:slices.IndexFunc(n.Steps, func(s Step) bool { _, is := s.(*Transform); return is })] {
		known = step.fields(known)
	}
	if known == nil || n.Map != nil {
		return nil
	}
	known = plus(known, slices.Concat(fieldNames(n.Set), fieldNames(n.Select))...)
	read := slices.Concat(Exprs(n.Set), []*expr.Expr{n.Where}, Exprs(n.Select))
	if n.Group != nil {
		for _, a := range n.Group.Aggregates {
			read = append(read, a.Args...)
		}
	}
	var absent []string
	for _, e := range read {
		if e != nil {
			absent = with(absent, e.Uses().Fields...)
		}
	}
	for _, name := range absent {
		if !slices.Contains(known, name) {
			all = append(all, fmt.Sprintf("%s reads the field %q, which is always null there: its input has only %.300s", n.Name, name, strings.Join(known, ", ")))
		}
	}
	return all
}

// countsUpdates warns of a node that adds up, as if they were records, the
// intermediate versions of an aggregate's rows.
func (n *Node) countsUpdates() string {
	var functions []string
	if n.Group != nil && !n.Follows() {
		for _, a := range n.Group.Aggregates {
			functions = append(functions, a.Func)
		}
	}
	if over := StepOf[*Over](n); over != nil {
		for _, a := range over.Aggregates {
			functions = append(functions, a.Func)
		}
	}
	adds := func(function string) bool {
		return !slices.Contains([]string{"min", "max", "min_by", "max_by", "last"}, function)
	}
	table := n.updatesOf()
	if table == nil || !slices.ContainsFunc(functions, adds) {
		return ""
	}
	return fmt.Sprintf("%s counts every update of a row of %s again, so its numbers come out too high: %s", n.Name, table.Name, table.insteadOfUpdates())
}

// updatesOf returns the aggregate whose updates reach n as a stream's records, or nil.
func (n *Node) updatesOf() *Node {
	for _, in := range n.From {
		table := in
		for table.Group == nil && table.Follows() {
			table = table.From[0]
		}
		switch {
		case n.Emitted:
		case table.Group != nil && !in.Final:
			return table
		case !in.Table:
			if table = in.updatesOf(); table != nil {
				return table
			}
		}
	}
	return nil
}

func (n *Node) insteadOfUpdates() string {
	advice := fmt.Sprintf("aggregate in a table with `from: %s`, where an update replaces the row's last value", n.Name)
	if n.windowed() {
		advice += fmt.Sprintf(", or give %s `emit: final` and a `grace`, so that a stream gets each window once", n.Name)
	}
	return advice
}
