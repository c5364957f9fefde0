package plan

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/expr"
)

// Limits on a pipeline.
const (
	// MaxPartitions is the most that a pipeline can have.
	MaxPartitions = 256
	maxNodes      = 1000
	maxFields     = 1000 // of one step; SQLite allows 2,000 columns
	maxKeyParts   = 64
	maxSteps      = 64
	maxTimes      = 1000
	maxName       = 128
	maxTopic      = 249 // Kafka's
)

// Compile checks a Spec, which it does not change. Its error is an [Errors], with every fault that is not the result of another.
func Compile(spec *Spec) (*Plan, error) { return compile(spec, nil) }

func compile(spec *Spec, schemas map[string]format.Texts) (*Plan, error) {
	c := &compiler{schemas: schemas, file: spec.file, plan: &Plan{Name: spec.Name, Partitions: spec.Partitions, spec: *spec}}
	if c.file == nil {
		c.file = &file{}
	}
	c.errs = slices.Clone(c.file.errs)
	c.header(spec)
	c.dropped(spec.Dropped)
	if len(spec.Streams)+len(spec.Tables) <= maxNodes {
		c.declare("streams", spec.Streams)
		c.declare("tables", spec.Tables)
	}
	for _, d := range c.drafts {
		d.input()
		d.steps()
		d.table()
		d.output()
		d.edit()
		d.goSteps()
		d.lastStep()
	}
	c.topics()
	for _, d := range c.order() {
		d.Index = len(c.plan.Nodes)
		c.plan.Nodes = append(c.plan.Nodes, d.Node)
		if !d.broken {
			d.inherit()
			d.check()
			d.checkOutputKey()
		}
	}
	if len(c.errs) > 0 {
		return nil, c.errs.sorted()
	}
	return c.plan, nil
}

type compiler struct {
	// schemas, by path, stand in for the files of a stored plan.
	schemas map[string]format.Texts

	file   *file
	plan   *Plan
	drafts []*draft // as written
	byName map[string]*draft
	errs   Errors

	envelopeUses []path // of $cdc
}

// draft is a node on its way from the Spec to the Plan.
type draft struct {
	*Node
	*compiler
	spec *NodeSpec
	at   path

	// broken says that a reported fault hides what kind of node this is, so that checking it,
	// or its readers, against other nodes would report faults that aren't there.
	broken bool

	graceless bool     // it has been reported that it needs a grace
	selected  []string // the fields after Transform, if they are known
}

var (
	pipelineName = regexp.MustCompile(`^\w[\w.-]*$`)
	nodeName     = regexp.MustCompile(`^\w+$`)
	topicName    = regexp.MustCompile(`^[\w.-]+$`)
)

func (c *compiler) header(spec *Spec) {
	switch {
	case spec.Name == "":
		c.missing("", "the pipeline has no `name`").mend("Add a line such as `name: orders`. It names the consumer group and the internal topics.")
	case !pipelineName.MatchString(spec.Name) || len(spec.Name) > maxName:
		c.badValue("name", "`%s` can't name a pipeline", spec.Name).
			mend("Use up to %d of A-Z, a-z, 0-9 and `_`, with `-` and `.` after the first. A variable is written ${VAR}.", maxName)
	}
	if spec.Partitions < 0 || spec.Partitions > MaxPartitions {
		c.badValue("partitions", "`partitions` must be from 1 to %d", MaxPartitions).mend("It need not match the topics' partitions, and can be left out.")
	}
	switch count := len(spec.Streams) + len(spec.Tables); {
	case count == 0:
		c.missing("", "the pipeline has no streams and no tables").mend("Add one under `streams` or `tables`, with a `topic`.")
	case count > maxNodes:
		c.badKey("", "the pipeline has %d nodes, and the limit is %d", count, maxNodes).mend("Split it into several.")
	}
}

