package snapshot

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	formatVersion   = 2
	manifestsFolder = "manifests/"
	chunksFolder    = "chunks/"
	// maxManifest is enough for a file of 2 TiB.
	maxManifest = 160 << 20
)

// Manifest describes one snapshot. Its JSON is part of the stored format.
type Manifest struct {
	// ChangelogID is the id of the changelog topic. Offsets of different ids have nothing to do with each other.
	ChangelogID string `json:"changelog_id"`
	// Offset is the changelog offset that the file has reached.
	Offset int64 `json:"offset"`
	// Partitions is how many the pipeline has.
	Partitions int32 `json:"partitions"`
	// Time is when the snapshot was taken. Save fills in a zero one.
	Time time.Time `json:"time"`
	// Size is the file's length in bytes.
	Size int64 `json:"size"`
	// Scrubs changes whenever bytes have been erased from the file. Snapshots that
	// differ in it share no chunk, since a chunk also holds pages that were replaced.
	Scrubs int64 `json:"scrubs,omitempty"`

	// Term is that of the [Writer]. Save sets it and the fields below.
	Term int64 `json:"term"`
	// Uploaded is how many bytes of chunks the Save sent, after compression.
	Uploaded int64 `json:"uploaded"`
	// Writer tells apart the writers of one term.
	Writer string `json:"writer"`
	// Chunks holds the SHA-256 of each MiB of the file, in hex. In format 2 it
	// holds that of each stored chunk.
	Chunks []string `json:"chunks"`
	// Places is set in format 2 alone, and says for each chunk which term stored
	// it and which pages it has.
	Places []string `json:"places,omitempty"`
}

func (m Manifest) version() int {
	if len(m.Places) > 0 {
		return 2
	}
	return 1
}

// versionMark hides the names of later formats from the release that knows only the first.
func versionMark(version int) string {
	if version == 1 {
		return ""
	}
	return fmt.Sprint(".v", version)
}

// envelope is a stored manifest. The checksum covers the version too, and every
// version keeps this much, so that a newer format can be told from damage.
type envelope struct {
	Version  int             `json:"version"`
	SHA256   string          `json:"sha256"`
	Manifest json.RawMessage `json:"manifest"`
}

