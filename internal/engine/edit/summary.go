package edit

import (
	"encoding/json"
	"fmt"

	"github.com/edge/edge/internal/plan"
)

// A Summary is the part of a ledger that decides which table answers for each name.
// It is the same in all partitions between two switches, and empty if each table has its own name.
type Summary string

type summary struct {
	*Ledger
	Nodes map[string]*Entry `json:"nodes"`
}

// Summary returns that of a ledger to which a plan has been applied.
func (l *Ledger) Summary() Summary {
	if l.Plain() {
		return ""
	}
	return l.Spelt()
}

// Spelt is Summary, also for a plain ledger.
func (l *Ledger) Spelt() Summary {
	s := summary{&Ledger{Spent: l.Spent}, map[string]*Entry{}}
	if l.Edit != nil {
		s.Edit = &Pending{Number: l.Edit.Number, Shadow: l.Edit.Shadow}
	}
	for id, e := range l.Nodes {
		s.Nodes[id] = &Entry{Shape: e.Shape, Name: e.Name, Was: e.Was, Revision: e.Revision, Reborn: e.Reborn, Start: e.Start, Stage: e.Stage}
	}
	text, _ := json.Marshal(s) // Nothing in it can fail to encode.
	return Summary(text)
}

// Pending reports whether an edit has yet to take effect.
func (text Summary) Pending() bool {
	var l Ledger
	return json.Unmarshal([]byte(text), &l) == nil && l.Edit != nil
}

// Serve returns what queries see of a plan. The former one may be nil.
func (text Summary) Serve(former, p *plan.Plan) (*plan.Plan, error) {
	if text == "" {
		return p, nil
	}
	s := summary{Ledger: &Ledger{}}
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil, fmt.Errorf("cannot read the names of the stored tables: %w", err)
	}
	s.Ledger.Nodes = map[string]*Entry{}
	for id, e := range s.Nodes {
		if e != nil {
			s.Ledger.Nodes[id] = e
		}
	}
	layout, err := s.Apply(Request{Former: former, Next: p})
	if err != nil {
		return nil, err
	}
	return layout.Served, nil
}
