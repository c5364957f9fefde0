package snapshot

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edge/edge/state"
)

const (
	cutVersion = 1
	// maxCut leaves room for the largest pipeline file, with its schemas.
	maxCut = 32 << 20

	// These folders lie beside those of the partitions.
	cutsFolder    = "cuts/"
	wholeFolder   = cutsFolder + "whole/"
	partsFolder   = cutsFolder + "parts/"
	holdsFolder   = cutsFolder + "holds/"
	retiredFolder = cutsFolder + "retired/"
)

// Cut is one snapshot of each partition, all of the same moment: nothing was on
// its way from one partition to another. It is a pipeline's whole state at known
// source offsets. Its JSON is part of the stored format.
type Cut struct {
	Pipeline string `json:"pipeline"`
	// ChangelogID and Number tell a cut from every other. Under one changelog, later cuts have higher numbers.
	ChangelogID string `json:"changelog_id"`
	Number      int64  `json:"number"`
	// Time is when the last partition reached the cut, which holds nothing later.
	Time time.Time `json:"time"`
	// Plan is the pipeline's definition, if that can be stored.
	Plan string `json:"plan,omitempty"`
	// Topics holds the id of each topic that the pipeline reads, and how far it has been read.
	Topics map[string]state.Position `json:"topics"`
	// Snapshots names each partition's manifest. See [Repository.Manifests].
	Snapshots []string `json:"snapshots"`
	// Size and Uploaded add up those of the manifests.
	Size     int64 `json:"size"`
	Uploaded int64 `json:"uploaded"`

	// HeldUntil and HeldBefore tell of the latest [Repository.HoldCut], if there was one.
	HeldUntil  time.Time `json:"-"`
	HeldBefore string    `json:"-"`
}

// cutID is how the names of a cut's objects begin. IDs of one changelog sort as their numbers do.
func cutID(changelogID string, number int64) string {
	return fmt.Sprintf("%s_%019d", changelogTag(changelogID), number)
}

func (c Cut) id() string { return cutID(c.ChangelogID, c.Number) }

// cutObjectName matches a cut's objects. Its groups are the cut's id, the changelog's tag, and the rest.
var cutObjectName = regexp.MustCompile(`^(([0-9a-f]{16})_\d{19})(?:_([^/]+))?\.json$`)

// cutObject is a listed name, taken apart.
type cutObject struct{ name, cut, changelog, rest string }

func (r *Repository) listCutObjects(ctx context.Context, prefix string) (objects []cutObject, err error) {
	names, err := r.bucket.list(ctx, prefix)
	for _, name := range names {
		if m := cutObjectName.FindStringSubmatch(name); m != nil {
			objects = append(objects, cutObject{name, m[1], m[2], m[3]})
		}
	}
	return objects, err
}

// putCut stores a cut, or a part of one, in the envelope that manifests have.
func (r *Repository) putCut(ctx context.Context, key string, c Cut) (err error) {
	e := envelope{Version: cutVersion}
	if e.Manifest, err = json.Marshal(c); err != nil {
		return err
	}
	e.SHA256 = e.checksum()
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return r.bucket.put(ctx, key, data)
}

func (r *Repository) getCut(ctx context.Context, key string) (c Cut, err error) {
	data, err := r.bucket.get(ctx, key, nil, maxCut)
	if err == nil {
		c, err = decodeCut(data)
	}
	if err != nil {
		return Cut{}, fmt.Errorf("%s: %w", key, err)
	}
	return c, nil
}

func decodeCut(data []byte) (c Cut, err error) {
	var e envelope
	misnamed := func(name string) bool { return !manifestName.MatchString(name) || strings.Contains(name, "/") }
	switch {
	case json.Unmarshal(data, &e) != nil || e.SHA256 != e.checksum():
		return c, fmt.Errorf("%w: it fails its checksum", ErrDamaged)
	case e.Version > cutVersion:
		return c, fmt.Errorf("%w: version %d, and this edge reads up to %d; upgrade edge", ErrNewerFormat, e.Version, cutVersion)
	case json.Unmarshal(e.Manifest, &c) != nil || len(c.Snapshots) == 0 || slices.ContainsFunc(c.Snapshots, misnamed):
		return c, fmt.Errorf("%w: it doesn't describe a cut", ErrDamaged)
	}
	return c, nil
}

