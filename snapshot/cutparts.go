package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/edge/edge/state"
)

// A cut is stored with no coordinator. Each partition stores a part, which is a
// cut of that partition alone, and whoever then finds all parts joins them. Only
// the joined object makes the cut real.
//
// From its part on, a manifest is pinned without a gap: parts go only after the
// joined object has come, and a pruner lists them in that order. Before its part,
// only a later owner could prune it, and the cut is abandoned if one is at work.

// ErrCutAbandoned means that a cut can't be stored, and that another must be taken.
var ErrCutAbandoned = errors.New("the cut was abandoned")

// openParts is how many unfinished cuts a partition keeps its part of. It bounds
// what they pin while some other partition can't upload.
const openParts = 3

// joinPatience is how long a pruning may wait for the rest of a cut.
const joinPatience = 10 * time.Second

// CutPart is what a partition adds to a cut, beside its snapshot.
type CutPart struct {
	// Number is the cut's. It is never used twice under one changelog.
	Number int64
	// Checkpoint is the one that the snapshot holds.
	Checkpoint state.Checkpoint
	// Plan becomes [Cut.Plan]. That of partition 0 counts.
	Plan string
	// Before, if set, is passed to [Repository.HoldCut].
	Before string
}

// AddToCut makes m, which w has saved and not pruned since, its partition's part
// of a cut. When the calls of all partitions have succeeded, the cut is stored.
func (w *Writer) AddToCut(ctx context.Context, m Manifest, part CutPart) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.addToCut(ctx, m, part); err != nil {
		return fmt.Errorf("store cut %d: %w", part.Number, err)
	}
	return nil
}

func (w *Writer) addToCut(ctx context.Context, m Manifest, part CutPart) error {
	s := w.series
	if part.Number < 0 || s.partition >= m.Partitions {
		return fmt.Errorf("partition %d of %d can't be part of it", s.partition, m.Partitions)
	}
	own := Cut{
		Pipeline: s.pipeline, ChangelogID: m.ChangelogID, Number: part.Number, Time: time.UnixMilli(part.Checkpoint.Time).UTC(),
		Topics: part.Checkpoint.Topics, Snapshots: []string{m.name()}, Size: m.Size, Uploaded: m.Uploaded,
	}
	if s.partition == 0 {
		own.Plan = part.Plan
	}
	if part.Before != "" {
		if err := s.repo.HoldCut(ctx, own, part.Before); err != nil {
			return err
		}
	}
	folder := pipelinePrefix(s.pipeline) + partsFolder
	if err := s.repo.putCut(ctx, folder+partName(own, s.partition), own); err != nil {
		return err
	}
	parts, err := s.repo.listCutObjects(ctx, folder)
	if err != nil {
		return err
	}
	if !hasAllParts(parts, own, m.Partitions) {
		w.openPart = partName(own, s.partition)
		return s.repo.remove(ctx, folder, s.staleParts(parts, m.ChangelogID))
	}
	w.joined = true
	return s.repo.join(ctx, own, m.Partitions)
}

// awaitJoin reports whether the writer's open part has become a cut's in time. The retention is then its to apply, too.
func (w *Writer) awaitJoin(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, joinPatience)
	defer cancel()
	for pause := 20 * time.Millisecond; w.openPart != ""; pause = min(2*pause, time.Second) {
		names, err := w.series.repo.bucket.list(ctx, pipelinePrefix(w.series.pipeline)+partsFolder)
		if err != nil {
			break // The next pruning makes up for it.
		}
		if !slices.Contains(names, w.openPart) {
			w.joined = true
			return true
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
	return false
}

func partName(c Cut, partition int32) string { return fmt.Sprintf("%s_%d.json", c.id(), partition) }

func partNames(c Cut, partitions int32) (names []string) {
	for p := range partitions {
		names = append(names, partName(c, p))
	}
	return names
}

func hasAllParts(listed []cutObject, c Cut, partitions int32) bool {
	return !slices.ContainsFunc(partNames(c, partitions), func(name string) bool {
		return !slices.ContainsFunc(listed, func(o cutObject) bool { return o.name == name })
	})
}

func (s *Series) owns(part cutObject) bool { return part.rest == strconv.Itoa(int(s.partition)) }

func (s *Series) staleParts(parts []cutObject, changelogID string) (names []string) {
	for _, part := range parts {
		if s.owns(part) && part.changelog == changelogTag(changelogID) {
			names = append(names, part.name)
		}
	}
	return names[:max(len(names)-openParts, 0)]
}

// join stores the cut that own is a part of. Several partitions may do so at once, with the same result.
func (r *Repository) join(ctx context.Context, own Cut, partitions int32) error {
	prefix, names := pipelinePrefix(own.Pipeline), partNames(own, partitions)
	key := prefix + wholeFolder + own.id() + ".json"
	parts := make([]Cut, partitions)
	err := r.down.each(ctx, len(parts), func(ctx context.Context, p int) (err error) {
		if parts[p], err = r.getCut(ctx, prefix+partsFolder+names[p]); err != nil {
			return err
		}
		return r.Partition(own.Pipeline, int32(p)).checkUndisturbed(ctx, parts[p].Snapshots[0])
	})
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrCutAbandoned) {
		if _, missing := r.getCut(ctx, key); missing == nil {
			return nil // Another partition was first.
		} else if !errors.Is(err, ErrCutAbandoned) {
			return fmt.Errorf("%w: a later one has taken its place", ErrCutAbandoned)
		}
	}
	if err != nil {
		return err
	}
	whole := joinParts(parts)
	if err := r.putCut(ctx, key, whole); err != nil {
		return err
	}
	if err := r.confirmCut(ctx, key, whole); err != nil {
		return err
	}
	return r.remove(ctx, prefix+partsFolder, names)
}

