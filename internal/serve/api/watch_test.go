package api_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/internal/serve/watch"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/state"
)

// watched is a node whose changelog brings what a test sends it.
type watched struct {
	*node
	log scriptedLog
}

func (w watched) Changelog() watch.Log { return w.log }

type scriptedLog chan partition.Stretch

func (scriptedLog) Ends(context.Context) (partition.LogEnds, error) {
	ends := map[int32]int64{0: 0, 1: 0, 2: 0, 3: 0}
	return partition.LogEnds{Committed: ends, Written: ends}, nil
}

func (l scriptedLog) Read(ctx context.Context, _ partition.Span, more func(partition.Stretch) bool) error {
	for {
		select {
		case s := <-l:
			more(s)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func startWatched(t *testing.T, o api.Options) (watched, *httptest.Server) {
	w := watched{start(t, patient).nodes[0], make(scriptedLog)}
	server := httptest.NewServer(api.New(w, o))
	t.Cleanup(server.Close)
	return w, server
}

func openWatch(t *testing.T, url string) *http.Response {
	t.Helper()
	resp, err := http.Get(url)
	check(t, err)
	t.Cleanup(func() { resp.Body.Close() })
	return resp
}

func TestWatchEventsAsDocumented(t *testing.T) {
	w, server := startWatched(t, patient)
	resp := openWatch(t, server.URL+"/stores/hops/watch?prefix=a") //nolint:bodyclose // openWatch does.
	if got := resp.Header.Get("Content-Type"); got != "text/event-stream" {
		t.Fatalf("got %s", got)
	}
	w.log <- partition.Stretch{Partition: 2, Next: 5, Commits: []partition.Commit{{Number: 1, Next: 4, Rows: map[string][]state.Row{"hops": {
		{ID: state.ID{Window: day0, Key: "b"}, Value: `{}`},
		{ID: state.ID{Window: day0, Key: "a\xff"}},
		{ID: state.ID{Window: day0, Key: "a\n\nid: 7"}, Time: day0 + hour, Value: `{"item":"x","n":2}`},
	}}}}}
	const want = `event: reset
id:
data: {}

event: ready
id: ID
data: {}

event: row
data: {"key":"a\n\nid: 7","window_start":"2024-10-04T00:00:00.000Z","value":{"item":"x","window_start":"2024-10-04T00:00:00.000Z","window_end":"2024-10-04T01:00:00.000Z","n":2}}

event: delete
data: {"key":"a\udcff","key_base64":"Yf8=","window_start":"2024-10-04T00:00:00.000Z"}

id: ID

`
	var got string
	for lines := bufio.NewScanner(resp.Body); strings.Count(got, "\n") < strings.Count(want, "\n") && lines.Scan(); {
		got += lines.Text() + "\n"
	}
	got = regexp.MustCompile(`(?m)^id: [\w-]+$`).ReplaceAllString(got, "id: ID")
	if got != want {
		t.Errorf("got\n%s", got)
	}
	w.get("/stores/hops/watch").want(t, 501, "no changelog")
}

func TestWatchersAreLimitedAndDontHoldUpAShutdown(t *testing.T) {
	w, server := startWatched(t, api.Options{MaxWatchers: 2})
	status := func() int {
		resp := openWatch(t, server.URL+"/stores/totals/watch")
		defer resp.Body.Close()
		return resp.StatusCode
	}
	quiet := openWatch(t, server.URL+"/stores/totals/watch") //nolint:bodyclose // openWatch does.
	leaving := openWatch(t, server.URL+"/stores/totals/watch")
	if got := status(); got != 503 {
		t.Errorf("a third watcher got %d", got)
	}
	leaving.Body.Close()
	var deaf *http.Response
	clustertest.Eventually(t, "the place is free again", func() bool {
		deaf = openWatch(t, server.URL+"/stores/latest/watch") //nolint:bodyclose // openWatch does.
		return deaf.StatusCode == 200
	})

	var rows []state.Row // More than the connection's buffers hold.
	for i := range 30 {
		rows = append(rows, plain(fmt.Sprint(i), `"`+strings.Repeat("x", 1<<20)+`"`))
	}
	w.log <- partition.Stretch{Next: 32, Commits: []partition.Commit{{Number: 1, Next: 31, Rows: map[string][]state.Row{"latest": rows}}}}
	_, err := io.CopyN(io.Discard, deaf.Body, 1000)
	check(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // Less than a stalled write is given.
	defer cancel()
	check(t, server.Config.Shutdown(ctx))
	if rest, err := io.ReadAll(quiet.Body); err != nil || !strings.Contains(string(rest), "event: end\ndata: {\"detail\":\"this instance is shutting down") {
		t.Errorf("got %q, %v", rest, err)
	}
}

func TestAWatchEndsWithItsToken(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	grant := func(store string) {
		check(t, os.WriteFile(file, []byte("tokens:\n- {token: reader-0123456789, read: ["+store+"]}\n"), 0o600))
	}
	grant("latest")
	guard, err := access.New(access.Config{Token: "admin-0123456789", TokensFile: file}, nil)
	check(t, err)
	w, server := startWatched(t, api.Options{Guard: guard})
	ask := func() *http.Response {
		req, err := http.NewRequest(http.MethodGet, server.URL+"/stores/latest/watch?key="+keyIn(0), nil)
		check(t, err)
		req.Header.Set("Authorization", "Bearer reader-0123456789")
		resp, err := (&http.Client{Timeout: time.Minute}).Do(req)
		check(t, err)
		return resp
	}
	open := ask()
	defer open.Body.Close()
	grant("totals")
	clustertest.Eventually(t, "the right is gone", func() bool {
		resp := ask()
		defer resp.Body.Close()
		return resp.StatusCode == http.StatusForbidden
	})
	w.log <- partition.Stretch{Next: 3, Commits: []partition.Commit{{Number: 1, Next: 2, Rows: map[string][]state.Row{"latest": {plain(keyIn(0), "1")}}}}}
	got, err := io.ReadAll(open.Body)
	if text := string(got); err != nil || !strings.Contains(text, "event: end") || strings.Contains(text, "event: row") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWatchNamesThePartitionThatItLacks(t *testing.T) {
	c := start(t, impatient)
	c.change(func() { c.nodes[1].states[1], c.nodes[1].stopped = partition.Stopped, errDisk })
	server := httptest.NewServer(api.New(watched{c.nodes[0], make(scriptedLog)}, impatient))
	t.Cleanup(server.Close)
	body, err := io.ReadAll(openWatch(t, server.URL+"/stores/latest/watch").Body) //nolint:bodyclose // openWatch does.
	check(t, err)
	if !strings.Contains(string(body), errDisk.Error()) {
		t.Errorf("got %s, want the cause: %v", body, errDisk)
	}
}
