package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// scrubRounds is how many saves it takes to read back every reused chunk,
// so that damage which nobody has come across isn't passed on for ever.
const scrubRounds = 16

var errVanished = errors.New("its chunks were deleted meanwhile, by a later owner or by hand")

// Writer saves and prunes for one term of ownership. Its calls take turns.
type Writer struct {
	series *Series
	term   int64
	id     string

	mu    sync.Mutex
	round int
	// last is what the latest Save stored, even if it didn't finish.
	last *Manifest
	// copied is what SaveChanges builds on, once it has run.
	copied *copied
	// joined says that it has completed a cut, and not yet applied the retention.
	joined bool
	// openPart names its part of a cut that others had yet to complete, until it next prunes.
	openPart string
	// sparedErased says that its last pruning left, for a cut, a snapshot from before an erasure.
	sparedErased bool
}

// Writer returns a writer for a new owner, whose term must not be below any
// earlier owner's. Writers of equal terms are ordered by their clocks.
func (s *Series) Writer(term int64) *Writer {
	id := fmt.Sprintf("%016x%04x", time.Now().UnixNano(), rand.N(1<<16))
	return &Writer{series: s, term: term, id: id, round: rand.N(scrubRounds)}
}

// Save stores, in format 1, the first m.Size bytes of file, which must not change meanwhile,
// and returns the completed manifest. If m.Size is 0 and file has a Size
// method, that gives the size. After a failure, the next Save reuses what was sent.
func (w *Writer) Save(ctx context.Context, file io.ReaderAt, m Manifest) (Manifest, error) {
	return w.saveWith(ctx, file, m, w.storeChunks)
}

// storeFunc gets a file's chunks into the bucket, and lists them in m.
type storeFunc func(ctx context.Context, file io.ReaderAt, m *Manifest) error

func (w *Writer) saveWith(ctx context.Context, file io.ReaderAt, m Manifest, store storeFunc) (Manifest, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if sized, ok := file.(interface{ Size() int64 }); ok && m.Size == 0 {
		m.Size = sized.Size()
	}
	if m.Size <= 0 || m.Offset < 0 || w.term < 0 {
		return Manifest{}, fmt.Errorf("save a snapshot: the size (%d) must be positive, and the offset (%d) and term (%d) not negative", m.Size, m.Offset, w.term)
	}
	if m.Time.IsZero() {
		m.Time = time.Now()
	}
	m.Time, m.Term, m.Writer, m.Uploaded = m.Time.UTC(), w.term, w.id, 0
	m.Chunks, m.Places = nil, nil
	w.round++
	err := w.save(ctx, file, &m, store)
	if errors.Is(err, errVanished) {
		err = w.save(ctx, file, &m, store)
	}
	w.last = new(m)
	w.last.Chunks = slices.Clone(m.Chunks)
	if err != nil {
		return Manifest{}, fmt.Errorf("save a snapshot at offset %d: %w", m.Offset, err)
	}
	return m, nil
}

func (w *Writer) save(ctx context.Context, file io.ReaderAt, m *Manifest, store storeFunc) error {
	if err := store(ctx, file, m); err != nil {
		return err
	}
	name, data, err := m.encode()
	if err != nil {
		return err
	}
	bucket, key := w.series.repo.bucket, w.series.prefix+manifestsFolder+name
	if err := w.confirm(ctx, m); err != nil {
		return err
	}
	if err := bucket.put(ctx, key, data); err != nil {
		return err
	}
	// Until the manifest was there, nothing told others that the chunks are needed.
	if err = w.confirm(ctx, m); errors.Is(err, errVanished) {
		err = errors.Join(err, bucket.remove(ctx, key))
	}
	return err
}

// stored returns the chunks in the writer's folder. Only the bucket
// knows: anyone may have emptied it since the last Save.
func (w *Writer) stored(ctx context.Context, m *Manifest) (map[string]bool, error) {
	hashes, err := w.series.repo.bucket.list(ctx, w.series.prefix+m.chunkPrefix())
	return setOf(hashes), err
}

func (w *Writer) confirm(ctx context.Context, m *Manifest) error {
	l, err := m.layout()
	if err != nil {
		return err
	}
	stored, err := w.series.keys(ctx, l.folder)
	if err == nil && slices.ContainsFunc(l.chunks, func(c chunk) bool { return !stored[l.key(c)] }) {
		return errVanished
	}
	return err
}

// inheritance returns the folder and chunks of the newest snapshot, if that is another writer's.
func (w *Writer) inheritance(ctx context.Context, m *Manifest) (prefix string, chunks map[string]bool, err error) {
	all, err := w.series.read(ctx, changelogTag(m.ChangelogID))
	i := slices.IndexFunc(all, func(l listed) bool { return l.unusable == nil && l.version() == 1 })
	if err != nil || i < 0 || all[i].term == m.termTag() {
		return "", nil, err
	}
	return w.series.prefix + all[i].chunkPrefix(), setOf(all[i].Chunks), nil
}

// storeChunks fills in m.Chunks, and gets each into the writer's folder the cheapest way.
func (w *Writer) storeChunks(ctx context.Context, file io.ReaderAt, m *Manifest) error {
	m.Chunks = make([]string, chunkCount(m.Size))
	repo, prefix := w.series.repo, w.series.prefix+m.chunkPrefix()
	stored, err := w.stored(ctx, m)
	if err != nil {
		return err
	}
	repo.heedReports(prefix, stored)
	source, inherited, err := w.inheritance(ctx, m)
	if err != nil {
		return err
	}
	var seen sync.Map
	var uploaded atomic.Int64
	var cannotCopy atomic.Bool
	defer func() { m.Uploaded += uploaded.Load() }()

	return repo.up.each(ctx, len(m.Chunks), func(ctx context.Context, i int) error {
		b := bufferPool.Get().(*buffers)
		defer bufferPool.Put(b)
		offset, length := m.span(i)
		content := b.plain[:length]
		if err := readFull(file, content, offset); err != nil {
			return err
		}
		hash := digest(content)
		m.Chunks[i] = hash
		if _, repeated := seen.LoadOrStore(hash, true); repeated {
			return nil
		}
		have := stored[hash] && !repo.knownDamaged(prefix+hash)
		if !stored[hash] && inherited[hash] && !repo.knownDamaged(source+hash) && !cannotCopy.Load() {
			err := repo.bucket.copy(ctx, source+hash, prefix+hash)
			have = err == nil
			if errors.Is(err, ErrUnreachable) {
				cannotCopy.Store(true) // don't sit through the retries for every chunk
			}
		}
		if have && (i+w.round)%scrubRounds == 0 {
			have = repo.fetch(ctx, 1, prefix+hash, func([]byte) error { return nil }) == nil
		}
		if have {
			return nil
		}
		packed, err := pack(b.packed[:0], content)
		if err == nil {
			err = repo.putChunk(ctx, prefix+hash, packed)
		}
		if err == nil {
			uploaded.Add(int64(len(packed)))
		}
		return err
	})
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}
