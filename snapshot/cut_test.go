package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/state"
)

// shop is a pipeline in a directory, with a writer for each partition.
type shop struct {
	*testing.T
	dir       string
	options   Options
	changelog string
	writers   []*Writer
}

func newShop(t *testing.T, o Options, partitions int32) *shop {
	s := &shop{T: t, dir: t.TempDir(), options: o}
	s.restart("first", partitions)
	return s
}

// open returns the repository as another process sees it.
func (s *shop) open() *Repository { return must(Open(s.Context(), s.dir, s.options)) }

func (s *shop) restart(changelog string, partitions int32) {
	s.changelog, s.writers = changelog, nil
	for p := range partitions {
		s.writers = append(s.writers, s.open().Partition("shop", p).Writer(1))
	}
}

func (s *shop) save(w *Writer, offset int64) Manifest {
	file := bytes.NewReader(fmt.Append(nil, s.changelog, w.series.partition, offset))
	return must(w.Save(s.Context(), file, Manifest{ChangelogID: s.changelog, Offset: offset, Partitions: int32(len(s.writers))}))
}

// add does for one partition what its owner does at a cut, whose offset is ten times its number.
func (s *shop) add(w *Writer, number int64, before string) error {
	p := w.series.partition
	checkpoint := state.Checkpoint{
		Time:   time.Now().UnixMilli(),
		Topics: map[string]state.Position{"orders": {TopicID: "id", Next: map[int32]int64{p: number}}},
	}
	err := w.AddToCut(s.Context(), s.save(w, 10*number), CutPart{Number: number, Checkpoint: checkpoint, Plan: "name: shop", Before: before})
	ok(w.Prune(s.Context()))
	return err
}

func (s *shop) cut(numbers ...int64) {
	for _, number := range numbers {
		for _, w := range s.writers {
			ok(s.add(w, number, ""))
		}
	}
}