func (c *compiler) declare(section path, specs []NodeSpec) {
	if c.byName == nil {
		c.byName = map[string]*draft{}
	}
	for i := range specs {
		name := specs[i].Name
		d := &draft{Node: &Node{Name: name, ID: name, Table: section == "tables"}, compiler: c, spec: &specs[i], at: section.key(name)}
		d.broken = c.file.unread[d.at]
		twin := slices.IndexFunc(c.drafts, func(other *draft) bool { return strings.EqualFold(other.Name, name) })
		switch {
		case !nodeName.MatchString(name) || len(name) > maxName:
			c.badKey(d.at, "`%s` can't name a stream or table", name).mend("Use up to %d of A-Z, a-z, 0-9 and `_`.", maxName)
		case strings.HasPrefix(strings.ToLower(name), "sqlite_"):
			c.badKey(d.at, "SQLite keeps names that begin with `sqlite_` for itself").mend("Rename `%s`.", name)
		case twin >= 0:
			c.badKey(d.at, "the name `%s` is taken by %s", name, c.drafts[twin].title()).mend("Rename one. Streams and tables share their names, whatever the case.")
			d.broken, c.drafts[twin].broken = true, true
		}
		c.drafts = append(c.drafts, d)
		c.byName[name] = cmp.Or(c.byName[name], d)
	}
}

func (n *Node) kind() string {
	if n.Table {
		return "table"
	}
	return "stream"
}

func (n *Node) title() string { return "the " + n.kind() + " `" + n.Name + "`" }

// badKey reports a fault at the key of p, or of the nearest part around it that the file has.
func (c *compiler) badKey(p path, format string, args ...any) *Error {
	return c.report(p, c.place(p).key, format, args...)
}

// badValue reports a fault at the value of p, unless reading it has failed already.
func (c *compiler) badValue(p path, format string, args ...any) *Error {
	if c.file.unread[p] {
		return new(Error)
	}
	return c.report(p, c.place(p).value, format, args...)
}

// refused reports the error that another package has for the value of p, which holds its own mend.
func (c *compiler) refused(p path, err error) { _ = c.badValue(p, "%v", err) }

// missing reports that p lacks a key, unless that may be one that could not be read.
func (c *compiler) missing(p path, format string, args ...any) *Error {
	if c.file.unread[p] || p.last() == "0" && c.file.unread[p.parent()] {
		return new(Error)
	}
	return c.badKey(p, format, args...)
}

func (c *compiler) place(p path) place {
	for {
		if at, ok := c.file.places[p]; ok || p == "" {
			return at
		}
		p = p.parent()
	}
}

func (c *compiler) report(p path, n *yaml.Node, format string, args ...any) *Error {
	e := &Error{File: c.file.name, Path: string(p), Message: fmt.Sprintf(format, args...)}
	if n != nil {
		e.Line, e.Column, e.text = n.Line, n.Column, c.file.line(n.Line)
	}
	c.errs = append(c.errs, e)
	return e
}

// unparsable stands in for an expression with a fault, so that the checks after it can go on.
var unparsable = expr.Native("unparsable", nil)

// expression returns nil for one that is not given.
func (c *compiler) expression(p path, e Expression) *expr.Expr {
	if e.Ready != nil || !e.given() {
		return e.Ready
	}
	parsed, err := expr.Parse(e.Source)
	if err != nil {
		c.badSource(p, e.Source, err)
		return unparsable
	}
	if parsed.Uses().CDC {
		c.envelopeUses = append(c.envelopeUses, p)
	}
	return parsed
}

// required is expression for one that must be given.
func (c *compiler) required(p path, e Expression) *expr.Expr {
	if !e.given() && !c.file.unread[p.parent()] {
		c.missing(p, "`%s` has no expression", keyName(p)).mend("Give it one.")
	}
	return cmp.Or(c.expression(p, e), unparsable)
}

// badSource reports a fault in an expression or aggregate, at its very character if the file has the source verbatim.
func (c *compiler) badSource(p path, source string, err error) {
	e := c.badValue(p, "%v", err)
	n := c.place(p).value
	if n == nil {
		return
	}
	rest := c.file.rest(n)
	if after, ok := strings.CutPrefix(rest, source); ok && unfinished(source) && strings.HasPrefix(strings.TrimLeft(after, " \t"), "#") {
		e.mend("YAML takes ` #` for the start of a comment. Quote the whole expression: %s", quoted(rest))
	}
	syntax, ok := errors.AsType[*expr.SyntaxError](err)
	if start := strings.Index(rest, source); ok && (start == 0 || start == 1) {
		e.Column += start + utf8.RuneCountInString(source[:min(max(syntax.Offset, 0), len(source))])
	}
}

