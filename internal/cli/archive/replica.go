package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// ReplicaConfig describes a Replica.
type ReplicaConfig struct {
	Plan *plan.Plan
	URL  string
	// Dir is where to make a directory for the files; the default is the temporary one.
	Dir    string
	Memory int
	// Refresh is how often to look for newer snapshots.
	Refresh time.Duration
	Log     *slog.Logger
}

// Replica holds the newest snapshot of every partition, and stands in for an
// instance that owns them all.
type Replica struct {
	archive *Archive
	config  ReplicaConfig
	files   int // names each download

	stop func()
	done chan struct{}

	mu     sync.RWMutex // held while a copy is read
	copies []*localCopy
	err    error // of the last refresh
}

type localCopy struct {
	Entry
	path  string
	store *sqlitestore.Store
}

// Follow fetches the newest snapshots, and then keeps up with later ones until Close.
func (a *Archive) Follow(ctx context.Context, c ReplicaConfig) (*Replica, error) {
	var err error
	if c.Dir != "" {
		err = os.MkdirAll(c.Dir, 0o700)
	}
	if err == nil {
		c.Dir, err = os.MkdirTemp(c.Dir, "edge-serve-")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name a writable directory with --state-dir", err)
	}
	r := &Replica{archive: a, config: c, done: make(chan struct{})}
	if err := r.refresh(ctx); err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.Dir))
	}
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	go r.follow(ctx)
	return r, nil
}

func (r *Replica) follow(ctx context.Context) {
	defer close(r.done)
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(r.config.Refresh):
		}
		err := r.refresh(ctx)
		if err != nil && r.err == nil && ctx.Err() == nil {
			r.config.Log.Warn("cannot fetch newer snapshots; serving the ones at hand", "error", err)
		}
		r.mu.Lock()
		r.err = err
		r.mu.Unlock()
	}
}

// refresh replaces all copies that have a newer snapshot, at once or not at all.
func (r *Replica) refresh(ctx context.Context) error {
	entries, unusable, err := r.archive.list(ctx)
	if err != nil {
		return err
	}
	chosen, err := choose(entries, time.Time{})
	if err != nil {
		return errors.Join(append(unusable, err)...)
	}
	if r.copies != nil && len(chosen) != len(r.copies) {
		return fmt.Errorf("the pipeline was reset, and now has %d partitions instead of %d: restart to serve them", len(chosen), len(r.copies))
	}
	next := make([]*localCopy, len(chosen))
	for p, candidates := range chosen {
		var have *localCopy
		if r.copies != nil {
			have = r.copies[p]
		}
		if next[p], err = r.newest(ctx, have, candidates); err != nil {
			discard(next, r.copies)
			return err
		}
	}
	r.mu.Lock()
	old := r.copies
	r.copies = next
	r.mu.Unlock()
	discard(old, next)
	return nil
}

// newest returns a copy of the first sound candidate. It never goes back behind have.
func (r *Replica) newest(ctx context.Context, have *localCopy, candidates []Entry) (c *localCopy, err error) {
	for _, e := range candidates {
		if have != nil && have.ChangelogID == e.ChangelogID && have.Offset >= e.Offset {
			return have, nil
		}
		if c, err = r.download(ctx, have, e); !errors.Is(err, snapshot.ErrDamaged) {
			break
		}
		r.config.Log.Warn("passing over a damaged snapshot", "error", err)
	}
	return c, err
}

func (r *Replica) download(ctx context.Context, have *localCopy, e Entry) (*localCopy, error) {
	r.files++
	c := &localCopy{Entry: e, path: filepath.Join(r.config.Dir, fmt.Sprintf("%d-%d.sqlite", e.Partition, r.files))}
	defer os.Remove(c.path + partial)
	if have != nil {
		_ = copyFile(c.path+partial, have.path) // It only saves downloads.
	}
	err := r.archive.fetch(ctx, e, c.path, nil)
	if err == nil {
		c.store, err = sqlitestore.Open(c.path, nil, sqlitestore.Options{ReadOnly: true, Memory: r.config.Memory / int(e.Partitions)})
	}
	if err == nil {
		err = r.checkFit(c.store)
	}
	if err != nil {
		discard([]*localCopy{c}, nil)
		return nil, err
	}
	return c, nil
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

func (r *Replica) checkFit(store *sqlitestore.Store) error {
	const mend = "serve the pipeline file that they were taken with"
	if change, ok := errors.AsType[*engine.ChangeError](engine.CheckFit(r.config.Plan, store.Checkpoint())); ok {
		return fmt.Errorf("the snapshots don't fit the pipeline, as %s: %s", change.Changes[0], mend)
	}
	for _, n := range r.config.Plan.Nodes {
		if n.Table && !slices.ContainsFunc(store.Tables(), func(t state.Table) bool { return t.Name == n.Name }) {
			return fmt.Errorf("the snapshots have no table %s: %s", n.Name, mend)
		}
	}
	return nil
}

// discard closes and deletes the copies that are not among those kept.
func discard(copies, kept []*localCopy) {
	for _, c := range copies {
		if c == nil || slices.Contains(kept, c) {
			continue
		}
		if c.store != nil {
			c.store.Close()
		}
		_ = sqlitestore.Remove(c.path) // The directory goes at the end in any case.
	}
}

// Close stops following, and deletes the files.
func (r *Replica) Close() error {
	r.stop()
	<-r.done
	r.mu.Lock()
	defer r.mu.Unlock()
	discard(r.copies, nil)
	return os.RemoveAll(r.config.Dir)
}
