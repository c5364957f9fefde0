package plan

import (
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/plan/process"
)

// Spec is a pipeline as its author wrote it, unchecked. A zero field is a key left out, and
// durations are text such as "5m". The tags are the file's keys; `env` marks those that expand ${VAR}.
type Spec struct {
	Name       string     `key:"name" env:"true"`
	Partitions int        `key:"partitions"`
	Streams    []NodeSpec `key:"streams"`
	Tables     []NodeSpec `key:"tables"`
	Dropped    []string   `key:"dropped"`

	file *file  // where each part stands; nil for a Spec built in Go
	dir  string // where relative paths start; unlike file, it outlasts Plan.Spec
}

// NodeSpec describes a stream or a table.
type NodeSpec struct {
	Name string

	Topic           string     `key:"topic" env:"true"`
	TopicPattern    string     `key:"topic_pattern" env:"true"`
	From            []string   `key:"from"`
	Start           string     `key:"start"`
	Format          string     `key:"format"`
	KeyFormat       string     `key:"key_format"`
	Schema          string     `key:"schema"`
	KeySchema       string     `key:"key_schema"`
	Message         string     `key:"message"`
	KeyMessage      string     `key:"key_message"`
	Registry        *bool      `key:"registry"`
	KeyFields       []string   `key:"key_fields"`
	Compression     string     `key:"compression"`
	Columns         []string   `key:"columns"`
	Delimiter       string     `key:"delimiter"`
	Records         Expression `key:"records"`
	CDC             string     `key:"cdc"`
	Time            Expression `key:"time"`
	TimeFormat      string     `key:"time_format"`
	TimeZone        string     `key:"time_zone"`
	Idle            string     `key:"idle"`
	AdvanceWhenIdle bool       `key:"advance_when_idle"`
	MaxAhead        string     `key:"max_ahead"`
	MaxJump         string     `key:"max_jump"`
	Grace           string     `key:"grace"`
	Global          bool       `key:"global"`
	Index           []string   `key:"index"`

	Explode Expression  `key:"explode"`
	Join    *JoinSpec   `key:"join"`
	Dedupe  *DedupeSpec `key:"dedupe"`
	Over    *OverSpec   `key:"over"`
	Match   *MatchSpec  `key:"match"`
	Rank    *RankSpec   `key:"rank"`

	Set    []FieldSpec  `key:"set"`
	Where  Expression   `key:"where"`
	Select []FieldSpec  `key:"select"`
	Key    []Expression `key:"key"`

	GroupBy   Grouping        `key:"group_by"`
	Window    *WindowSpec     `key:"window"`
	Aggregate []AggregateSpec `key:"aggregate"`
	Derive    []FieldSpec     `key:"derive"`
	Having    Expression      `key:"having"`
	Retain    string          `key:"retain"`
	Emit      string          `key:"emit"`

	To *OutputSpec `key:"to"`

	Backfill string `key:"backfill"`
	Revision int    `key:"revision"`
	Was      string `key:"was"`

	// Only a Go program has these; see Node.
	Emitted bool
	Map     *expr.Expr
	Process *process.Processor
}

// Expression is source text or, if Ready is set, that expression.
type Expression struct {
	Source string
	Ready  *expr.Expr
}

func (e Expression) given() bool { return e != Expression{} }

// FieldSpec names an expression.
type FieldSpec struct {
	Name string
	Expr Expression
}

// Grouping is the parts of a group's key. One with no Name is a field, which lends it its own, or $key.
type Grouping []FieldSpec

// AggregateSpec names a call such as "sum(x)" or, if Ready is set, that aggregate.
type AggregateSpec struct {
	Name   string
	Source string
	Ready  *agg.Spec
}

// OutputSpec describes an output topic.
type OutputSpec struct {
	Topic      string `key:"topic" env:"true"`
	Timestamp  string `key:"timestamp"`
	Format     string `key:"format"`
	KeyFormat  string `key:"key_format"`
	Schema     string `key:"schema"`
	KeySchema  string `key:"key_schema"`
	Message    string `key:"message"`
	KeyMessage string `key:"key_message"`
	Subject    string `key:"subject" env:"true"`
	Registry   *bool  `key:"registry"`

	Headers []FieldSpec `key:"headers"`
}