func (e envelope) checksum() string {
	return digest(fmt.Appendf(nil, "%d\n%s", e.Version, e.Manifest))
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// changelogTag stands for a changelog id in keys.
func changelogTag(id string) string { return digest([]byte(id))[:16] }

// termTag names a writer's folder. Tags sort as their writers came.
func (m Manifest) termTag() string { return fmt.Sprintf("%019d-%s", m.Term, m.Writer) }

func (m Manifest) chunkPrefix() string {
	return chunkFolder(m.version(), m.ChangelogID) + m.termTag() + "/"
}

// span returns where chunk i of format 1 lies in the file.
func (m Manifest) span(i int) (offset int64, length int) {
	offset = int64(i) * chunkSize
	return offset, int(min(chunkSize, m.Size-offset))
}

func chunkCount(size int64) int { return int((size + chunkSize - 1) / chunkSize) }

var (
	// Names of one changelog sort from oldest to newest. The group is the term's tag.
	manifestName = regexp.MustCompile(`^[0-9a-f]{16}_\d{19}_(\d{19}-[0-9a-f]+)(?:\.v\d+)?_.*\.json$`)
	termName     = regexp.MustCompile(`^\d{19}-[0-9a-f]+$`)
	hexDigits    = regexp.MustCompile(`^[0-9a-f]+$`)
)

func (m Manifest) encode() (name string, data []byte, err error) {
	e := envelope{Version: m.version()}
	if e.Manifest, err = json.Marshal(m); err != nil {
		return "", nil, err
	}
	e.SHA256 = e.checksum()
	name = fmt.Sprintf("%s_%019d_%s_%s_%s.json", changelogTag(m.ChangelogID), m.Offset, m.termTag()+versionMark(e.Version),
		m.Time.UTC().Format("20060102T150405.000Z"), e.SHA256[:8])
	data, err = json.Marshal(e)
	return name, data, err
}

// name is that of the manifest's object.
func (m Manifest) name() string {
	name, _, _ := m.encode() // It has been stored, so it encodes.
	return name
}

// load returns the manifest of the given name.
func (s *Series) load(ctx context.Context, name string) (m Manifest, err error) {
	key := s.prefix + manifestsFolder + name
	data, err := s.repo.bucket.get(ctx, key, nil, maxManifest)
	if errors.Is(err, fs.ErrNotExist) {
		return m, fmt.Errorf("%w: %s is missing", ErrDamaged, key)
	} else if err != nil {
		return m, err
	}
	return decode(data)
}

func decode(data []byte) (m Manifest, err error) {
	var e envelope
	switch {
	case json.Unmarshal(data, &e) != nil || e.SHA256 != e.checksum():
		return m, fmt.Errorf("%w: it fails its checksum", ErrDamaged)
	case e.Version > formatVersion:
		return m, fmt.Errorf("%w: version %d, and this edge reads up to %d; upgrade edge", ErrNewerFormat, e.Version, formatVersion)
	}
	if err := json.Unmarshal(e.Manifest, &m); err != nil {
		return m, fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	if e.Version != m.version() {
		return m, errNotWhole
	}
	_, err = m.layout()
	return m, err
}

// listed is a stored manifest, or why it can't be used.
type listed struct {
	Manifest
	name, term string
	unusable   error
}

func (s *Series) manifestNames(ctx context.Context) ([]string, error) {
	names, err := s.repo.bucket.list(ctx, s.prefix+manifestsFolder)
	return slices.DeleteFunc(names, func(name string) bool { return !manifestName.MatchString(name) }), err
}

// read returns the manifests whose names start with prefix, each changelog's newest first.
func (s *Series) read(ctx context.Context, prefix string) ([]listed, error) {
	names, err := s.manifestNames(ctx)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) })
	slices.Reverse(names)
	all := make([]listed, len(names))
	err = s.repo.down.each(ctx, len(names), func(ctx context.Context, i int) error {
		key, tags := s.prefix+manifestsFolder+names[i], manifestName.FindStringSubmatch(names[i])
		all[i] = listed{name: names[i], term: tags[1]}
		data, err := s.repo.bucket.get(ctx, key, nil, maxManifest)
		if err == nil {
			all[i].Manifest, err = decode(data)
		}
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewerFormat) || errors.Is(err, fs.ErrNotExist) {
			all[i].unusable, err = fmt.Errorf("%s: %w", key, err), nil
		}
		return err
	})
	// One that is gone has been pruned since the listing.
	return slices.DeleteFunc(all, func(l listed) bool { return errors.Is(l.unusable, fs.ErrNotExist) }), err
}

// List returns the snapshots, newest first: by offset within a changelog, and
// the changelog with the latest snapshot before the others. It skips damaged
// manifests. If some have a newer format, it returns the rest and [ErrNewerFormat].
func (s *Series) List(ctx context.Context) ([]Manifest, error) {
	manifests, unusable, err := s.Inspect(ctx)
	for _, why := range unusable {
		if errors.Is(why, ErrNewerFormat) {
			return manifests, why
		}
	}
	return manifests, err
}

// Inspect is List with an error for each manifest that it leaves out.
func (s *Series) Inspect(ctx context.Context) (manifests []Manifest, unusable []error, err error) {
	all, err := s.read(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	latest := map[string]time.Time{}
	for _, l := range all {
		if l.unusable != nil {
			unusable = append(unusable, l.unusable)
			continue
		}
		manifests = append(manifests, l.Manifest)
		if l.Time.After(latest[l.ChangelogID]) {
			latest[l.ChangelogID] = l.Time
		}
	}
	slices.SortStableFunc(manifests, func(a, b Manifest) int {
		return cmp.Or(latest[b.ChangelogID].Compare(latest[a.ChangelogID]), strings.Compare(a.ChangelogID, b.ChangelogID))
	})
	return manifests, unusable, nil
}
