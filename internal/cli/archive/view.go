package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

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
	copies  []localCopy
	api     *api.Server
	// header and label tell each answer's reader which moment this is.
	header, label string
	requests      sync.WaitGroup
}

type localCopy struct {
	path  string
	store *sqlitestore.Store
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

// open makes a view of m. It reuses what it can of the one before, if there is one.
func (r *Replica) open(ctx context.Context, m moment, before *view) (_ *view, err error) {
	v := &view{moment: m, replica: r}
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
	if v.plan, err = r.planOf(m); err != nil {
		return nil, err
	}
	for _, e := range m.entries {
		c, err := r.download(ctx, e, before)
		if err != nil {
			return nil, entryError{e, err}
		}
		v.copies = append(v.copies, c)
		if err := checkFit(v.plan, c.store); err != nil {
			return nil, err
		}
	}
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
	p, err := plan.Parse("the stored pipeline", []byte(m.cut.Plan), os.LookupEnv)
	if err != nil {
		return nil, fmt.Errorf("cannot read the pipeline that is stored with %s, so give its file: %w", m, err)
	}
	return p, nil
}

func (r *Replica) download(ctx context.Context, e Entry, before *view) (c localCopy, err error) {
	r.files++
	c.path = filepath.Join(r.config.Dir, fmt.Sprintf("%d-%d.sqlite", e.Partition, r.files))
	defer os.Remove(c.path + partial)
	if before != nil && int(e.Partition) < len(before.copies) {
		_ = copyFile(c.path+partial, before.copies[e.Partition].path) // It only saves downloads.
	}
	if err = r.archive.fetch(ctx, e, c.path, nil); err == nil {
		c.store, err = sqlitestore.Open(c.path, nil, sqlitestore.Options{ReadOnly: true, Memory: r.config.Memory / int(e.Partitions)})
	}
	return c, err
}

// partial marks an unfinished download, whose sound chunks a restore keeps.
const partial = ".partial"

func copyFile(to, from string) error {
	in, err := os.Open(from)
	if err != nil {
		return err
	}
	defer in.Close()
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}

func checkFit(p *plan.Plan, store *sqlitestore.Store) error {
	const fix = "serve the pipeline file that they were taken with, or none"
	if change, ok := errors.AsType[*engine.ChangeError](engine.CheckFit(p, store.Checkpoint())); ok {
		return fmt.Errorf("the snapshots don't fit the pipeline, as %s: %s", change.Changes[0], fix)
	}
	for _, n := range p.Nodes {
		if n.Table && !slices.ContainsFunc(store.Tables(), func(t state.Table) bool { return t.Name == n.ID }) {
			return fmt.Errorf("the snapshots have no table %s: %s", n.Name, fix)
		}
	}
	return nil
}

// close deletes the files, once the last request that reads them has ended.
func (v *view) close() {
	v.requests.Wait()
	for _, c := range v.copies {
		_, _ = c.store.Close(), sqlitestore.Remove(c.path) // The directory goes at the end in any case.
	}
}
