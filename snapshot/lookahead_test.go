package snapshot

import (
	"bytes"
	"context"
	"encoding/binary"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/edge/edge/internal/codec/sqlite"
)

type counted struct {
	bucket
	gets *atomic.Int64
}

func (c counted) get(ctx context.Context, key string, buf []byte, limit int) ([]byte, error) {
	c.gets.Add(1)
	return c.bucket.get(ctx, key, buf, limit)
}

func TestAScanOfScatteredRowsDoesNotThrashTheCache(t *testing.T) {
	const rows, limit = 30_000, 3 * chunkSize
	path, dir := filepath.Join(t.TempDir(), "file"), t.TempDir()
	db := must(sqlite.Open("file:"+path, true))
	ok(db.Exec(`PRAGMA journal_mode = OFF; PRAGMA cache_size = 5000; CREATE TABLE t (key PRIMARY KEY, value) WITHOUT ROWID;
		WITH RECURSIVE n(i, x) AS (SELECT 1, 1 UNION ALL SELECT i + 1, x * 48271 % 2147483647 FROM n WHERE i < 30000)
		INSERT INTO t SELECT x, zeroblob(330) FROM n`))
	ok(db.Close())
	r, whole := newRig(t, t.TempDir(), Options{}), must(os.ReadFile(path))
	m := r.saveChanges(r.Writer(1), 1, &noise{data: whole})
	var gets atomic.Int64
	r.repo.bucket = counted{r.repo.bucket, &gets}
	f := must(must(NewCache(dir, limit)).Open(r.Series, m))
	defer f.Close()
	ok(f.Prefetch(r.ctx))

	var scan func(page int32) int
	scan = func(page int32) int {
		content := make([]byte, pageSize)
		must(f.ReadAt(content, int64(page)*pageSize))
		if !bytes.Equal(content, whole[int(page)*pageSize:][:pageSize]) {
			t.Fatalf("page %d is wrong", page)
		}
		cells := int(binary.BigEndian.Uint16(content[3:]))
		for _, child := range children(content) {
			cells += scan(child)
		}
		return cells
	}
	if found := scan(1); found != rows {
		t.Fatalf("the scan found %d rows", found)
	}
	// Each time that the cache is filled anew takes a fetch of every chunk.
	if least := len(m.Chunks) * len(whole) / limit; int(gets.Load()) > 3*least {
		t.Errorf("%d fetches of %d chunks, where about %d would do", gets.Load(), len(m.Chunks), least)
	}
	var used int64
	for _, file := range must(os.ReadDir(dir)) {
		used += must(file.Info()).Size()
	}
	if used > limit {
		t.Errorf("the cache holds %d bytes", used)
	}
}

func TestLookaheadTakesAnyPages(t *testing.T) {
	random, l := rand.New(rand.NewPCG(15, 8)), newLookahead(20)
	for range 2000 {
		content := make([]byte, pageSize)
		content[0], content[4] = 2, byte(random.IntN(4))
		content[11], content[13], content[15], content[17] = byte(random.IntN(23)), 100, 104, 108
		content[103], content[107], content[111] = byte(random.IntN(23)), byte(random.IntN(23)), byte(random.IntN(23))
		content[random.IntN(20)] ^= byte(random.IntN(2) * 255)
		l.read(random.Int32N(20), content)
		l.walk(random.Int32N(20), 50, func(page int32) {
			if page >= 20 {
				t.Fatalf("page %d is beyond the file", page)
			}
		})
	}
}
