package partition

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
	"github.com/edge/edge/testenv"
)

// beforeChunk puts the rig's snapshots behind a server that asks admit about each download of a chunk.
func (r *rig) beforeChunk(admit func(request *http.Request, hash string) bool) {
	bucket, err := url.Parse(r.S3Endpoint)
	r.check(err)
	proxy := httputil.NewSingleHostReverseProxy(bucket)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/chunks/") && !admit(request, filepath.Base(request.URL.Path)) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	r.Cleanup(server.Close)
	r.useSnapshots("s3://"+testenv.Bucket+"/"+r.name, server.URL)
}

// feedKeys counts one record for each of n keys of so many bytes, which come after those of feed.
func (r *rig) feedKeys(n, size int) {
	var records []*kgo.Record
	for i := range n {
		key := fmt.Sprintf("z%0*d", size, i)
		records = append(records, testenv.Record(fmt.Sprint(r.fed), fmt.Sprintf(`{"k":%q}`, key)))
		r.want[key]++
		r.fed++
	}
	r.Produce(r.in, records...)
}

func (r *rig) newestSnapshot() snapshot.Manifest {
	all, err := r.snapshots.Partition(r.name, 0).List(r.ctx)
	r.check(err)
	return all[0]
}

func TestAnOwnerRunsBeforeItsDownloadEnds(t *testing.T) {
	for _, arrives := range []bool{true, false} {
		t.Run(fmt.Sprint("the last chunk arrives: ", arrives), func(t *testing.T) {
			r := newRig(t, 1)
			var withheld atomic.Value
			release := make(chan struct{})
			r.beforeChunk(func(request *http.Request, hash string) bool {
				if hash != withheld.Load() {
					return true
				}
				select {
				case <-release:
				case <-request.Context().Done():
				}
				return arrives
			})
			first := r.own(0)
			r.feed(100)
			r.feedKeys(20_000, 150)
			r.sync(first)
			r.check(first.Snapshot(r.ctx))
			kill(first)
			chunks := r.newestSnapshot().Chunks
			withheld.Store(chunks[len(chunks)/2])

			dir := r.TempDir()
			p := r.own(0, inDir(dir))
			r.feed(37)
			r.reaches(p, Running)
			r.sync(p)
			var row state.Row
			r.check(p.Read(false, func(s *sqlitestore.Store) (err error) {
				row, _, err = s.Get("counts", state.ID{Key: "k5"})
				return err
			}))
			marked := func() bool { _, err := os.Stat(filepath.Join(dir, "0.sqlite.arriving")); return err == nil }
			if want := fmt.Sprintf(`"n":%d}`, r.want["k5"]); !strings.HasSuffix(row.Value, want) || !marked() {
				t.Fatalf("got %s, want %s during the download", row.Value, want)
			}
			close(release)
			if counts, err := r.counts(false, p); arrives && err != nil || !arrives && !errors.Is(err, ErrNotReady) {
				t.Fatalf("%d rows: %v", len(counts), err)
			}
			r.eventually("a whole file", func() bool { return !marked() && p.Status().State == Running })
			r.exact(p)
			if from := p.Status().Restore.From; arrives != (from == FromSnapshot) {
				t.Errorf("restored from %s", from)
			}
		})
	}
}

// leftBehind returns the directory of a file that the newest snapshot is far ahead of.
func (r *rig) leftBehind() string {
	dir, _ := r.history()
	next := r.own(0)
	r.feedKeys(201_000, 6)
	r.sync(next)
	r.check(next.Snapshot(r.ctx))
	kill(next)
	return dir
}

func TestAnOldFileStaysUntilItsReplacementHasArrived(t *testing.T) {
	r := newRig(t, 1)
	var down atomic.Bool
	r.beforeChunk(func(*http.Request, string) bool { return !down.Load() })
	dir := r.leftBehind()

	down.Store(true)
	p := r.follow(0, inDir(dir))
	if from := r.reaches(p, Standby).Restore.From; from != FromDisk {
		t.Fatalf("restored from %s", from)
	}
	p.Own(false)
	r.counted(p)
}

func TestAnOldFileOutlastsAReopenDuringTheDownload(t *testing.T) {
	r := newRig(t, 1)
	var withheld atomic.Value
	r.beforeChunk(func(request *http.Request, hash string) bool {
		if hash == withheld.Load() {
			<-request.Context().Done()
		}
		return true
	})
	dir := r.leftBehind()
	chunks := r.newestSnapshot().Chunks
	withheld.Store(chunks[len(chunks)/2])

	failure := failAt(StepFenced)
	failure.armed.Store(true)
	p := r.own(0, inDir(dir), failure.set)
	if s := r.reaches(p, Running); s.Reopens == 0 || s.Restore.From != FromSnapshot {
		t.Fatalf("restored from %s, after %d reopens", s.Restore.From, s.Reopens)
	}
	_, err := os.Stat(filepath.Join(dir, "0.sqlite.previous"))
	r.check(err)
}