// checkUndisturbed fails unless a manifest is there, and no later owner has saved one.
func (s *Series) checkUndisturbed(ctx context.Context, manifest string) error {
	names, err := s.manifestNames(ctx)
	if err != nil {
		return err
	}
	termOf := func(name string) string { return manifestName.FindStringSubmatch(name)[1] }
	later := func(name string) bool { return sameChangelog(name, manifest) && termOf(name) > termOf(manifest) }
	if !slices.Contains(names, manifest) || slices.ContainsFunc(names, later) {
		return fmt.Errorf("%w: partition %d has a new owner", ErrCutAbandoned, s.partition)
	}
	return nil
}

// sameChangelog compares two names that begin with a changelog's tag.
func sameChangelog(a, b string) bool {
	n := len(changelogTag(""))
	return a[:n] == b[:n]
}

// confirmCut takes back a cut that came so late that its parts, and then one of
// its manifests, had been pruned.
func (r *Repository) confirmCut(ctx context.Context, key string, c Cut) error {
	parts, err := r.listCutObjects(ctx, pipelinePrefix(c.Pipeline)+partsFolder)
	if err != nil || hasAllParts(parts, c, int32(len(c.Snapshots))) {
		return err
	}
	if _, err = r.Manifests(ctx, c); errors.Is(err, ErrDamaged) {
		return errors.Join(fmt.Errorf("%w: a later one has taken its place", ErrCutAbandoned), r.bucket.remove(ctx, key))
	}
	return err
}

func joinParts(parts []Cut) Cut {
	first := parts[0]
	c := Cut{Pipeline: first.Pipeline, ChangelogID: first.ChangelogID, Number: first.Number, Plan: first.Plan, Topics: map[string]state.Position{}}
	for _, part := range parts {
		c.Snapshots, c.Size, c.Uploaded = append(c.Snapshots, part.Snapshots[0]), c.Size+part.Size, c.Uploaded+part.Uploaded
		if part.Time.After(c.Time) {
			c.Time = part.Time
		}
		for topic, at := range part.Topics {
			if _, seen := c.Topics[topic]; !seen {
				c.Topics[topic] = state.Position{TopicID: at.TopicID, Next: map[int32]int64{}}
			}
			maps.Copy(c.Topics[topic].Next, at.Next)
		}
	}
	return c
}

// pinned returns the names of the partition's manifests that cuts need, finished or not.
func (s *Series) pinned(ctx context.Context) (map[string]bool, error) {
	prefix, names := pipelinePrefix(s.pipeline), map[string]bool{}
	parts, err := s.repo.listCutObjects(ctx, prefix+partsFolder)
	if err != nil {
		return nil, err
	}
	for _, object := range parts {
		if !s.owns(object) {
			continue
		}
		part, err := s.repo.getCut(ctx, prefix+partsFolder+object.name)
		if err == nil {
			names[part.Snapshots[0]] = true
		} else if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, ErrDamaged) {
			return nil, err
		}
	}
	cuts, unusable, err := s.repo.readCuts(ctx, prefix)
	if err != nil {
		return nil, err
	}
	for _, why := range unusable {
		if errors.Is(why, ErrNewerFormat) {
			return nil, why // Any manifest may be one that it needs.
		}
	}
	for _, c := range cuts {
		if int(s.partition) < len(c.Snapshots) {
			names[c.Snapshots[s.partition]] = true
		}
	}
	return names, nil
}
