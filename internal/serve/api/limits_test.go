package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/state"
)

// dial opens a connection on which a request has begun.
func dial(t *testing.T, server *httptest.Server, request string) net.Conn {
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.(*net.TCPConn).SetReadBuffer(4<<10))
	_, err = io.WriteString(conn, request)
	check(t, err)
	return conn
}

func statusOf(t *testing.T, conn net.Conn) int {
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // The connection is closed.
	check(t, err)
	return resp.StatusCode
}

func TestStalledBodiesKeepNobodyWaiting(t *testing.T) {
	// There is memory for the first pieces of 32 bodies.
	c := start(t, api.Options{Ingest: true, Memory: 32 << 20, MaxQueries: 4, Patience: time.Minute})
	n := c.nodes[0]
	var stalled []net.Conn
	for i := range 40 {
		path := []string{"/topics/sales", "/sql"}[i%2]
		stalled = append(stalled, dial(t, n.server, "POST "+path+" HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\n{}\n"))
	}
	n.get("/stores/latest/count").want(t, 200)
	if got := statusOf(t, stalled[0]); got != 408 {
		t.Errorf("a stalled upload got %d", got)
	}
	n.post("/topics/sales", "{}").want(t, 200, `"accepted":1`)
	n.post("/sql", "SELECT 1").want(t, 200)
	if got := locked(c, func() int { return len(c.appended) }); got != 1 {
		t.Errorf("%d records were appended", got)
	}
	n.post("/topics/sales", strings.Repeat("{}\n", 100_000)).want(t, 413, "--memory")
}

func TestReadersThatStallAreCutOffForOthers(t *testing.T) {
	c := start(t, patient)
	var rows []state.Row // More than a connection's buffers hold.
	for i := range 3000 {
		rows = append(rows, plain(fmt.Sprint(i), `"`+strings.Repeat("x", 2700)+`"`))
	}
	c.put("latest", rows...)
	for path, last := range map[string]string{"/stores/latest/watch": "event: ready", "/stores/latest/rows?format=ndjson": `{"key":"999"`} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			var ended atomic.Int32
			handler := api.New(watched{c.nodes[0], make(scriptedLog)}, api.Options{Memory: 32 << 20, Patience: time.Minute})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer ended.Add(1)
				handler.ServeHTTP(w, r)
			}))
			t.Cleanup(server.Close)
			// Each holds its memory once it has a status, and there is enough for about nine.
			for range 12 {
				if got := statusOf(t, dial(t, server, "GET "+path+" HTTP/1.1\r\nHost: localhost\r\n\r\n")); got != 200 {
					t.Fatalf("got %d", got)
				}
			}
			clustertest.Eventually(t, "one that stalled is cut off", func() bool { return ended.Load() > 0 })
			lines := bufio.NewScanner(openWatch(t, server.URL+path).Body) //nolint:bodyclose // openWatch does.
			for !strings.HasPrefix(lines.Text(), last) {
				if !lines.Scan() {
					t.Fatalf("a client that reads was cut off: %v", lines.Err())
				}
			}
		})
	}
}

func TestABodyThatBreaksOffAppendsNothing(t *testing.T) {
	c := start(t, patient)
	server := api.New(c.nodes[0], api.Options{Ingest: true})
	for _, record := range []string{"{\"a\":1}\n", "a,b\n"} {
		for _, records := range []int{1, 50_000} {
			for cause, want := range map[error]int{os.ErrDeadlineExceeded: 408, io.ErrUnexpectedEOF: 400} {
				body := io.MultiReader(strings.NewReader(strings.Repeat(record, records)), iotest.ErrReader(cause))
				answer := httptest.NewRecorder()
				server.ServeHTTP(answer, httptest.NewRequest(http.MethodPost, "http://localhost/topics/sales", body))
				if answer.Code != want || len(c.appended) > 0 {
					t.Errorf("%d of %q, then %v: %d %s", records, record, cause, answer.Code, answer.Body)
				}
			}
		}
	}
}

// deadlined notes whether an answer began with no deadline for its reader.
type deadlined struct {
	*httptest.ResponseRecorder
	deadline time.Time
	endless  bool
}

func (d *deadlined) SetWriteDeadline(t time.Time) error {
	d.deadline = t
	return nil
}

func (d *deadlined) WriteHeader(status int) {
	d.endless = d.deadline.IsZero()
	d.ResponseRecorder.WriteHeader(status)
}

func TestNoAnswerWaitsForItsReaderForEver(t *testing.T) {
	o := guarded(t, patient)
	server := api.New(start(t, o).nodes[0], o)
	routes, _ := server.Routes()
	for _, route := range append(routes, [2]string{"GET", "/nowhere"}) {
		for _, token := range []string{"", "secret-admin"} {
			r, w := httptest.NewRequest(route[0], fillPath.Replace(route[1]), nil), &deadlined{ResponseRecorder: httptest.NewRecorder()}
			r.Header.Set("X-Api-Key", token)
			server.ServeHTTP(w, r)
			if w.endless {
				t.Errorf("%s with the token %q: status %d has no deadline", route, token, w.Code)
			}
		}
	}
}
