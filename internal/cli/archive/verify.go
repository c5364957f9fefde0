package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// Verify checks all snapshots and cuts, or only the newest, and prints a line
// for each. It fails if one is damaged, or if some partition has none.
func (a *Archive) Verify(ctx context.Context, onlyNewest bool, out, log io.Writer) error {
	// Cuts are listed first, so that their snapshots are among those listed next.
	cuts, faults, err := a.repository.Cuts(ctx, a.name)
	if err != nil {
		return err
	}
	entries, unusable, err := a.list(ctx)
	if err != nil {
		return err
	}
	faults = append(faults, unusable...)
	for _, fault := range faults {
		fmt.Fprintln(out, "damaged:", fault)
	}
	_, incomplete := choose(entries, time.Time{})
	if onlyNewest {
		entries, cuts = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Partition == b.Partition }), cuts[:min(1, len(cuts))]
	}
	v := verifier{a, out, log, map[string]error{}}
	broken := len(faults)
	for _, e := range entries {
		if err := v.entry(ctx, e); isDamage(err) {
			broken++
		} else if err != nil && !errors.Is(err, errPruned) {
			return err
		}
	}
	brokenCuts := 0
	for _, c := range cuts {
		if err := v.cut(ctx, c); isDamage(err) {
			brokenCuts++
		} else if err != nil {
			return err
		}
	}
	if err := a.repository.ReportDamage(ctx); err != nil {
		fmt.Fprintln(log, "warning: new snapshots may share the damage until this is run with the right to write, to tell the instances:", err)
	}
	switch {
	case brokenCuts > 0:
		return fmt.Errorf("%s damaged, and can't be served or recovered from; store a new one with POST /snapshots", english.Plural(brokenCuts, "cut is", "cuts are"))
	case broken > 0:
		return fmt.Errorf("%s damaged; a restore skips those, and takes longer", english.Plural(broken, "snapshot is", "snapshots are"))
	case len(cuts) == 0 && incomplete == nil:
		fmt.Fprintln(log, "warning: there is no cut, which `edge recover` needs; store one with POST /snapshots")
	}
	return incomplete
}

var errPruned = errors.New("pruned meanwhile")

type verifier struct {
	*Archive
	out, log io.Writer
	verdicts map[string]error // by Entry.id
}

// entry checks a snapshot and prints the verdict, unless it has done so before.
func (v verifier) entry(ctx context.Context, e Entry) error {
	err, done := v.verdicts[e.id()]
	if done {
		return err
	}
	switch err = v.verify(ctx, e, v.log); {
	case err == nil:
		fmt.Fprintln(v.out, "ok:", e)
	case !isDamage(err):
	case v.pruned(ctx, e):
		fmt.Fprintln(v.out, "pruned meanwhile:", e)
		err = errPruned
	default:
		fmt.Fprintln(v.out, "damaged:", err)
	}
	v.verdicts[e.id()] = err
	return err
}

func (v verifier) cut(ctx context.Context, c snapshot.Cut) error {
	m, err := v.momentOf(ctx, c)
	for _, e := range m.entries {
		if err = v.entry(ctx, e); err != nil {
			break
		}
	}
	if errors.Is(err, errPruned) {
		err = fmt.Errorf("%w: one of its snapshots is gone", snapshot.ErrDamaged)
	}
	switch {
	case err == nil:
		fmt.Fprintln(v.out, "ok:", m)
	case !isDamage(err):
		return err
	case v.cutPruned(ctx, c):
		fmt.Fprintln(v.out, "pruned meanwhile:", m)
		return nil
	default:
		fmt.Fprintf(v.out, "damaged: %s: %v\n", m, err)
	}
	return err
}

// verify checks a snapshot's chunks, and that its rows add up to its checkpoint.
func (a *Archive) verify(ctx context.Context, e Entry, log io.Writer) error {
	dir, err := os.MkdirTemp("", "edge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "snapshot.sqlite")
	if err := a.fetchAloud(ctx, e, path, log); err != nil {
		return err
	}
	store, err := sqlitestore.Open(path, nil, sqlitestore.Options{ReadOnly: true})
	if err != nil {
		return fmt.Errorf("%s: %w", e, err)
	}
	defer store.Close()
	sum, err := store.Sum()
	if err == nil && sum != store.Checkpoint().Sum {
		err = fmt.Errorf("%w: its rows do not add up to its checkpoint", snapshot.ErrDamaged)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", e, err)
	}
	return nil
}

func (a *Archive) pruned(ctx context.Context, e Entry) bool {
	manifests, err := a.series(e.Partition).List(ctx)
	return err == nil && !slices.ContainsFunc(manifests, func(m snapshot.Manifest) bool { return m.Time.Equal(e.Time) && m.Offset == e.Offset })
}

func (a *Archive) cutPruned(ctx context.Context, c snapshot.Cut) bool {
	cuts, _, err := a.repository.Cuts(ctx, a.name)
	return err == nil && !slices.ContainsFunc(cuts, func(other snapshot.Cut) bool { return sameCut(c, other) })
}
