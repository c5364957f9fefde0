package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// moment is one snapshot of each partition. They are a cut's or, where a run
// has no cut, as under an earlier release, each partition's newest.
type moment struct {
	cut     *snapshot.Cut
	entries []Entry
}

func format(t time.Time) string { return eventtime.Format(t.UnixMilli()) }

func (e Entry) String() string { return fmt.Sprintf("partition %d at %s", e.Partition, format(e.Time)) }

func (e Entry) id() string {
	return fmt.Sprint(e.Partition, " ", e.ChangelogID, " ", e.Offset, " ", e.Time.UnixNano())
}

func (m moment) String() string {
	if m.cut != nil {
		return "the cut of " + format(m.cut.Time)
	}
	oldest, newest := m.span()
	return fmt.Sprintf("the snapshots of %s to %s", format(oldest), format(newest))
}

func (m moment) span() (oldest, newest time.Time) {
	byTime := func(a, b Entry) int { return a.Time.Compare(b.Time) }
	return slices.MinFunc(m.entries, byTime).Time, slices.MaxFunc(m.entries, byTime).Time
}

// timeOf is the time that people are told for one of its snapshots.
func (m moment) timeOf(e Entry) time.Time {
	if m.cut != nil {
		return m.cut.Time
	}
	return e.Time
}

func sameCut(a, b snapshot.Cut) bool { return a.ChangelogID == b.ChangelogID && a.Number == b.Number }

func isDamage(err error) bool {
	return errors.Is(err, snapshot.ErrDamaged) || errors.Is(err, sqlitestore.ErrCorrupt)
}

// entryError blames one snapshot of a moment.
type entryError struct {
	entry Entry
	error
}

func (e entryError) Unwrap() error { return e.error }

func (a *Archive) cuts(ctx context.Context, warn func(error)) ([]snapshot.Cut, error) {
	cuts, unusable, err := a.repository.Cuts(ctx, a.name)
	for _, fault := range unusable {
		warn(fault)
	}
	return cuts, err
}

// lone returns the snapshots of the runs that have no cut. In other runs, those
// between cuts only shorten restores.
func (a *Archive) lone(ctx context.Context, cuts []snapshot.Cut, warn func(error)) ([]Entry, error) {
	entries, unusable, err := a.list(ctx)
	for _, fault := range unusable {
		warn(fault)
	}
	return slices.DeleteFunc(entries, func(e Entry) bool {
		return slices.ContainsFunc(cuts, func(c snapshot.Cut) bool { return c.ChangelogID == e.ChangelogID })
	}), err
}

func (a *Archive) momentOf(ctx context.Context, c snapshot.Cut) (moment, error) {
	m := moment{cut: &c}
	manifests, err := a.repository.Manifests(ctx, c)
	for p, manifest := range manifests {
		m.entries = append(m.entries, Entry{int32(p), manifest})
	}
	return m, err
}

// firstSound offers use the moments up to a time, newest first, until one isn't
// damaged. The zero time sets no limit.
func (a *Archive) firstSound(ctx context.Context, until time.Time, warn func(error), use func(moment) error) (m moment, err error) {
	cuts, err := a.cuts(ctx, warn)
	if err != nil {
		return m, err
	}
	return a.firstSoundOf(ctx, cuts, until, warn, use)
}

func (a *Archive) firstSoundOf(ctx context.Context, cuts []snapshot.Cut, until time.Time, warn func(error), use func(moment) error) (m moment, err error) {
	for _, c := range cuts {
		if !until.IsZero() && c.Time.After(until) {
			continue
		}
		if err != nil {
			warn(err)
		}
		if m, err = a.momentOf(ctx, c); err == nil {
			err = use(m)
		}
		if !isDamage(err) {
			return m, err
		}
		err = fmt.Errorf("%s: %w", m, err)
	}
	if err != nil {
		return m, err
	}
	lone, err := a.lone(ctx, cuts, warn)
	if err != nil {
		return m, err
	}
	chosen, err := choose(lone, until)
	if err != nil && len(cuts) > 0 {
		return m, fmt.Errorf("there is no cut from before %s; the oldest is of %s", format(until), format(cuts[len(cuts)-1].Time))
	} else if err != nil {
		return m, err
	}
	return firstSoundSet(chosen, warn, use)
}

// firstSoundSet replaces a damaged snapshot with its partition's next older one, as they share no moment anyway.
func firstSoundSet(candidates [][]Entry, warn func(error), use func(moment) error) (moment, error) {
	for {
		var m moment
		for _, own := range candidates {
			m.entries = append(m.entries, own[0])
		}
		err := use(m)
		blamed, ok := errors.AsType[entryError](err)
		if !ok || !isDamage(err) || len(candidates[blamed.entry.Partition]) == 1 {
			return m, err
		}
		warn(err)
		candidates[blamed.entry.Partition] = candidates[blamed.entry.Partition][1:]
	}
}
