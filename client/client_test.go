package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/routing"
)

func TestImportsNothingButTheStandardLibraryAndItsOwnHelpers(t *testing.T) {
	listed := must(exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output())
	allowed := regexp.MustCompile(`^github.com/edge/edge/(client|routing|internal/lang/value)$`)
	paths := strings.Fields(string(listed))
	if len(paths) == 0 || slices.ContainsFunc(paths, func(path string) bool { return !allowed.MatchString(path) }) {
		t.Errorf("a program that uses the client links %v", paths)
	}
}

func collect[T any](seq iter.Seq2[T, error]) (all []T, last error) {
	for item, err := range seq {
		last = err
		if err == nil {
			all = append(all, item)
		}
	}
	return all, last
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v; want one with %q", err, part)
	}
}

func TestNumbersKeysAndPagesArriveExactly(t *testing.T) {
	ctx, c := t.Context(), connect()
	records := `{"sku":"n/../é #?","left":9007199254740993.000000000000000001}` + "\n"
	for i := range 5003 {
		records += fmt.Sprintf(`{"sku":"p%05d"}`+"\n", i)
	}
	if n := must(c.Append(ctx, "stock", []byte(records), "sku")).Accepted; n != 5004 {
		t.Errorf("%d records were accepted", n)
	}
	stock := client.StoreOf[map[string]any](c, "stock").Fresh()
	if left := must(stock.Get(ctx, "n/../é #?")).Value["left"]; left != json.Number("9007199254740993.000000000000000001") {
		t.Errorf("got %#v", left)
	}
	for limit, want := range map[int]int{0: 5003, 1: 1, 5000: 5000, 5001: 5001, 9999: 5003} {
		rows := must(collect(stock.Rows(ctx, client.Filter{Prefix: "p", Limit: limit})))
		if len(rows) != want || rows[want-1].Key != fmt.Sprintf("p%05d", want-1) {
			t.Errorf("a limit of %d gives %d rows", limit, len(rows))
		}
	}
	must(c.Append(ctx, "stock", map[string]any{"a": `x"y`, "b": 7}, "a", "b"))
	must(stock.Get(ctx, client.Key(`x"y`, "7")))
}

func TestMistakesAreNamed(t *testing.T) {
	ctx, c := t.Context(), connect()
	_, err := c.Store("hourly").Get(ctx, "tea")
	wantError(t, err, "read it with Windows")
	for _, key := range []string{"tea", "absent"} {
		_, err = collect(c.Store("products").Windows(ctx, key, time.Time{}, time.Time{}))
		wantError(t, err, "read it with Get")
	}
	_, err = client.StoreOf[struct{ Units string }](c, "products").Get(ctx, "tea")
	wantError(t, err, `the row "tea" of products can't be decoded`)
	_, err = collect(c.Store("prodcts").Watch(ctx, client.Watch{}))
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != "unknown_store" || errors.Is(err, client.ErrNoRow) {
		t.Errorf("got %#v", err)
	}
	for url, want := range map[string]string{"localhost:8080": "must be like", "http://u:secret@h": "give a token"} {
		_, err = client.New(client.Config{URLs: []string{url}})
		wantError(t, err, want)
	}

	web := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	_, err = dial(web.URL).Status(ctx)
	wantError(t, err, "isn't edge")
	web.Close()
	if _, err = dial(web.URL).Status(ctx); !errors.Is(err, client.ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func dial(urls ...string) *client.Client {
	return must(client.New(client.Config{URLs: urls, Token: "t0ken", Patience: time.Hour}))
}

func reply(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	if status != http.StatusOK {
		w.Header().Set("Content-Type", "application/problem+json")
	}
	w.WriteHeader(status)
	fmt.Fprint(w, body)
}

// pair is two fake instances with a partition each. A row's value says how the request came.
type pair struct {
	servers [2]*httptest.Server
	swapped atomic.Bool
}

func newPair(t *testing.T) *pair {
	p := &pair{}
	for i := range p.servers {
		p.servers[i] = serve(t, func(w http.ResponseWriter, r *http.Request) {
			owners := []string{p.servers[0].URL, p.servers[1].URL}
			if p.swapped.Load() {
				slices.Reverse(owners)
			}
			switch query := r.URL.Query(); {
			case r.URL.Path == "/healthz":
			case r.Header.Get("Authorization") != "Bearer t0ken":
				reply(w, 401, `{"detail":"no token"}`)
			case r.URL.Path == "/stores/s":
				reply(w, 200, fmt.Sprintf(`{"partitions":[{"owner":%q},{"owner":%q}]}`, owners[0], owners[1]))
			case query.Get("route") == "proxy":
				reply(w, 200, fmt.Sprintf(`{"value":"through %d"}`, i))
			case owners[routing.PartitionOf(query.Get("key"), 2)] != p.servers[i].URL:
				http.Redirect(w, r, "/never-followed", http.StatusTemporaryRedirect)
			default:
				reply(w, 200, fmt.Sprintf(`{"value":"straight to %d"}`, i))
			}
		})
	}
	return p
}

func keyIn(p int32) (key string) {
	for routing.PartitionOf(key, 2) != p {
		key += "k"
	}
	return key
}

func TestGoesStraightToTheOwnerWhileItCan(t *testing.T) {
	p := newPair(t)
	store := client.StoreOf[string](dial(p.servers[0].URL), "s")
	await := func(partition int32, way string) {
		t.Helper()
		clustertest.Eventually(t, "a request goes "+way, func() bool { return must(store.Get(t.Context(), keyIn(partition))).Value == way })
	}
	await(1, "straight to 1")
	await(0, "straight to 0")
	p.swapped.Store(true)
	await(1, "straight to 0")
	await(0, "straight to 1")
	p.servers[0].Close() // The only seed.
	await(1, "through 1")
}

func TestStaysWithItsSeedWhereOwnersAreNotWhatTheySeem(t *testing.T) {
	var lookups atomic.Int32
	stranger := serve(t, func(http.ResponseWriter, *http.Request) {
		t.Error("a request went to another server's loopback address")
	})
	tunnel := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/stores/s" {
			lookups.Add(1)
			reply(w, 200, fmt.Sprintf(`{"partitions":[{"owner":%q}]}`, stranger.URL))
		} else {
			reply(w, 200, `{"key":"\ufffd","key_base64":"/w==","value":1}`)
		}
	})
	store := dial(tunnel.URL).Store("s")
	for calls := 0; calls < 200; calls += int(lookups.Load()) {
		if row := must(store.Get(t.Context(), "\xff")); row.Key != "\xff" {
			t.Fatalf("got the key %q", row.Key)
		}
	}
}

