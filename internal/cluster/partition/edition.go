package partition

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// PlansTable is the hidden table in which every partition keeps the plan in force
// and the one before it. A row's state is a fingerprint, a line break and a text.
const PlansTable = ".plans"

var planKeys = [2]state.ID{{Key: "plan"}, {Key: "former"}}

// The features that partitions use once every member of the group has them.
const (
	FeatureCuts = "cuts"
	// FeatureBucket says that the member has somewhere to put snapshots.
	FeatureBucket = "bucket"
	// FeatureRelays says that the member passes progress on by way of partition 0.
	FeatureRelays = "relays"
	// FeaturePacking says that it reads frames of version 2.
	FeaturePacking = "packing"
)

// Terms is what the group has settled.
type Terms struct {
	// Features are those that every member has.
	Features []string
	// Agreed says that every member has this instance's pipeline file.
	Agreed bool
	// Running is the plan of the other partitions, if that is known.
	Running *plan.Plan
}

// Has reports whether every member has a feature.
func (t Terms) Has(feature string) bool { return slices.Contains(t.Features, feature) }

// StoresCuts reports whether snapshots are taken at cuts.
func (t Terms) StoresCuts() bool { return t.Has(FeatureCuts) && t.Has(FeatureBucket) }

func (t Terms) peers() engine.Peers {
	return engine.Peers{Relays: t.Has(FeatureRelays), Packing: t.Has(FeaturePacking)}
}

// Edition is the plan in force in a partition.
type Edition struct {
	// Switch is the number of the cut at which Plan was stored, or 0 if it is not.
	Switch int64
	Plan   *plan.Plan
	// Former was in force before the edit that led to Plan. It may be nil.
	Former *plan.Plan
	// Served is what queries see of them, given which tables there are.
	Served  *plan.Plan
	Summary edit.Summary
}

// Plans gives an instance's partitions one *plan.Plan for each plan that they
// meet. It is safe for concurrent use.
type Plans struct {
	file *plan.Plan

	mu     sync.Mutex
	known  map[string]*plan.Plan // by fingerprint
	texts  map[*plan.Plan]string
	served map[Edition]*plan.Plan

	checking sync.Mutex
	checked  Edition // by [owner.checkStart], which one partition does for all
}

// NewPlans starts with the instance's own.
func NewPlans(file *plan.Plan) *Plans {
	return &Plans{file: file, known: map[string]*plan.Plan{file.Fingerprint(): file}, texts: map[*plan.Plan]string{}, served: map[Edition]*plan.Plan{}}
}

// Find returns a stored plan, or why this instance can't run it.
func (ps *Plans) Find(fingerprint, text string) (*plan.Plan, error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.known[fingerprint]; p != nil {
		return p, nil
	}
	if text == "" {
		return nil, errors.New("it has steps in Go")
	}
	p, err := plan.FromText(text)
	if err != nil {
		return nil, err
	}
	// Another release may have given the same plan another fingerprint.
	own := p.Fingerprint()
	p = cmp.Or(ps.known[own], p)
	ps.known[own], ps.known[fingerprint] = p, p
	return p, nil
}

// Serve fills in e.Served: the same pointer for as long as queries see the same.
func (ps *Plans) Serve(e Edition) (_ Edition, err error) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	key := Edition{Plan: e.Plan, Summary: e.Summary}
	if e.Summary.Pending() {
		key.Former = e.Former
	}
	if ps.served[key] == nil {
		ps.served[key], err = e.Summary.Serve(key.Former, e.Plan)
	}
	e.Served = ps.served[key]
	return e, err
}

// at returns e as it is served from checkpoint c on.
func (p *Partition) at(e Edition, c state.Checkpoint) (_ Edition, err error) {
	if e.Summary, err = engine.SummaryOf(e.Former, e.Plan, c); err != nil {
		return e, err
	}
	return p.cfg.Plans.Serve(e)
}

// Text is [plan.Plan.Text], worked out once.
func (ps *Plans) Text(p *plan.Plan) string {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if _, ok := ps.texts[p]; !ok {
		ps.texts[p] = p.Text()
	}
	return ps.texts[p]
}

// storedEdition reads the plan in force from a file that is at checkpoint c.
// Where none is stored that can be run, the partition runs what the others do.
func (p *Partition) storedEdition(c state.Checkpoint) (Edition, error) {
	var plans [len(planKeys)]*plan.Plan
	for i, id := range planKeys {
		if c.Switch == 0 {
			break
		}
		row, _, err := p.file.Store.Get(PlansTable, id)
		if err != nil {
			return Edition{}, fmt.Errorf("read the stored pipeline: %w", err)
		}
		fingerprint, text, _ := strings.Cut(row.State, "\n")
		if plans[i], err = p.cfg.Plans.Find(fingerprint, text); err != nil && i == 0 {
			p.log.Debug("cannot run the stored pipeline", "reason", err)
		}
	}
	if plans[0] == nil {
		return Edition{Plan: cmp.Or(p.cfg.Terms().Running, p.cfg.Plan)}, nil
	}
	return Edition{Switch: c.Switch, Plan: plans[0], Former: plans[1]}, nil
}

// planRows returns the change that stores e, and brings c's sum and counts in line with it.
func (p *Partition) planRows(e Edition, c *state.Checkpoint) (state.Change, error) {
	change := state.Change{Table: PlansTable}
	c.Rows = maps.Collect(maps.All(c.Rows))
	c.Rows[PlansTable] = 0
	for i, stored := range []*plan.Plan{e.Plan, e.Former} {
		old, _, err := p.file.Store.Get(PlansTable, planKeys[i])
		if err != nil {
			return change, err
		}
		row := state.Row{ID: planKeys[i]}
		if stored != nil {
			row.State = stored.Fingerprint() + "\n" + p.cfg.Plans.Text(stored)
			c.Rows[PlansTable]++
		}
		if row.State != old.State {
			c.Sum += row.Hash(PlansTable) - old.Hash(PlansTable)
			change.Rows = append(change.Rows, row)
		}
	}
	return change, nil
}

// tables lists what a file holds under an edition.
func (e Edition) tables() []state.Table {
	tables := engine.Tables(e.Served)
	if e.Switch != 0 {
		tables = append(tables, state.Table{Name: PlansTable, Hidden: true})
	}
	return tables
}

// Edition returns the plan under which this copy's rows are read. It has none before its first checkpoint.
func (p *Partition) Edition() Edition {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status.Edition
}

// adopt makes e the edition under which the file is read.
func (p *Partition) adopt(e Edition) error {
	e, err := p.at(e, p.file.Store.Checkpoint())
	if is[*engine.ChangeError](err) {
		e.Served = e.Plan // for a standby; an owner's engine has refused it
	} else if err != nil {
		return err
	}
	if err := p.file.Store.SetTables(e.tables()); err != nil {
		return err
	}
	p.update(func(s *Status) { s.Edition = e })
	return nil
}

// followEdition keeps a copy that is not the owner's under its checkpoint's plan.
// The file must be whole.
func (f *follower) followEdition() error {
	c := f.file.Store.Checkpoint()
	if f.adopted == f.file && f.switched == c.Switch {
		return nil
	}
	e, err := f.storedEdition(c)
	if err != nil {
		return err
	}
	f.adopted, f.switched = f.file, c.Switch
	return f.adopt(e)
}
