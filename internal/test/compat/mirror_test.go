package compat

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/targets"
	"github.com/edge/edge/internal/cli/windowfiles"
	"github.com/edge/edge/internal/cluster/s3client"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/mirror"
)

// What version 1 of each of a mirror's cursors holds. The webhook's file has the one that databases hold.
const (
	webhookCursorV1 = `{"edge_mirror":1,"cursor":"","next":"{\"version\":1,\"writer\":\"W\",\"pipeline\":\"shop\",\"store\":\"hourly\",\"windowed\":true,` +
		`\"fields\":[\"n\"],\"position\":\"AQID\",\"number\":1798285465440329,\"since\":1798285460350313}","pending":[{"id":"msg_A","body":"{\"unsent\":true}"}]}`
	filesCursorV1 = `{"edge_mirror":1,"pipeline":"shop","format":"jsonl","through":"2025-03-01T10:00:00Z","last":"2025-03-01T09:00:00Z"}`
)

func TestMirrorsGoOnFromStoredCursors(t *testing.T) {
	var heard sync.Map
	// It plays both edge and the webhook, and notes what a cursor decides.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard.Store(r.Header.Get("Webhook-Id")+string(must(io.ReadAll(r.Body)))+r.Header.Get("Last-Event-Id")+r.FormValue("from"), true)
		w.Header().Set("Content-Type", "application/json")
		answer := `{"name":"hourly","window":"tumbling 1h","rows":[]}`
		if r.URL.Path == "/status" {
			answer = `{"name":"shop","complete":true,"nodes":[{"name":"hourly","watermark":"2025-03-01T12:00:00Z"}]}`
		}
		fmt.Fprint(w, answer)
	}))
	defer server.Close()
	edge, dir, log := must(client.New(client.Config{URLs: []string{server.URL}, OnlyURLs: true})), t.TempDir(), slog.New(slog.DiscardHandler)
	check(os.Mkdir(filepath.Join(dir, "hourly"), 0o700))
	check(os.WriteFile(filepath.Join(dir, "hourly", "_edge_mirror"), []byte(filesCursorV1), 0o600))
	check(os.WriteFile(filepath.Join(dir, "cursor"), []byte(webhookCursorV1), 0o600))
	webhook, _, err := targets.Open(targets.Options{URL: server.URL, Secret: "c2VjcmV0", CursorFile: filepath.Join(dir, "cursor")})
	check(err)
	defer webhook.Close()

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	for _, run := range []func(context.Context) error{
		mirror.New(mirror.Config{Client: edge, Store: "hourly", Target: webhook, Log: log}).Run,
		(&windowfiles.Job{Client: edge, Store: "hourly", Folder: must(windowfiles.Open(dir, "hourly", s3client.Options{})), Format: "jsonl", Log: log}).Run,
	} {
		running.Go(func() {
			if err := run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	for _, want := range []string{`msg_A{"unsent":true}`, "AQID", "2025-03-01T09:00:00.001Z"} {
		clustertest.Eventually(t, "a request has "+want, func() bool {
			_, found := heard.Load(want)
			return found
		})
	}
}