func TestReadsAreRepeatedAndWritesAreNot(t *testing.T) {
	var calls atomic.Int32
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch n := calls.Add(1); {
		case n == 1:
			reply(w, 503, `{"detail":"restoring"}`)
		case n == 2 || r.Method == http.MethodPost:
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		default:
			reply(w, 200, `{"name":"shop"}`)
		}
	})
	gone := serve(t, nil)
	gone.Close()
	if s := must(dial(gone.URL, server.URL).Status(t.Context())); s.Name != "shop" || calls.Load() != 3 {
		t.Errorf("got %+v after %d calls", s, calls.Load())
	}
	_, err := dial(gone.URL, server.URL).Append(t.Context(), "t", 1)
	wantError(t, err, "all of the records were written or none")
	if calls.Load() != 4 {
		t.Errorf("the write was sent %d times", calls.Load()-3)
	}

	calls.Store(0)
	_, err = must(client.New(client.Config{URLs: []string{server.URL}, Patience: -1})).Status(t.Context())
	wantError(t, err, "restoring")
}

func TestWatchResumesAfterItsLastWholeEvent(t *testing.T) {
	streams := map[string]string{
		"": "event: reset\nid:\ndata: {}\n\nevent: ready\nid: 1\ndata: {}\n\n:\n\nevent: row\ndata: {\"key\":\"a\",\"value\":1}\n\nid: 2\n\n" +
			"event: row\nid: 3\ndata: {\"key\":\"cut short\",\"value\":1}\n",
		"2": "event: delete\r\ndata: {\"key\":\"a\",\"window_start\":\"2025-03-01T09:00:00.000Z\"}\r\n\r\nid: 4\n\nevent: end\ndata: {}\n\n",
		"4": "event: reset\nid:\ndata: {}\n\n",
	}
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, streams[r.Header.Get("Last-Event-ID")])
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	var got []string
	for e, err := range dial(server.URL).Store("s").Watch(ctx, client.Watch{}) {
		got = append(got, fmt.Sprintf("%s %s %d @%s", must(e, err).Kind, e.Key, e.Start.Hour(), e.Position))
		if len(got) == 5 {
			break
		}
	}
	if want := []string{"reset  0 @", "ready  0 @1", "row a 0 @1", "delete a 9 @2", "reset  0 @"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
