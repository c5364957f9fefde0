package snapshot

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/edge/edge/testenv"
)

// noise is a file that doesn't compress, so that bytes uploaded count pages.
type noise struct {
	*rand.Rand
	data []byte
}

func newNoise(seed uint64, pages int) *noise {
	n := &noise{Rand: rand.New(rand.NewPCG(seed, 1))}
	n.resize(pages * pageSize)
	return n
}

func (n *noise) resize(size int) {
	for len(n.data) < size {
		n.data = binary.LittleEndian.AppendUint64(n.data, n.Uint64())
	}
	n.data = n.data[:size]
}

func (n *noise) touch(pages int) {
	for range pages {
		n.data[n.IntN(len(n.data))]++
	}
}

func (r rig) saveChanges(w *Writer, offset int64, n *noise) Manifest {
	return must(w.SaveChanges(r.ctx, bytes.NewReader(n.data), Manifest{ChangelogID: "log/1", Offset: offset, Partitions: 6}))
}

// gives checks all three ways to read a snapshot.
func (r rig) gives(m Manifest, want []byte) {
	r.Helper()
	restored, downloaded := filepath.Join(r.TempDir(), "file"), filepath.Join(r.TempDir(), "file")
	ok(r.Restore(r.ctx, m, restored, nil))
	d := must(r.Download(r.ctx, m, downloaded))
	ok(errors.Join(d.Wait(), d.Close()))
	f := must(must(NewCache(r.TempDir(), 0)).Open(r.Series, m))
	defer f.Close()
	for i, got := range [][]byte{must(os.ReadFile(restored)), must(os.ReadFile(downloaded)), must(io.ReadAll(io.NewSectionReader(f, 0, f.Size())))} {
		if !bytes.Equal(got, want) {
			r.Fatalf("way %d gives another file for offset %d", i, m.Offset)
		}
	}
}

func (r rig) uploadedPages(m Manifest, most int64) {
	r.Helper()
	if pages := m.Uploaded / pageSize; pages > most || pages == 0 && most > 0 {
		r.Fatalf("offset %d uploaded %d pages, want up to %d", m.Offset, pages, most)
	}
}

func (r rig) chunkKey(m Manifest, i int) string {
	l := must(m.layout())
	return l.key(l.chunks[i])
}