// condition is an expression that must be able to be true or false.
func (c *compiler) condition(p path, e Expression) *expr.Expr {
	parsed := c.expression(p, e)
	if parsed == nil {
		return nil
	}
	if v, ok := parsed.Constant(); ok && v.String() != "true" && v.String() != "false" {
		c.badValue(p, "`%s` needs a condition, and this is always %s", p.last(), v).mend("Write a test such as `amount > 0`.")
	}
	return parsed
}

// parts compiles a key.
func (c *compiler) parts(p path, list []Expression) (parts []*expr.Expr) {
	if len(list) > maxKeyParts {
		c.badKey(p, "a key may have at most %d parts", maxKeyParts).mend("Use fewer.")
	}
	for i, e := range list {
		parts = append(parts, c.part(p.item(i), e))
	}
	return parts
}

func (c *compiler) part(p path, e Expression) *expr.Expr {
	parsed := c.required(p, e)
	if v, ok := parsed.Constant(); ok && v.IsNull() {
		c.badValue(p, "this part of a key is always null, so no record would have a key").mend("Name a field, or remove it.")
	}
	return parsed
}

func isKey(e *expr.Expr) bool { return e.Canonical() == "$key" }

func (c *compiler) assignments(p path, specs []FieldSpec) (fields []Field) {
	if !c.fewFields(p, len(specs)) {
		return nil
	}
	for i, f := range specs {
		c.fieldName(p.key(f.Name), f.Name, slices.ContainsFunc(specs[:i], func(g FieldSpec) bool { return g.Name == f.Name }))
		fields = append(fields, Field{f.Name, c.required(p.key(f.Name), f.Expr)})
	}
	return fields
}

func (c *compiler) fewFields(p path, count int) bool {
	if count > maxFields {
		c.badKey(p, "`%s` has %d entries, and the limit is %d", p.last(), count, maxFields).mend("Spread them over several nodes.")
	}
	return count <= maxFields
}

func (c *compiler) fieldName(p path, name string, repeated bool) {
	switch {
	case name == "" || printable(name) != name:
		c.badKey(p, "%q can't name a field", name).mend("Use at least one character, and only visible ones.")
	case name[0] == '$':
		c.badKey(p, "`%s` can't name a field: names with `$` are built in", name).mend("Rename it. The step `key` changes a record's key, and a source's `time` sets its time.")
	case repeated:
		c.badKey(p, "`%s` is given twice", name).mend("Remove or rename one of them.")
	}
}

// aggregates keeps only the name of one with a fault.
func (c *compiler) aggregates(p path, specs []AggregateSpec) (list []*agg.Spec) {
	if !c.fewFields(p, len(specs)) {
		specs = nil
	}
	for i, s := range specs {
		c.fieldName(p.key(s.Name), s.Name, slices.ContainsFunc(specs[:i], func(t AggregateSpec) bool { return t.Name == s.Name }))
		if s.Ready != nil {
			renamed := *s.Ready
			renamed.Name = s.Name
			list = append(list, &renamed)
		} else if a, err := agg.Parse(s.Name, s.Source); err == nil {
			list = append(list, a)
		} else {
			c.badSource(p.key(s.Name), s.Source, err)
			list = append(list, &agg.Spec{Name: s.Name})
		}
	}
	return list
}

func (c *compiler) duration(p path, text string) (ms int64, ok bool) {
	ms, err := eventtime.ParseDuration(text)
	if err != nil {
		c.refused(p, err)
	}
	return ms, err == nil
}

// span is a duration that the step at p must have under key.
func (c *compiler) span(p path, key, text string) int64 {
	if text == "" {
		c.missing(p, "`%s` needs `%s`", p.last(), key).mend("Add a duration such as `%s: 10m`.", key)
		return 0
	}
	ms, _ := c.duration(p.key(key), text)
	return ms
}

// choice returns text, or the first of the options if it is empty or none of them.
func (c *compiler) choice(p path, text string, options ...string) string {
	if slices.Contains(options, text) {
		return text
	}
	if text != "" {
		c.badValue(p, "unknown %s `%s`", p.last(), text).choose(text, options)
	}
	return options[0]
}
