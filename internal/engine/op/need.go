package op

import (
	"slices"

	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
)

// A Need says which parts of a record are read from some point on. Only those
// are decoded, kept up to date and shuffled.
type Need struct {
	Fields                    []string // top-level, sorted
	Whole, Key, Headers, From bool
	CDC, Stamp                bool
	// SpareKey asks for the key though nothing reads it yet, so one that can't be decoded costs no record.
	SpareKey bool
}

// Needs is what the rest of the plan asks of one node.
type Needs struct {
	In    Need // at its input
	Steps Need // after its first step
	Sink  Need // after its steps
	Out   Need // by its readers and joiners
}

var (
	WholeRecord = Need{Whole: true, Key: true}
	// HeldRecord is what a step keeps of a record that it hands on later: all that an edit may come to read.
	HeldRecord = Need{Whole: true, SpareKey: true, Headers: true, From: true}
)

// Keyed reports whether records have their key.
func (a Need) Keyed() bool { return a.Key || a.SpareKey }

func (a Need) And(b Need) Need {
	fields := slices.Concat(a.Fields, b.Fields)
	slices.Sort(fields)
	return Need{
		slices.Compact(fields), a.Whole || b.Whole, a.Key || b.Key, a.Headers || b.Headers, a.From || b.From,
		a.CDC || b.CDC, a.Stamp || b.Stamp, a.SpareKey || b.SpareKey,
	}
}

func (a Need) Reading(exprs ...*expr.Expr) Need {
	for _, e := range exprs {
		if e != nil {
			u := e.Uses()
			a = a.And(Need{Fields: u.Fields, Whole: u.Value, Key: u.Key, Headers: u.Headers, From: u.From, CDC: u.CDC})
		}
	}
	return a
}

func (a Need) Aggregating(specs []*agg.Spec) Need {
	for _, spec := range specs {
		a = a.Reading(spec.Args...)
	}
	return a
}

// Without is the need before a step that gives records the named field.
func (a Need) Without(name string) Need {
	a.Fields = slices.DeleteFunc(slices.Clone(a.Fields), func(f string) bool { return f == name })
	return a
}

// Slot returns the place of a field in every record's Fields.
func (g *Graph) Slot(name string) int {
	slot, ok := g.Slots[name]
	if !ok {
		slot = len(g.Slots)
		g.Slots[name] = slot
	}
	return slot
}

// Projection fills the slots of the fields in a.
func (g *Graph) Projection(a Need) *value.Projection {
	slots := map[string]int{}
	for _, name := range a.Fields {
		slots[name] = g.Slots[name]
	}
	return value.NewProjection(slots)
}
