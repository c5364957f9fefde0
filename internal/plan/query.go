package plan

import (
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/window"
)

// The fields that every row of a windowed table has.
const (
	windowStart = "window_start"
	windowEnd   = "window_end"
)

// Node returns the node of exactly that name, or nil.
func (p *Plan) Node(name string) *Node {
	for _, n := range p.Nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// Topics returns the source topics, sorted, each once.
func (p *Plan) Topics() []string {
	var topics []string
	for _, n := range p.Nodes {
		if n.Source != nil && !n.Source.IsPattern() {
			topics = append(topics, n.Source.Topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// SourceOf returns how a file's records are to be written to a topic, or nil if
// the pipeline doesn't read it. Text says least about that, so it comes last.
func (p *Plan) SourceOf(topic string) (source *Source) {
	for _, n := range p.Nodes {
		if n.Source != nil && n.Source.Reads(topic) && (source == nil || source.Format.Name == "text") {
			source = n.Source
		}
	}
	return source
}

// OutputTopics returns the topics named by `to`, sorted, each once.
func (p *Plan) OutputTopics() []string {
	var topics []string
	for _, n := range p.Nodes {
		if n.To != nil {
			topics = append(topics, n.To.Topic)
		}
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// Changelog is the topic that holds the state.
func (p *Plan) Changelog() string { return p.Name + "-changelog" }

// Shuffle is the topic whose partitions are the inboxes.
func (p *Plan) Shuffle() string { return p.Name + "-shuffle" }

// Rejected is the topic for records that can't be used.
func (p *Plan) Rejected() string { return p.Name + "-rejected" }

// Follows reports whether n is a table that reads tables.
func (n *Node) Follows() bool { return n.Table && len(n.From) > 0 && n.From[0].Table }

// TakesRows reports whether n's steps see rows, which can change and go, and not records.
// That is so where it follows tables, or reads a topic as a table.
func (n *Node) TakesRows() bool {
	return n.Follows() || n.Table && n.Source != nil && n.Group == nil && n.Process == nil
}

// Window returns the window of n's rows: its own, or that of the table that it follows without grouping.
func (n *Node) Window() window.Spec {
	switch {
	case n.Group != nil:
		return n.Group.Window
	case n.Follows():
		return n.From[0].Window()
	}
	return window.Spec{}
}

func (n *Node) windowed() bool { return n.Window().Kind != window.None }

// Inputs returns all that n reads or joins.
func (n *Node) Inputs() []*Node {
	if n.With == nil {
		return n.From
	}
	return append(slices.Clip(n.From), n.With)
}

// Topics lists the source topics on which the node's output depends.
func (n *Node) Topics() []string {
	topics := n.OwnTopics()
	if n.With != nil {
		topics = append(topics, n.With.Topics()...)
	}
	slices.Sort(topics)
	return slices.Compact(topics)
}

// OwnTopics is Topics, less those that only the node's own join reads.
func (n *Node) OwnTopics() []string {
	if n.Source != nil {
		return []string{n.Source.Topic + n.Source.Feed}
	}
	var topics []string
	for _, parent := range n.From {
		if parent.LooksUp() {
			topics = append(topics, parent.OwnTopics()...)
		} else {
			topics = append(topics, parent.Topics()...)
		}
	}
	return topics
}

// KeyedBy reports whether a record surely goes to the row of the key that by, or
// $key, gives for it before the Transform.
func (n *Node) KeyedBy(by []*expr.Expr) bool {
	key := n.Key
	if g := n.Group; g != nil && (len(g.By) != 1 || !isKey(g.By[0].Expr)) {
		key = Exprs(g.By)
		if key == nil {
			return false
		}
	}
	for _, e := range key {
		uses := e.Uses()
		if uses.Value || uses.Key && n.Key != nil && n.Group != nil || len(uses.Fields) > 0 && n.Map != nil {
			return false
		}
		for _, f := range slices.Concat(n.Set, n.Select) {
			if slices.Contains(uses.Fields, f.Name) && !slices.Equal(f.Expr.Path(), []string{f.Name}) {
				return false
			}
		}
	}
	return canonical.key(key) == canonical.key(by)
}

// Fields returns the fields of n's values in order, without the bounds of a row's window.
// It is nil if only the data tells them. No two differ by case alone.
func (n *Node) Fields() []string {
	var fields []string
	seen := map[string]bool{}
	for _, name := range n.columns {
		if n.windowed() && (name == windowStart || name == windowEnd) {
			continue
		}
		if seen[strings.ToLower(name)] {
			return nil
		}
		seen[strings.ToLower(name)] = true
		fields = append(fields, name)
	}
	return fields
}

func with(names []string, more ...string) []string {
	for _, name := range more {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// plus is with, for fields that may be unknown.
func plus(names []string, more ...string) []string {
	if names == nil {
		return nil
	}
	return with(slices.Clip(names), more...)
}

func fieldNames(fields []Field) (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

func namesOf(aggregates []*agg.Spec) (names []string) {
	for _, a := range aggregates {
		names = append(names, a.Name)
	}
	return names
}

// Exprs returns the expressions of some fields.
func Exprs(fields []Field) (exprs []*expr.Expr) {
	for _, f := range fields {
		exprs = append(exprs, f.Expr)
	}
	return exprs
}