var changesContract = map[string]func(r rig){
	"only changed pages are added, in a new term too": func(r rig) {
		n, w := newNoise(1, 700), r.Writer(1)
		first, original := r.saveChanges(w, 1, n), slices.Clone(n.data)
		n.touch(5)
		r.uploadedPages(r.saveChanges(w, 2, n), 5)
		n.touch(5)
		m := r.saveChanges(r.reopen().Writer(3), 3, n)
		r.uploadedPages(m, 5)
		if keys := r.keys(chunksFolder); len(keys) != 3+1+1+2 {
			r.Fatalf("want the file's chunks, two of changes and two claims: %q", keys)
		}
		r.gives(first, original)
		r.gives(m, n.data)
	},
	"a chunk that is gone, or damaged, is replaced in time": func(r rig) {
		n, w := newNoise(1, 300), r.Writer(1)
		m := r.saveChanges(w, 0, n)
		ok(r.repo.bucket.remove(r.ctx, r.prefix+r.chunkKey(m, 1)))
		r.flip(r.chunkKey(m, 0))
		w = r.reopen().Writer(2)
		for i := range int64(scrubRounds) {
			m = r.saveChanges(w, i+2, n)
		}
		r.gives(m, n.data)
	},
	"damage that anyone has reported is gone from the next snapshot": func(r rig) {
		for _, pages := range []int{0, 3} { // With none changed, the new chunk has the old one's name.
			n, w := newNoise(uint64(pages), 600), r.Writer(int64(pages))
			m := r.saveChanges(w, int64(10*pages), n)
			r.flip(r.chunkKey(m, 0))
			r.flip(r.chunkKey(m, 1))
			reader := r.reopen()
			for i := range 2 {
				_ = reader.fetch(r.ctx, must(m.layout()), i, nil) // It fails.
			}
			ok(reader.repo.ReportDamage(r.ctx))
			ok(w.Prune(r.ctx))
			n.touch(pages)
			r.gives(r.saveChanges(w, m.Offset+1, n), n.data)
			r.uploadedPages(r.saveChanges(w, m.Offset+2, n), 0)
		}
	},
	"an old owner's pruning spares what a new owner is building on": func(r rig) {
		n, old := newNoise(1, 300), r.Writer(1)
		r.saveChanges(old, 1, n)
		m := r.saveChanges(r.pausedWriter(9, func() {
			for offset := range int64(4) {
				r.saveChanges(old, offset+2, newNoise(2, 10))
				ok(old.Prune(r.ctx))
			}
		}), 9, n)
		r.uploadedPages(m, 0)
		r.gives(m, n.data)
	},
	"a new owner's pruning spares an old owner's unfinished snapshot": func(r rig) {
		w := r.Writer(4)
		r.uploadedPages(r.saveChanges(r.pausedWriter(1, func() {
			r.saveChanges(w, 5, newNoise(2, 10))
			ok(w.Prune(r.ctx))
		}), 3, newNoise(1, 10)), 10)
		r.holds(5, 3)
	},
	"a cut keeps the chunks of earlier terms": func(r rig) {
		r.Series = r.repo.Partition("wiki", 0)
		n := newNoise(1, 300)
		r.saveChanges(r.Writer(1), 1, n)
		n.touch(3)
		w := r.Writer(2)
		m := r.saveChanges(w, 2, n)
		ok(w.AddToCut(r.ctx, m, CutPart{Number: 1}))
		w = r.Writer(3)
		for offset := range int64(4) {
			r.saveChanges(w, offset+3, newNoise(2, 10))
			ok(w.Prune(r.ctx))
		}
		r.holds(6, 5, 4, 2)
		r.gives(m, n.data)
	},
	"the first format's snapshots age out, and its names and folder are left to it": func(r rig) {
		w, n := r.Writer(1), newNoise(1, 10)
		old := r.save(w, 1, "a")
		m := r.saveChanges(w, 2, n)
		released := regexp.MustCompile(`^[0-9a-f]{16}_\d{19}_(\d{19}-[0-9a-f]+)_.*\.json$`)
		if !released.MatchString(old.name()) || released.MatchString(m.name()) || strings.HasPrefix(r.chunkKey(m, 0), chunksFolder+changelogTag("log/1")+"/") {
			r.Fatal(old.name(), m.name(), r.chunkKey(m, 0))
		}
		ok(w.Prune(r.ctx))
		r.gives(old, content("a"))
		r.saveChanges(w, 3, n)
		r.saveChanges(w, 4, n)
		ok(w.Prune(r.ctx))
		r.holds(4, 3, 2)
		if keys := r.keys(chunksFolder); len(keys) != 2 {
			r.Fatalf("want one chunk and a claim: %q", keys)
		}
	},
	"nothing is shared across a scrub": func(r rig) {
		w, n := r.Writer(1), newNoise(1, 10)
		before := r.saveChanges(w, 1, n)
		n.touch(1)
		after := must(w.SaveChanges(r.ctx, bytes.NewReader(n.data), Manifest{ChangelogID: "log/1", Offset: 2, Scrubs: 1}))
		if slices.Contains(after.Chunks, before.Chunks[0]) {
			r.Fatal("the replaced page stays in the bucket")
		}
	},
	"the bucket is emptied during a save": func(r rig) {
		n := newNoise(1, 10)
		r.gives(r.saveChanges(r.pausedWriter(1, func() { ok(r.repo.Delete(r.ctx, "wiki")) }), 1, n), n.data)
		r.holds(1)
	},
	"a partial file's good pages are reused": func(r rig) {
		n, path := newNoise(1, 600), filepath.Join(r.TempDir(), "file")
		m := r.saveChanges(r.Writer(1), 1, n)
		partial := slices.Clone(n.data)
		partial[chunkSize+1]++
		ok(os.WriteFile(path+".partial", partial, 0o600))
		r.flip(r.chunkKey(m, 0))
		ok(r.Restore(r.ctx, m, path, nil))
		if !bytes.Equal(must(os.ReadFile(path)), n.data) {
			r.Fatal("wrong file")
		}
	},
}

func TestChanges(t *testing.T) {
	env := testenv.Services(t)
	o := Options{Endpoint: env.S3Endpoint, AccessKey: env.AccessKey, SecretKey: env.SecretKey}
	for name, test := range changesContract {
		t.Run("directory/"+name, func(t *testing.T) { test(newRig(t, t.TempDir(), Options{})) })
		t.Run("s3/"+name, func(t *testing.T) { test(newRig(t, "s3://edge/"+env.Name("snapshots"), o)) })
	}
}

// The file changes, grows and shrinks, owners change, and uploads fail.
func TestEveryKeptSnapshotGivesItsFile(t *testing.T) {
	r, n := newRig(t, t.TempDir(), Options{}), newNoise(7, 400)
	var failing atomic.Int32
	r.repo.bucket = hooked{r.repo.bucket, func(string) error {
		if failing.Add(-1) == 0 {
			return ErrUnreachable
		}
		return nil
	}}
	w, files, thinned := r.Writer(0), map[int64][]byte{}, false
	for offset := range int64(80) {
		n.touch(n.IntN(30))
		switch n.IntN(10) {
		case 0:
			n.resize(300*pageSize + n.IntN(200*pageSize))
		case 1:
			w = r.Writer(offset)
		case 2:
			failing.Store(1 + n.Int32N(2))
		}
		m, err := w.SaveChanges(r.ctx, bytes.NewReader(n.data), Manifest{ChangelogID: "log/1", Offset: offset})
		if !errors.Is(err, ErrUnreachable) {
			ok(err)
		}
		ok(w.Prune(r.ctx))
		most := 2*chunkCount(m.Size) + spareChunks
		if len(m.Chunks) > most {
			t.Fatalf("offset %d has %d chunks", offset, len(m.Chunks))
		}
		files[offset], thinned = slices.Clone(n.data), thinned || len(m.Chunks) == most
		if offset%8 == 7 {
			for _, m := range must(r.List(r.ctx)) {
				r.gives(m, files[m.Offset])
			}
		}
	}
	if keys := r.keys(chunksFolder); !thinned || len(keys) > 32 {
		t.Fatalf("the limit on chunks was reached: %v; %d are left", thinned, len(keys))
	}
}

