package httpserver

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/serve/budget"
)

// small runs a test against a server with little memory, whose path /hold never answers.
func small(t *testing.T, memory int, test func(t *testing.T, dial func() net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		listener := &pipes{conns: make(chan net.Conn)}
		server := &Server{Memory: memory, listener: listener, decided: make(chan struct{})}
		server.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/hold" {
				<-r.Context().Done()
			}
		}), slog.New(slog.DiscardHandler))
		defer time.Sleep(time.Minute)
		defer server.Close()
		test(t, func() net.Conn {
			near, far := net.Pipe()
			listener.conns <- far
			return near
		})
	})
}

// get reports whether the answer is the connection's last.
func get(t *testing.T, conn net.Conn, path string) (last bool) {
	t.Helper()
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: edge\r\n\r\n", path)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatal(response, err)
	}
	defer response.Body.Close()
	return response.Close
}

func TestSilentConnectionsMakeRoom(t *testing.T) {
	const seats = 10
	small(t, 8*seats*seatBytes, func(t *testing.T, dial func() net.Conn) {
		for range 3 * seats {
			fmt.Fprint(dial(), "GET /hold HTTP/1.1\r\nHost: edge\r\n\r\n")
		}
		var open atomic.Int32
		began := time.Now()
		for range 3 * seats {
			conn := dial()
			open.Add(1)
			go func() {
				_, _ = io.ReadAll(conn) // It ends either way.
				open.Add(-1)
			}()
			synctest.Wait()
			// One goes beyond the pool, and one waits.
			if open.Load() > seats+2 {
				t.Fatalf("%d silent connections are open", open.Load())
			}
		}
		get(t, dial(), "/")
		if waited := time.Since(began); waited > 3*budget.Stall {
			t.Errorf("a request waited for %v", waited)
		}
	})
}

func TestBusyConnectionsMakeRoom(t *testing.T) {
	const seats = 10
	small(t, 8*seats*seatBytes, func(t *testing.T, dial func() net.Conn) {
		var conns []net.Conn
		for range seats + 1 {
			conns = append(conns, dial())
		}
		if get(t, conns[0], "/") {
			t.Error("a connection isn't kept alive, though nobody waits")
		}
		synctest.Wait()
		began, late := time.Now(), dial()
		synctest.Wait()
		if !get(t, conns[0], "/") {
			t.Error("a connection is kept alive, while another waits")
		}
		get(t, late, "/")
		if time.Since(began) > 0 {
			t.Errorf("the new connection waited for %v", time.Since(began))
		}
	})
}

func TestLargeHeadsShareMemory(t *testing.T) {
	const memory = 16 << 20
	large := "/?" + strings.Repeat("k", maxHeaderBytes/2)
	small(t, memory, func(t *testing.T, dial func() net.Conn) {
		var taken atomic.Int64
		for range 20 {
			conn := dial()
			go func() {
				n, _ := fmt.Fprint(conn, "GET ", large) // Most are cut off.
				taken.Add(int64(n))
			}()
		}
		synctest.Wait()
		if n := taken.Load(); n > maxHeaderBytes {
			t.Errorf("%d bytes of unfinished heads were taken in at once", n)
		}
		get(t, dial(), "/")
		time.Sleep(headPatience + 2*budget.Stall)
		for range 3 {
			get(t, dial(), large)
		}
	})
}
