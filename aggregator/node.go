package aggregator

import (
	"strconv"

	"github.com/edge/edge/internal/plan"
)

// Node is a stream or table that a [Builder] is describing. Its methods are the
// keys of the pipeline file, and take the same texts: expressions such as
// "amount > 0", durations such as "1h30m" and "30d", and the names of nodes.
//
// Steps run in this order, and must be written in it:
//
//  1. Explode, a join, Dedupe, Over, Match or a ranking
//  2. Set
//  3. Where, or a [Filter]
//  4. Select, or a [Map]
//  5. Key, or a [Key] function
//  6. for a table: GroupBy, a window and aggregates, or a [Processor]
//  7. To
//
// For another order, add a node that reads this one.
type Node struct {
	builder *Builder
	kind    string // stream or table
	spec    plan.NodeSpec
	parts   []string // given so far
	stage   stage    // of the last step,
	last    string   // and its method
}

// Topic reads a Kafka topic.
func (n *Node) Topic(name string) *Node {
	n.call("Topic", anywhere, name).gives("topic")
	n.spec.Topic = name
	return n
}

// From reads another node, or merges several.
func (n *Node) From(nodes ...string) *Node {
	n.call("From", anywhere, nodes...).gives("from")
	n.spec.From = append([]string(nil), nodes...)
	return n
}

// EmittedBy makes a stream of what a table's [Processor] emits. From would read
// the changes of its state.
func (n *Node) EmittedBy(table string) *Node {
	n.call("EmittedBy", anywhere, table).gives("from")
	n.spec.From, n.spec.Emitted = []string{table}, true
	return n
}

// Start says where the first run begins: "earliest", which is the default,
// "latest", or a time.
func (n *Node) Start(at string) *Node {
	n.call("Start", anywhere, at).gives("start")
	n.spec.Start = at
	return n
}

// CDC reads a table's topic as change events of the given kind: "debezium".
func (n *Node) CDC(kind string) *Node {
	n.call("CDC", anywhere, kind).gives("cdc")
	n.spec.CDC = kind
	return n
}

// Time gives a source record its event time. The default is its Kafka timestamp.
func (n *Node) Time(expression string) *Node {
	n.call("Time", anywhere, expression).gives("time")
	n.spec.Time.Source = expression
	return n
}

// TimeFormat says how Time is spelt: "auto", which is the default, "unix_ms" and
// its like, or a strftime pattern.
func (n *Node) TimeFormat(format string) *Node {
	n.call("TimeFormat", anywhere, format).gives("time_format")
	n.spec.TimeFormat = format
	return n
}

// TimeZone names the zone of times that have no offset or, after a window, the
// zone of its calendar. The default is UTC.
func (n *Node) TimeZone(name string) *Node {
	if c := n.call("TimeZone", anywhere, name); n.spec.Window != nil {
		c.gives("window.time_zone")
		n.spec.Window.TimeZone = name
	} else {
		c.gives("time_zone")
		n.spec.TimeZone = name
	}
	return n
}

// Idle says how long a quiet source partition may hold the watermark back. The
// default is "30s".
func (n *Node) Idle(duration string) *Node {
	n.call("Idle", anywhere, duration).gives("idle")
	n.spec.Idle = duration
	return n
}

// AdvanceWhenIdle lets event time run on while the whole topic is quiet. If its
// producer was only stuck, the backlog is then late.
func (n *Node) AdvanceWhenIdle() *Node {
	n.call("AdvanceWhenIdle", anywhere).gives("advance_when_idle")
	n.spec.AdvanceWhenIdle = true
	return n
}

// MaxAhead says how far in the future a record's time may be. The default is
// "10m", and "off" takes any.
func (n *Node) MaxAhead(duration string) *Node {
	n.call("MaxAhead", anywhere, duration).gives("max_ahead")
	n.spec.MaxAhead = duration
	return n
}

// Grace says how far out of order records may be. The nodes that read this one
// inherit it. With none, no record is late and no window closes.
func (n *Node) Grace(duration string) *Node {
	n.call("Grace", anywhere, duration).gives("grace")
	n.spec.Grace = duration
	return n
}

// Global copies a small table to every partition, so that joining it moves no record.
func (n *Node) Global() *Node {
	n.call("Global", anywhere).gives("global")
	n.spec.Global = true
	return n
}

// Explode makes a record of each element of a top-level list.
func (n *Node) Explode(field string) *Node {
	n.call("Explode", firstStep, field).gives("explode")
	n.spec.Explode.Source = field
	return n
}

