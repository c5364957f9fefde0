package partition

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/state"
	"github.com/edge/edge/testenv"
)

func TestLongTailBringsASnapshotAndAMinuteAddsLittle(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy(`
tables:
  counts:
    topic: ${IN}
    time: t
    explode: k
    group_by: k
    window: {tumbling: 1m}
    aggregate:
      n: count()
`))
	const keys = 2000
	var list []string
	for k := range keys {
		list = append(list, fmt.Sprintf(`"customer-%0130d"`, k))
	}
	minute := func(i int64) *kgo.Record {
		return testenv.Record("", fmt.Sprintf(`{"t":%d,"k":[%s]}`, 1_600_000_000+60*i, strings.Join(list, ",")))
	}
	r.useSnapshots(t.TempDir(), "")
	p := r.own(0, func(c *Config) { c.SnapshotInterval = 24 * time.Hour })
	minutes := restore.LongTail(state.Checkpoint{})/keys + 1
	for i := range minutes {
		r.Produce(r.in, minute(i))
	}
	r.eventually("a snapshot", func() bool { return p.Status().Snapshot.Saved > 0 })

	r.Produce(r.in, minute(minutes))
	r.sync(p)
	r.check(p.Snapshot(r.ctx))
	all, err := r.snapshots.Partition(r.name, 0).List(r.ctx)
	r.check(err)
	whole, change := all[len(all)-1], all[0]
	t.Logf("a file of %d bytes took %d to upload, and %d a minute later", whole.Size, whole.Uploaded, change.Uploaded)
	if change.Uploaded == 0 || change.Uploaded > whole.Uploaded/3 {
		t.Error("the minute's upload is out of proportion")
	}
}

func TestStalledDownloadGivesWayToTheChangelog(t *testing.T) {
	r := newRig(t, 1)
	bucket, err := url.Parse(r.S3Endpoint)
	r.check(err)
	var stalled atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(bucket)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if stalled.Load() && request.Method == http.MethodGet && strings.Contains(request.URL.Path, "/chunks/") {
			<-request.Context().Done()
			return
		}
		proxy.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.useSnapshots("s3://"+testenv.Bucket+"/"+r.name, server.URL)
	r.history()
	stalled.Store(true)
	r.restores(FromChangelog, func(c *Config) { c.stallTimeout = 200 * time.Millisecond })
}
