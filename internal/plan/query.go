package plan

import (
	"slices"
	"strings"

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
		if n.Source != nil {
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
		if n.Source != nil && n.Source.Topic == topic && (source == nil || source.Format.Name == "text") {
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

func (n *Node) joinsStreams() bool { return n.Join != nil && !n.Join.With.Table }

// inputs returns all that n reads or joins.
func (n *Node) inputs() []*Node {
	if n.Join == nil || n.Join.With == nil {
		return n.From
	}
	return append(slices.Clip(n.From), n.Join.With)
}

// Fields returns the fields of n's values in order, without the bounds of a row's window.
// It is nil if only the data tells them. No two differ by case alone.
func (n *Node) Fields() []string {
	var fields []string
	seen := map[string]bool{}
	for _, name := range n.fields {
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

// selected returns the fields that a record has after `select`, or nil if only the data tells them.
func (n *Node) selected() []string {
	if n.Map != nil {
		return nil
	}
	if n.Select != nil {
		return withFields(nil, n.Select)
	}
	var fields []string
	switch {
	case n.Match != nil:
		for _, step := range n.Match.Steps {
			if !step.Absent {
				fields = append(fields, step.Name)
			}
		}
	default:
		for _, in := range n.From {
			if in.fields == nil {
				return nil
			}
			fields = with(fields, in.fields...)
		}
	}
	if fields == nil {
		return nil
	}
	if n.Join != nil {
		fields = with(fields, n.Join.As)
	}
	if n.Over != nil {
		for _, a := range n.Over.Aggregates {
			fields = with(fields, a.Name)
		}
	}
	return withFields(fields, n.Set)
}

// produced returns the fields that n's readers see, or nil if only the data tells them.
func (n *Node) produced() []string {
	if n.Process != nil {
		return nil
	}
	var fields []string
	if n.Group == nil {
		fields = n.selected()
	} else {
		fields = withFields(nil, n.Group.By)
		for _, a := range n.Group.Aggregates {
			fields = with(fields, a.Name)
		}
	}
	if fields != nil && n.windowed() {
		fields = with(fields, windowStart, windowEnd)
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

func withFields(names []string, fields []Field) []string {
	for _, f := range fields {
		names = with(names, f.Name)
	}
	return names
}