func TestFaultyPlacesAreRefused(t *testing.T) {
	manifest := func(place string) Manifest {
		return Manifest{Size: 3 * pageSize, Writer: "0f", Chunks: []string{"ab"}, Places: []string{place}}
	}
	must(manifest("0,0+1,7").layout())
	for _, place := range []string{"", "0+1", "1+2", "0+256", "0+2,", "0+2,2147483647", "-1+3", "../0+2", "0+2+1"} {
		if _, err := manifest(place).layout(); !errors.Is(err, ErrDamaged) {
			t.Errorf("%q: %v", place, err)
		}
	}
}

// gated holds up the download of every chunk but one.
type gated struct {
	bucket
	free string
	open chan struct{}
}

func (g gated) get(ctx context.Context, key string, buf []byte, limit int) ([]byte, error) {
	if !strings.HasSuffix(key, g.free) {
		select {
		case <-g.open:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return g.bucket.get(ctx, key, buf, limit)
}

func TestFetchGoesAheadOfTheDownloadAndIsNotOverwritten(t *testing.T) {
	r, n, path := newRig(t, t.TempDir(), Options{}), newNoise(1, (bulk+2)*chunkPages), filepath.Join(t.TempDir(), "file")
	m := r.saveChanges(r.Writer(1), 1, n)
	gate := gated{r.repo.bucket, m.Chunks[bulk+1], make(chan struct{})}
	r.repo.bucket = gate
	d := must(r.Download(r.ctx, m, path))
	defer d.Close()
	go func() { _ = d.Wait() }()
	for len(r.repo.ahead) < bulk {
		runtime.Gosched()
	}
	last := len(n.data) - 1
	ok(d.Fetch(int64(last), 1<<30))
	if must(os.ReadFile(path))[last] != n.data[last] {
		t.Fatal("the fetched byte is not in the file")
	}
	n.data[last]++
	must(d.file.WriteAt(n.data[last:], int64(last)))
	close(gate.open)
	ok(d.Wait())
	if !bytes.Equal(must(os.ReadFile(path)), n.data) {
		t.Fatal("wrong file")
	}
}

func TestADownloadHoldsBackUntilManyChunksAreAskedFor(t *testing.T) {
	r, n, path := newRig(t, t.TempDir(), Options{}), newNoise(1, (fewChunks+2)*chunkPages), filepath.Join(t.TempDir(), "file")
	m := r.saveChanges(r.Writer(1), 1, n)
	synctest.Test(t, func(t *testing.T) {
		r.repo.down, r.repo.ahead = make(limiter, downloads), make(limiter, bulk)
		d := must(r.Download(t.Context(), m, path))
		defer d.Close()
		for asked := range fewChunks {
			synctest.Wait()
			if d.chunks[fewChunks+1].arrived.Load() {
				t.Fatalf("the last chunk came after %d others were asked for", asked)
			}
			ok(d.Fetch(int64(asked)*chunkSize, 1))
		}
		synctest.Wait()
		if !bytes.Equal(must(os.ReadFile(path)), n.data) {
			t.Fatal("the rest has not followed")
		}
	})
}

func TestCacheStaysWithinItsLimit(t *testing.T) {
	const limit = 2 * chunkSize
	r, n, dir := newRig(t, t.TempDir(), Options{}), newNoise(1, 5*chunkPages), t.TempDir()
	m := r.saveChanges(r.Writer(1), 1, n)
	f := must(must(NewCache(dir, limit)).Open(r.Series, m))
	ok(f.Prefetch(r.ctx))
	for range 30 {
		offset, got := n.IntN(len(n.data)-9000), make([]byte, n.IntN(9000))
		must(f.ReadAt(got, int64(offset)))
		if files := len(must(os.ReadDir(dir))); files != limit/chunkSize || !bytes.Equal(got, n.data[offset:][:len(got)]) {
			t.Fatalf("%d chunks are cached, or the bytes at %d are wrong", files, offset)
		}
	}
	ok(r.repo.Delete(r.ctx, "wiki"))
	if _, err := io.ReadAll(io.NewSectionReader(f, 0, f.Size())); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
	ok(f.Close())
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Fatal(left)
	}
}

func TestStalledUploadsFailThoseThatWaitBehindThem(t *testing.T) {
	r := newRig(t, t.TempDir(), Options{})
	synctest.Test(t, func(t *testing.T) {
		r.repo.up = make(limiter, 1)
		r.repo.up <- struct{}{}
		if _, err := r.Writer(1).SaveChanges(t.Context(), strings.NewReader("x"), Manifest{}); !errors.Is(err, ErrUnreachable) {
			t.Fatal(err)
		}
	})
}
