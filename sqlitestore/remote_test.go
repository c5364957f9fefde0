package sqlitestore

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/edge/edge/state"
)

// faraway gives out a file page by page, as a Source or as a Download.
type faraway struct {
	data []byte
	file *os.File

	mu      sync.Mutex
	fetched map[int64]bool
	cut     error
}

func newFaraway(t *testing.T, rows int) *faraway {
	path := tempPath(t)
	s := open(t, path, testTables, Options{})
	ok(s.Apply(generation(1, rows)))
	ok(s.Close())
	return &faraway{data: must(os.ReadFile(path)), fetched: map[int64]bool{}}
}

func (f *faraway) Size() int64 { return int64(len(f.data)) }

func (f *faraway) ReadAt(p []byte, offset int64) (int, error) {
	if err := f.Fetch(offset, int64(len(p))); err != nil {
		return 0, err
	}
	return bytes.NewReader(f.data).ReadAt(p, offset)
}

func (f *faraway) Fetch(offset, length int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for at := offset - offset%pageSize; at < min(offset+length, f.Size()); at += pageSize {
		if f.fetched[at] {
			continue
		}
		if f.cut != nil {
			return f.cut
		}
		f.fetched[at] = true
		if f.file != nil {
			must(f.file.WriteAt(f.data[at:at+pageSize], at))
		}
	}
	return nil
}

// arriving returns the path of a file that is all holes, and the options that fill them.
func (f *faraway) arriving(t *testing.T) (string, Options) {
	f.file = must(os.Create(tempPath(t)))
	t.Cleanup(func() { f.file.Close() })
	ok(f.file.Truncate(f.Size()))
	return f.file.Name(), Options{Download: f}
}

func TestARemoteFileAnswersFromAFewPagesOrNotAtAll(t *testing.T) {
	const rows = 20_000
	for _, inPlace := range []bool{true, false} {
		f := newFaraway(t, rows)
		path, o := tempPath(t), Options{ReadOnly: true, Source: f}
		if !inPlace {
			path, o = f.arriving(t)
		}
		s := open(t, path, nil, o)
		if _, found, err := s.Get("hourly", keyID(12_345)); !found || err != nil || len(f.fetched) > 8 {
			t.Fatalf("found %v after %d pages: %v", found, len(f.fetched), err)
		}
		f.cut = errors.New("no route")
		_, _, get := s.Get("hourly", keyID(777))
		_, scan := s.Scan("hourly", state.First, state.End, rows)
		for _, err := range []error{get, scan} {
			if !errors.Is(err, ErrUnavailable) || !errors.Is(err, f.cut) || errors.Is(err, ErrCorrupt) {
				t.Fatal(err)
			}
		}
		f.cut = nil
		if _, found, _ := s.Get("hourly", keyID(777)); !found || must(s.Sum()) != s.Checkpoint().Sum {
			t.Fatal("rows stay missing once their pages can be had")
		}
	}
}

func TestAFileTakesWritesWhileItArrives(t *testing.T) {
	const rows = 20_000
	f := newFaraway(t, rows)
	path, o := f.arriving(t)
	s := open(t, path, testTables, o)
	b := generation(2, 3000)
	for _, row := range generation(1, rows).Changes[0].Rows[3000:] {
		b.Checkpoint.Sum += row.Hash("hourly")
	}
	ok(s.Apply(b))
	ok(s.Close())
	if len(f.fetched) > len(f.data)/pageSize/4 {
		t.Fatalf("the writes fetched %d pages", len(f.fetched))
	}
	ok(f.Fetch(0, f.Size()))
	expectWhole(t, path, 2)
}