// Join adds the match from another node as a field, and drops what has none.
// By, As and Within may follow.
func (n *Node) Join(with string) *Node { return n.call("Join", firstStep, with).join(with, "inner") }

// LeftJoin is Join that keeps what has no match.
func (n *Node) LeftJoin(with string) *Node {
	return n.call("LeftJoin", firstStep, with).join(with, "left")
}

// OuterJoin is Join that keeps what has no match on either side.
func (n *Node) OuterJoin(with string) *Node {
	return n.call("OuterJoin", firstStep, with).join(with, "outer")
}

func (c call) join(with, kind string) *Node {
	c.gives("join").spec.Join = &plan.JoinSpec{With: with, Type: kind}
	return c.Node
}

// As names the field that gets a join's match. The default is the joined node's name.
func (n *Node) As(field string) *Node {
	if c := n.call("As", firstStep, field); c.follows(n.spec.Join != nil, "a join") {
		c.gives("join.as")
		n.spec.Join.As = field
	}
	return n
}

// Within says, for a join of two streams, how long before and after a record
// its match may be.
func (n *Node) Within(before, after string) *Node {
	if c := n.call("Within", firstStep, before, after); c.follows(n.spec.Join != nil, "a join") {
		c.gives("join.within")
		n.spec.Join.Within = &plan.WithinSpec{Before: before, After: after}
	}
	return n
}

// Dedupe drops a record if one with the same By has passed within the duration.
func (n *Node) Dedupe(within string) *Node {
	n.call("Dedupe", firstStep, within).gives("dedupe")
	n.spec.Dedupe = &plan.DedupeSpec{Within: within}
	return n
}

// Over gives each record aggregates of those with the same By in the last
// stretch of time. The aggregates that follow are its own, until another step.
func (n *Node) Over(last string) *Node {
	n.call("Over", firstStep, last).gives("over")
	n.spec.Over = &plan.OverSpec{Last: last}
	return n
}

// Match finds a pattern among the records with the same By. Each When that
// follows is a step of it.
func (n *Node) Match(within string) *Node {
	n.call("Match", firstStep, within).gives("match")
	n.spec.Match = &plan.MatchSpec{Within: within}
	return n
}

// When adds a step to a pattern: a record that meets the condition, which
// becomes the named field of the result.
func (n *Node) When(name, condition string) *Node {
	if c := n.call("When", firstStep, name, condition); c.follows(n.spec.Match != nil, "Match") {
		m := n.spec.Match
		c.adds("match.steps", strconv.Itoa(len(m.Steps)))
		m.Steps = append(m.Steps, plan.StepSpec{Name: name, When: plan.Expression{Source: condition}})
	}
	return n
}

// Times makes the last When take that many records, as a list.
func (n *Node) Times(count int) *Node {
	c := n.call("Times", firstStep)
	if count < 1 {
		c.refuse("needs a count of at least 1", "For a record that must not come, use Absent.")
	}
	c.patternStep("times").Times = count
	return n
}

// Absent turns the last When around: the pattern completes if no such record comes in time.
func (n *Node) Absent() *Node {
	n.call("Absent", firstStep).patternStep("absent").Absent = true
	return n
}

// patternStep returns the last When, to which the call gives a part.
func (c call) patternStep(part string) *plan.StepSpec {
	m := c.spec.Match
	if !c.follows(m != nil && len(m.Steps) > 0, "When") {
		return new(plan.StepSpec)
	}
	last := len(m.Steps) - 1
	c.gives("match.steps." + strconv.Itoa(last) + "." + part)
	return &m.Steps[last]
}

// By says which records belong together in Dedupe, Over, Match or a ranking, or
// which key a join looks for. A join's default is "$key".
func (n *Node) By(expressions ...string) *Node {
	c, s := n.call("By", firstStep, expressions...), &n.spec
	switch by := c.expressions(expressions); {
	case s.Join != nil:
		c.gives("join.by")
		s.Join.By = by
	case s.Dedupe != nil:
		c.gives("dedupe.by")
		s.Dedupe.By = by
	case s.Over != nil:
		c.gives("over.by")
		s.Over.By = by
	case s.Rank != nil:
		c.gives("rank.by")
		s.Rank.By = by
	case c.follows(s.Match != nil, "a join, Dedupe, Over, Match or a ranking"):
		c.gives("match.by")
		s.Match.By = by
	}
	return n
}

// Set adds or replaces a field. Each call sees the fields of those before it.
func (n *Node) Set(field, expression string) *Node {
	n.call("Set", setStep, field, expression).adds("set", field)
	n.spec.Set = append(n.spec.Set, named(field, expression))
	return n
}