// cutCache remembers each pipeline's cuts, which never change, by name. Without
// it, every partition would download them all whenever it prunes.
type cutCache struct {
	mu    sync.Mutex
	known map[string]map[string]Cut
}

func (c *cutCache) of(prefix string) map[string]Cut {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[prefix]
}

func (c *cutCache) set(prefix string, cuts map[string]Cut) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.known == nil {
		c.known = map[string]map[string]Cut{}
	}
	c.known[prefix] = cuts
}

// readCuts returns the cuts of the pipeline with the given prefix, newest first,
// and what is wrong with each object that can't be read.
func (r *Repository) readCuts(ctx context.Context, prefix string) (cuts []Cut, unusable map[cutObject]error, err error) {
	objects, err := r.listCutObjects(ctx, prefix+wholeFolder)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	known, found, unusable := r.cuts.of(prefix), map[string]Cut{}, map[cutObject]error{}
	err = r.down.each(ctx, len(objects), func(ctx context.Context, i int) (err error) {
		c, ok := known[objects[i].name]
		if !ok {
			c, err = r.getCut(ctx, prefix+wholeFolder+objects[i].name)
		}
		mu.Lock()
		defer mu.Unlock()
		switch {
		case err == nil:
			cuts, found[objects[i].name] = append(cuts, c), c
		case errors.Is(err, ErrDamaged), errors.Is(err, ErrNewerFormat):
			unusable[objects[i]] = err
		case !errors.Is(err, fs.ErrNotExist): // One that is gone has been pruned since the listing.
			return err
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	r.cuts.set(prefix, found)
	sortCuts(cuts)
	return cuts, unusable, nil
}

// sortCuts puts the newest first. Within a changelog it trusts numbers, and not clocks.
func sortCuts(cuts []Cut) {
	latest := map[string]time.Time{}
	for _, c := range cuts {
		if c.Time.After(latest[c.ChangelogID]) {
			latest[c.ChangelogID] = c.Time
		}
	}
	slices.SortFunc(cuts, func(a, b Cut) int {
		return cmp.Or(latest[b.ChangelogID].Compare(latest[a.ChangelogID]), strings.Compare(b.id(), a.id()))
	})
}

// Cuts returns a pipeline's cuts, newest first, and an error for each one that
// is damaged or has a newer format. Their maps and slices are shared: don't modify them.
func (r *Repository) Cuts(ctx context.Context, pipeline string) (cuts []Cut, unusable []error, err error) {
	prefix := pipelinePrefix(pipeline)
	cuts, faults, err := r.readCuts(ctx, prefix)
	if err == nil {
		_, err = r.readHolds(ctx, prefix, cuts)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("list the cuts: %w", err)
	}
	for _, fault := range faults {
		unusable = append(unusable, fault)
	}
	slices.SortFunc(unusable, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return cuts, unusable, nil
}

// Manifests returns a cut's snapshots, by partition.
func (r *Repository) Manifests(ctx context.Context, c Cut) ([]Manifest, error) {
	manifests := make([]Manifest, len(c.Snapshots))
	err := r.down.each(ctx, len(manifests), func(ctx context.Context, p int) (err error) {
		if manifests[p], err = r.Partition(c.Pipeline, int32(p)).load(ctx, c.Snapshots[p]); err != nil {
			return fmt.Errorf("partition %d: %w", p, err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return manifests, nil
}

// Has reports whether a pipeline has any snapshot, in a cut or not.
func (r *Repository) Has(ctx context.Context, pipeline string) (bool, error) {
	partitions, err := r.partitionFolders(ctx, pipeline)
	for _, p := range partitions {
		if names, err := r.Partition(pipeline, p).manifestNames(ctx); err != nil || len(names) > 0 {
			return err == nil, err
		}
	}
	return false, err
}
