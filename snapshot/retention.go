package snapshot

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	holdFor  = 24 * time.Hour
	holdTime = "20060102T150405Z"
	// maxChangelogID is far more than the 22 bytes of Kafka's topic ids.
	maxChangelogID = 1 << 10
)

// retention says which cuts stay. A cut stays if any rule keeps it.
type retention struct{ last, hourly, daily int }

// keeps reports for each of some cuts, newest first, whether it stays. Hours and
// days are UTC's, and only those that have a cut count. As in restic, a rule
// that runs out of them keeps the oldest cut too.
func (r retention) keeps(cuts []Cut, now time.Time) []bool {
	kept := make([]bool, len(cuts))
	for i, c := range cuts {
		kept[i] = i < r.last || now.Before(c.HeldUntil)
	}
	for period, n := range map[time.Duration]int{time.Hour: r.hourly, 24 * time.Hour: r.daily} {
		seen := map[int64]bool{}
		for i, c := range cuts {
			if start := c.Time.Truncate(period).Unix(); len(seen) < n && (!seen[start] || i == len(cuts)-1) {
				seen[start], kept[i] = true, true
			}
		}
	}
	return kept
}

// HoldCut keeps a cut for a day from now, whatever the retention. before names
// the event that it is the way back from, such as "resize".
func (r *Repository) HoldCut(ctx context.Context, c Cut, before string) error {
	name := fmt.Sprintf("%s_%s_%s.json", c.id(), time.Now().Add(holdFor).UTC().Format(holdTime), url.QueryEscape(before))
	if err := r.bucket.put(ctx, pipelinePrefix(c.Pipeline)+holdsFolder+name, []byte("{}")); err != nil {
		return fmt.Errorf("hold cut %d: %w", c.Number, err)
	}
	return nil
}

// readHolds notes on each cut the latest hold that is in force, and returns the names of those that have run out.
func (r *Repository) readHolds(ctx context.Context, prefix string, cuts []Cut) (expired []string, err error) {
	holds, err := r.listCutObjects(ctx, prefix+holdsFolder)
	for _, hold := range holds {
		when, before, _ := strings.Cut(hold.rest, "_")
		until, _ := time.Parse(holdTime, when) // One without a time holds nothing.
		if !time.Now().Before(until) {
			expired = append(expired, hold.name)
		} else if i := slices.IndexFunc(cuts, func(c Cut) bool { return c.id() == hold.cut }); i >= 0 {
			cuts[i].HeldUntil = until
			cuts[i].HeldBefore, _ = url.QueryUnescape(before) // It is only shown.
		}
	}
	return expired, err
}

// Retire says that a pipeline goes on under another changelog, after a recovery
// or a resize. The cuts of this one then count towards the retention of the
// next, and its snapshots go with them. Those of a changelog that was only
// reset or lost are never pruned.
func (r *Repository) Retire(ctx context.Context, pipeline, changelogID string) error {
	if err := r.bucket.put(ctx, pipelinePrefix(pipeline)+retiredFolder+changelogTag(changelogID), []byte(changelogID)); err != nil {
		return fmt.Errorf("retire the changelog %s: %w", changelogID, err)
	}
	return nil
}

// pruneCuts applies the retention, if w has completed a cut since it last did.
func (w *Writer) pruneCuts(ctx context.Context) error {
	if !w.joined {
		return nil
	}
	r, pipeline, own := w.series.repo, w.series.pipeline, changelogTag(w.last.ChangelogID)
	prefix := pipelinePrefix(pipeline)
	retired, err := r.bucket.list(ctx, prefix+retiredFolder)
	if err != nil || slices.Contains(retired, own) {
		return err // A writer that has been replaced leaves the choice to its successor.
	}
	cuts, unusable, err := r.readCuts(ctx, prefix)
	if err != nil {
		return err
	}
	cuts = slices.DeleteFunc(cuts, func(c Cut) bool {
		tag := changelogTag(c.ChangelogID)
		return tag != own && !slices.Contains(retired, tag)
	})
	newest := slices.IndexFunc(cuts, func(c Cut) bool { return c.ChangelogID == w.last.ChangelogID })
	if newest < 0 {
		return nil
	}
	expired, err := r.readHolds(ctx, prefix, cuts)
	if err != nil {
		return err
	}

	var doomed []string
	kept, thinned, left := r.retention.keeps(cuts, time.Now()), map[string]bool{}, map[string]bool{}
	for i, c := range cuts {
		if tag := changelogTag(c.ChangelogID); kept[i] || i == newest {
			left[tag] = true
		} else {
			doomed, thinned[tag] = append(doomed, c.id()+".json"), true
		}
	}
	overtaken := func(o cutObject) bool {
		return o.changelog == own && o.cut <= cuts[newest].id() || slices.Contains(retired, o.changelog)
	}
	for object, why := range unusable {
		if errors.Is(why, ErrDamaged) && overtaken(object) {
			doomed = append(doomed, object.name)
		}
	}
	parts, err := r.listCutObjects(ctx, prefix+partsFolder)
	if err != nil {
		return err
	}
	var abandoned []string
	for _, part := range parts {
		if overtaken(part) {
			abandoned = append(abandoned, part.name)
		}
	}
	for folder, names := range map[string][]string{wholeFolder: doomed, partsFolder: abandoned, holdsFolder: expired} {
		if err := r.remove(ctx, prefix+folder, names); err != nil {
			return err
		}
	}
	for _, tag := range retired {
		if thinned[tag] || !left[tag] {
			if err := r.sweepRetired(ctx, pipeline, tag, !left[tag]); err != nil {
				return err
			}
		}
	}
	w.joined = false
	return nil
}

// sweepRetired deletes the snapshots of a retired changelog that no cut needs.
// After the last, nothing is left to remember.
func (r *Repository) sweepRetired(ctx context.Context, pipeline, tag string, last bool) error {
	key := pipelinePrefix(pipeline) + retiredFolder + tag
	changelogID, err := r.bucket.get(ctx, key, nil, maxChangelogID)
	if err != nil || changelogTag(string(changelogID)) != tag {
		return unlessMissing(err)
	}
	partitions, err := r.partitionFolders(ctx, pipeline)
	if err != nil {
		return err
	}
	for _, p := range partitions {
		s := r.Partition(pipeline, p)
		keep, err := s.pinned(ctx)
		if err != nil {
			return err
		}
		if err := s.sweep(ctx, string(changelogID), keep); err != nil {
			return err
		}
	}
	if !last {
		return nil
	}
	return r.bucket.remove(ctx, key)
}