// Where keeps what meets the condition.
func (n *Node) Where(condition string) *Node {
	n.call("Where", whereStep, condition).gives("where")
	n.spec.Where.Source = condition
	return n
}

// Select adds a field to a new value. Later steps see only the selected fields.
func (n *Node) Select(field, expression string) *Node {
	n.call("Select", selectStep, field, expression).adds("select", field)
	n.spec.Select = append(n.spec.Select, named(field, expression))
	return n
}

// Key replaces the key with one of one or more parts.
func (n *Node) Key(expressions ...string) *Node {
	n.spec.Key = n.call("Key", keyStep, expressions...).gives("key").expressions(expressions)
	return n
}

// Apply adds a step that is written in Go, at that step's place in the order.
func (n *Node) Apply(step Step) *Node {
	if c := n.call("Apply", anywhere); step == nil {
		c.refuse("is given nil", "Give it a step, or leave the call out.")
	} else {
		step.addTo(c)
	}
	return n
}

// GroupBy adds fields, or "$key", to the key of a table's groups. Without any
// there is one group, "all".
func (n *Node) GroupBy(fields ...string) *Node {
	c := n.call("GroupBy", tableStep, fields...)
	for _, field := range fields {
		c.adds("group_by", strconv.Itoa(len(n.spec.GroupBy)))
		n.spec.GroupBy = append(n.spec.GroupBy, named("", field))
	}
	return n
}

// GroupByAs is GroupBy for an expression, which becomes the named field of the row.
func (n *Node) GroupByAs(field, expression string) *Node {
	n.call("GroupByAs", tableStep, field, expression).adds("group_by", field)
	n.spec.GroupBy = append(n.spec.GroupBy, named(field, expression))
	return n
}

// Tumbling groups by windows that lie end to end. Sizes such as "1d" and "1mo"
// follow the calendar of a TimeZone that comes next.
func (n *Node) Tumbling(size string) *Node {
	return n.call("Tumbling", tableStep, size).window(plan.WindowSpec{Tumbling: size})
}

// Hopping groups by windows that begin at a fixed interval, and overlap.
func (n *Node) Hopping(size, every string) *Node {
	return n.call("Hopping", tableStep, size, every).window(plan.WindowSpec{Hopping: size, Every: every})
}

// Sliding groups by windows that end at each record, and begin just after each.
func (n *Node) Sliding(size string) *Node {
	return n.call("Sliding", tableStep, size).window(plan.WindowSpec{Sliding: size})
}

// Session groups by runs of records with no pause longer than the gap.
func (n *Node) Session(gap string) *Node {
	return n.call("Session", tableStep, gap).window(plan.WindowSpec{Session: gap})
}

func (c call) window(w plan.WindowSpec) *Node {
	c.gives("window").spec.Window = &w
	return c.Node
}

// Aggregate adds a field that sums up a group, by a call such as "sum(amount)".
// Right after Over, it sums up that step's records.
func (n *Node) Aggregate(field, function string) *Node {
	n.call("Aggregate", anywhere, field, function).aggregate(plan.AggregateSpec{Name: field, Source: function})
	return n
}

func (c call) aggregate(a plan.AggregateSpec) {
	if over := c.spec.Over; over != nil && c.stage == firstStep {
		c.adds("over.aggregate", a.Name)
		over.Aggregate = append(over.Aggregate, a)
		return
	}
	c.at(tableStep).adds("aggregate", a.Name)
	c.spec.Aggregate = append(c.spec.Aggregate, a)
}

// Retain deletes a window that long after it closes, and any other row that long
// after its last change. By default rows stay for ever.
func (n *Node) Retain(duration string) *Node {
	n.call("Retain", anywhere, duration).gives("retain")
	n.spec.Retain = duration
	return n
}

// Emit says what To and reading streams get of a table: "updates", which is the
// default, or "final" for each window once, as it closes.
func (n *Node) Emit(what string) *Node {
	n.call("Emit", anywhere, what).gives("emit")
	n.spec.Emit = what
	return n
}

// To writes each record or row to a topic, exactly once.
func (n *Node) To(topic string) *Node {
	n.call("To", outputStep, topic).gives("to")
	n.spec.To = &plan.OutputSpec{Topic: topic}
	return n
}

func named(field, expression string) plan.FieldSpec {
	return plan.FieldSpec{Name: field, Expr: plan.Expression{Source: expression}}
}
