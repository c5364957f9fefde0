package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// view is a moment, open for queries. It never changes, and stands in for an
// instance that owns every partition.
type view struct {
	moment
	replica *Replica
	plan    *plan.Plan
	files   []*remoteFile
	api     *api.Server
	// header and label tell each answer's reader which moment this is.
	header, label string
	requests      sync.WaitGroup
	// reads counts those of its files, and answered is set once a client has had the result of one.
	reads    atomic.Int64
	answered atomic.Bool
}

// notBefore reports whether serving c would be no step forward.
func (v *view) notBefore(c snapshot.Cut) bool {
	if c.ChangelogID == v.cut.ChangelogID {
		return c.Number <= v.cut.Number
	}
	return !c.Time.After(v.cut.Time)
}

// behind reports whether snapshots of no cut are of another run, or later and nowhere earlier.
func (v *view) behind(m moment) (later bool) {
	if m.entries[0].ChangelogID != v.entries[0].ChangelogID || len(m.entries) != len(v.entries) {
		return true
	}
	for p, e := range m.entries {
		if e.Offset < v.entries[p].Offset {
			return false
		}
		later = later || e.Offset > v.entries[p].Offset
	}
	return later
}

// open makes a view of m, and downloads only the few pages that describe each file.
func (r *Replica) open(m moment) (_ *view, err error) {
	v := &view{moment: m, replica: r, files: make([]*remoteFile, len(m.entries))}
	if m.cut != nil {
		v.header, v.label = "Edge-Cut", format(m.cut.Time)
	} else {
		oldest, newest := m.span()
		v.header, v.label = "Edge-Snapshots", format(oldest)+"/"+format(newest)
	}
	defer func() {
		if err != nil {
			v.close()
		}
	}()
	unbound, err := r.planOf(m)
	if err != nil {
		return nil, err
	}
	served := make([]*plan.Plan, len(m.entries))
	var all errgroup.Group
	for p, e := range m.entries {
		all.Go(func() (err error) {
			if v.files[p], err = r.openFile(e); err != nil {
				return entryError{e, err}
			}
			served[p], err = bind(unbound, v.files[p].store)
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return nil, err
	}
	v.plan = served[0]
	v.api = api.New(v, r.config.API)
	return v, nil
}

func (r *Replica) planOf(m moment) (*plan.Plan, error) {
	if r.config.Plan != nil {
		return r.config.Plan, nil
	}
	if m.cut == nil || m.cut.Plan == "" {
		return nil, fmt.Errorf("no pipeline file is stored with %s: give its path, as in `edge serve shop.yaml`", m)
	}
	p, err := plan.FromText(m.cut.Plan)
	if err != nil {
		return nil, fmt.Errorf("cannot read the pipeline that is stored with %s, so give its file: %w", m, err)
	}
	return p, nil
}

// bind returns what queries see of a file under p: each name's table, and whether it is still filling.
func bind(p *plan.Plan, store *sqlitestore.Store) (*plan.Plan, error) {
	const fix = "serve the pipeline file that they were taken with, or none"
	c := store.Checkpoint()
	var former *plan.Plan
	if engine.Pending(c) {
		row, _, err := store.Get(partition.PlansTable, state.ID{Key: "former"})
		if err != nil {
			return nil, err
		}
		_, text, _ := strings.Cut(row.State, "\n")
		former, _ = plan.FromText(text) // Without it, only a store that is being rebuilt can't be read.
	}
	served, err := engine.Serve(former, p, c)
	if change, ok := errors.AsType[*engine.ChangeError](err); ok {
		return nil, fmt.Errorf("the snapshots are incompatible with the pipeline, as %s: %s", change.Refused[0].Reason, fix)
	} else if err != nil {
		return nil, err
	}
	for _, n := range served.Nodes {
		if n.Table && !slices.ContainsFunc(store.Tables(), func(t state.Table) bool { return t.Name == n.ID }) {
			return nil, fmt.Errorf("the snapshots have no table %s: %s", n.Name, fix)
		}
	}
	return served, nil
}

// prefetch downloads what the cache has room for.
func (v *view) prefetch(ctx context.Context) error {
	for _, c := range v.files {
		if err := c.note(c.Prefetch(ctx)); err != nil {
			return entryError{c.entry, err}
		}
	}
	return nil
}

// close frees the files, once the last request that reads them has ended.
func (v *view) close() {
	v.requests.Wait()
	for _, c := range v.files {
		if c != nil {
			c.close()
		}
	}
}
