package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/suggest"
)

const (
	// typoPatience is how long, in milliseconds, a field may stay unseen.
	typoPatience = 30_000
	// maxKnownFields bounds the names kept for suggestions.
	maxKnownFields = 1000
)

// typos finds the fields that the pipeline names and no source record has.
type typos struct {
	e       *Engine
	unseen  []unseenField
	known   map[string]bool
	records int
	since   int64
	doubts  []string // other warnings, not yet given
	warned  map[string]bool
}

type unseenField struct {
	name string
	slot int
}

func (t *typos) expect(n *node) {
	t.e, t.known = n.e, map[string]bool{}
	for _, name := range n.Needs.In.Fields {
		if f := (unseenField{name, n.Slots[name]}); !slices.Contains(t.unseen, f) {
			t.unseen = append(t.unseen, f)
		}
	}
}

func (t *typos) warn(message string) {
	if t.warned == nil {
		t.warned = map[string]bool{}
	}
	if !t.warned[message] && len(t.warned) < maxKnownFields {
		t.warned[message], t.doubts = true, append(t.doubts, message)
	}
}

func (t *typos) observe(r *op.Record) {
	if len(t.unseen) > 0 {
		t.look(r)
	}
}

func (t *typos) look(r *op.Record) {
	t.records++
	if t.records == 1 {
		t.since = t.e.batch.Now
	}
	// A field that is always null shows only in the record's names, which take
	// longer to read; a sample of them is enough.
	if t.records <= 100 || t.records%1000 == 0 {
		for name := range r.Value.Fields() {
			if len(t.known) < maxKnownFields && !t.known[name] {
				t.known[strings.Clone(name)] = true
			}
		}
		t.unseen = slices.DeleteFunc(t.unseen, func(f unseenField) bool { return t.known[f.name] })
	}
	t.unseen = slices.DeleteFunc(t.unseen, func(f unseenField) bool { return !r.Fields[f.slot].IsNull() })
}

// Warnings returns what a person should hear of, each thing once.
func (e *Engine) Warnings() []string {
	if e.batch.Now-e.typos.since < typoPatience {
		warnings := e.typos.doubts
		e.typos.doubts = nil
		return warnings
	}
	return e.FinalWarnings()
}

// FinalWarnings is Warnings when no more input will come.
func (e *Engine) FinalWarnings() []string {
	t := &e.typos
	warnings := t.doubts
	t.doubts = nil
	if t.records == 0 {
		return warnings
	}
	for _, f := range t.unseen {
		warning := fmt.Sprintf("none of %d records has the field %q, so it reads as null", t.records, f.name)
		if nearest, ok := suggest.Nearest(f.name, slices.Sorted(maps.Keys(t.known))); ok {
			warning += fmt.Sprintf(": did you mean %q?", nearest)
		}
		warnings = append(warnings, warning)
	}
	t.unseen = nil
	return warnings
}