// has checks the cuts' numbers, and that each cut is whole.
func (s *shop) has(want ...int64) []Cut {
	s.Helper()
	r := s.open()
	cuts, unusable, err := r.Cuts(s.Context(), "shop")
	ok(errors.Join(append(unusable, err)...))
	var got []int64
	for _, c := range cuts {
		got = append(got, c.Number)
		for p, m := range must(r.Manifests(s.Context(), c)) {
			ok(r.Partition("shop", int32(p)).Verify(s.Context(), m))
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("cuts %v, want %v", got, want)
	}
	return cuts
}

func (s *shop) objects(containing string) []string {
	return slices.DeleteFunc(must(s.open().bucket.list(s.Context(), "")), func(key string) bool { return !strings.Contains(key, containing) })
}

func TestACutIsRealOnlyWithAllItsParts(t *testing.T) {
	s := newShop(t, Options{Keep: 1}, 3)
	ok(s.add(s.writers[2], 1, ""))
	ok(s.add(s.writers[0], 1, ""))
	s.has()
	// Snapshots between cuts don't push out a part, or a stored cut.
	for offset := range int64(3) {
		s.save(s.writers[0], 11+offset)
		ok(s.writers[0].Prune(t.Context()))
	}
	ok(s.add(s.writers[1], 1, ""))
	s.save(s.writers[1], 15)
	ok(s.writers[1].Prune(t.Context()))
	if c := s.has(1)[0]; c.Plan != "name: shop" || fmt.Sprint(c.Topics["orders"].Next) != "map[0:1 1:1 2:1]" {
		t.Errorf("the cut is %+v", c)
	}
	if left := s.objects(partsFolder); len(left) > 0 {
		t.Errorf("parts are left: %v", left)
	}
}

func TestErasedBytesGoWithTheLastCutThatHasThem(t *testing.T) {
	s := newShop(t, Options{Keep: 1}, 3)
	s.cut(1)
	var pruning sync.WaitGroup
	for _, w := range s.writers {
		m := must(w.SaveChanges(t.Context(), strings.NewReader("scrubbed"), Manifest{ChangelogID: s.changelog, Offset: 20, Partitions: 3, Scrubs: 1}))
		ok(w.AddToCut(t.Context(), m, CutPart{Number: 2}))
		looked := make(chan struct{})
		w.series.repo.bucket = listening{w.series.repo.bucket, chunksFolder, sync.OnceFunc(func() { close(looked) })}
		pruning.Go(func() { ok(w.Prune(t.Context())) })
		<-looked
	}
	pruning.Wait()
	s.has(2)
	if left := s.objects(chunkFolder(1, s.changelog)); len(left) > 0 {
		t.Errorf("chunks from before the erasure are left: %v", left)
	}
}

// listening tells when some folder is listed.
type listening struct {
	bucket
	folder string
	tell   func()
}

func (l listening) list(ctx context.Context, prefix string) ([]string, error) {
	if strings.Contains(prefix, l.folder) {
		l.tell()
	}
	return l.bucket.list(ctx, prefix)
}

func TestPartitionsAddToACutAtOnce(t *testing.T) {
	s := newShop(t, Options{Keep: 2}, 6)
	for number := range int64(8) {
		var all sync.WaitGroup
		for _, w := range s.writers {
			all.Go(func() { ok(s.add(w, number, "")) })
		}
		all.Wait()
	}
	s.has(7, 6)
}

func TestUnfinishedCutsPinLittleAndGoWithTheNext(t *testing.T) {
	s := newShop(t, Options{Keep: 1}, 2)
	for number := range int64(10) {
		ok(s.add(s.writers[0], number, ""))
	}
	if manifests := s.objects(manifestsFolder); len(manifests) != openParts {
		t.Errorf("the manifests are %v", manifests)
	}
	s.cut(10)
	ok(s.writers[0].Prune(t.Context()))
	if manifests, parts := s.objects(manifestsFolder), s.objects(partsFolder); len(manifests) != 2 || len(parts) > 0 {
		t.Errorf("left are %v and %v", manifests, parts)
	}
}

func TestAnOldOwnerBesideANewOne(t *testing.T) {
	s := newShop(t, Options{Keep: 2}, 2)
	s.cut(1)
	old := s.writers[0]
	s.writers[0] = s.open().Partition("shop", 0).Writer(2)
	for offset := range int64(3) {
		s.save(s.writers[0], 21+offset)
		ok(s.writers[0].Prune(t.Context()))
	}
	s.has(1)

	// What the old one still adds makes no cut, and its pruning harms none.
	ok(s.add(s.writers[1], 2, ""))
	if err := s.add(old, 2, ""); !errors.Is(err, ErrCutAbandoned) {
		t.Errorf("the old owner's part gave %v", err)
	}
	s.cut(3)
	ok(old.Prune(t.Context()))
	s.has(3, 1)
}

func TestALateCutIsTakenBack(t *testing.T) {
	s := newShop(t, Options{Keep: 1}, 2)
	ok(s.add(s.writers[0], 1, ""))
	slow := s.writers[1]
	slow.series.repo.bucket = hooked{slow.series.repo.bucket, func(key string) error {
		if strings.Contains(key, wholeFolder) {
			s.writers[1] = s.open().Partition("shop", 1).Writer(2)
			s.cut(2, 3)
		}
		return nil
	}}
	if err := s.add(slow, 1, ""); !errors.Is(err, ErrCutAbandoned) {
		t.Errorf("got %v", err)
	}
	s.has(3)
}

func TestWhichCutsStay(t *testing.T) {
	now := time.Date(2025, 3, 10, 12, 0, 0, 0, time.UTC)
	var cuts []Cut
	for _, when := range []string{"10 11:50", "10 11:10", "10 08:59", "10 08:00", "10 00:00", "09 23:59", "09 01:00", "02 10:00", "02 09:00", "01 09:30", "01 09:00"} {
		cuts = append(cuts, Cut{Time: must(time.Parse("2006-01-02 15:04", "2025-03-"+when))})
	}
	cuts[6].HeldUntil, cuts[8].HeldUntil = now.Add(time.Second), now
	for policy, want := range map[retention]string{
		{1, 0, 0}:   "x.....x....",
		{3, 0, 0}:   "xxx...x....",
		{1, 3, 0}:   "x.x.x.x....",
		{1, 0, 3}:   "x....xxx...",
		{1, 0, 4}:   "x....xxx.x.",
		{2, 2, 99}:  "xxx..xxx.xx",
		{99, 0, 0}:  "xxxxxxxxxxx",
		{1, 999, 0}: "x.x.xxxxxxx",
	} {
		got := ""
		for _, kept := range policy.keeps(cuts, now) {
			got += map[bool]string{true: "x", false: "."}[kept]
		}
		if got != want {
			t.Errorf("%+v keeps %s, want %s", policy, got, want)
		}
	}
}

func TestAHeldCutStaysForADay(t *testing.T) {
	s := newShop(t, Options{Keep: 1}, 2)
	for _, w := range s.writers {
		ok(s.add(w, 1, "drop"))
	}
	s.cut(2, 3)
	if held := s.has(3, 1)[1]; held.HeldBefore != "drop" || time.Until(held.HeldUntil).Round(time.Hour) != holdFor {
		t.Errorf("the cut is held before %q until %v", held.HeldBefore, held.HeldUntil)
	}
	b := s.open().bucket
	for _, key := range s.objects(holdsFolder) {
		ok(b.remove(t.Context(), key))
	}
	ok(b.put(t.Context(), "shop/"+holdsFolder+cutID("first", 1)+"_20200101T000000Z_drop.json", nil))
	s.cut(4)
	s.has(4)
	if left := s.objects(holdsFolder); len(left) > 0 {
		t.Errorf("holds are left: %v", left)
	}
}

func TestOnlyARetiredChangelogIsPruned(t *testing.T) {
	s := newShop(t, Options{Keep: 2}, 3)
	s.cut(1, 2)
	s.restart("after a reset", 3)
	s.cut(11, 12, 13)
	s.has(13, 12, 2, 1)

	ok(s.open().Retire(t.Context(), "shop", s.changelog))
	s.restart("after a resize", 2)
	s.cut(21)
	s.has(21, 13, 2, 1)
	s.cut(22)
	s.has(22, 21, 2, 1)
	if left := s.objects(changelogTag("after a reset")); len(left) > 0 {
		t.Errorf("the retired changelog has left %v", left)
	}
	ok(s.open().Delete(t.Context(), "shop"))
	if left := s.objects(""); len(left) > 0 {
		t.Errorf("Delete has left %v", left)
	}
}

func TestACutThatCannotBeRead(t *testing.T) {
	s := newShop(t, Options{Keep: 1}, 1)
	s.cut(1)
	key, r := s.objects(wholeFolder)[0], s.open()
	newer := envelope{Version: cutVersion + 1, Manifest: []byte("{}")}
	for want, data := range map[error]string{
		ErrDamaged:     strings.Replace(string(must(r.bucket.get(t.Context(), key, nil, maxCut))), "orders", "others", 1),
		ErrNewerFormat: fmt.Sprintf(`{"version":%d,"sha256":%q,"manifest":{}}`, newer.Version, newer.checksum()),
	} {
		ok(r.bucket.put(context.Background(), key, []byte(data)))
		cuts, unusable, err := s.open().Cuts(t.Context(), "shop")
		if err != nil || len(cuts) > 0 || len(unusable) != 1 || !errors.Is(unusable[0], want) {
			t.Errorf("got %v, %v, %v; want %v", cuts, unusable, err, want)
		}
		if _, err := s.open().Partition("shop", 0).pinned(t.Context()); errors.Is(err, ErrNewerFormat) != errors.Is(want, ErrNewerFormat) {
			t.Errorf("beside a cut with %q, pruning gets %v", want, err)
		}
	}
}

func FuzzCut(f *testing.F) {
	f.Add([]byte(`{"snapshots":["0123456789abcdef_0000000000000000001_0000000000000000001-ab_x.json"],"topics":{"a":{"next":{"0":1}}}}`))
	f.Fuzz(func(_ *testing.T, body []byte) {
		e := envelope{Version: cutVersion, Manifest: body}
		if c, err := decodeCut(fmt.Appendf(nil, `{"version":%d,"sha256":%q,"manifest":%s}`, e.Version, e.checksum(), body)); err == nil {
			joinParts([]Cut{c, c})
		}
	})
}
