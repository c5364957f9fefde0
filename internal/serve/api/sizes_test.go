package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/serve/api"
)

func TestLargestBodies(t *testing.T) {
	options := patient
	options.Ingest, options.MaxBody = true, 1000
	n := start(t, options).nodes[0]
	for _, body := range []func(size int) string{
		func(size int) string { return "{}" + strings.Repeat("\n", size-2) },
		func(size int) string { return `{"a":"` + strings.Repeat("x", size-16-len(`{"a":""}`)) + `"}` },
	} {
		n.post("/topics/sales", body(1000)).want(t, 200, `"accepted":1`)
		n.post("/topics/sales", body(1001)).want(t, 413)
	}

	const head, tail = `{"query":"SELECT length(?)","params":["`, `"]}`
	statement := head + strings.Repeat("x", 1<<20-len(head+tail)) + tail
	n.post("/sql", statement).want(t, 200, fmt.Sprint(1<<20-len(head+tail)))
	n.post("/sql", statement+"\n").want(t, 413)
}

func TestPageEndsAtItsSize(t *testing.T) {
	c := start(t, patient)
	const rows = 18
	for i := range rows {
		c.put("latest", plain(fmt.Sprint(i), `"`+strings.Repeat("x", 2<<20)+`"`))
	}
	type page struct {
		Rows []struct{}
		Next string
	}
	first := decode[page](t, c.nodes[0].get("/stores/latest/rows"))
	second := decode[page](t, c.nodes[0].get("/stores/latest/rows?after="+first.Next))
	if len(first.Rows) != 16 || len(second.Rows) != rows-16 || second.Next != "" {
		t.Errorf("the pages have %d and %d rows of 2 MiB, and then comes %q", len(first.Rows), len(second.Rows), second.Next)
	}
}

// slowTails reads the rejected records when the test lets it.
type slowTails struct {
	*node
	reading *atomic.Int32
	finish  chan struct{}
}

func (s slowTails) Rejected(context.Context, int, func(time.Time, []byte)) error {
	s.reading.Add(1)
	<-s.finish
	return nil
}

func TestFourTailsAreReadAtOnce(t *testing.T) {
	n := start(t, patient).nodes[0]
	synctest.Test(t, func(t *testing.T) {
		backend := slowTails{n, new(atomic.Int32), make(chan struct{})}
		server := api.New(backend, api.Options{})
		for range 6 {
			go server.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "http://localhost/rejected", nil))
		}
		for _, want := range []int32{4, 5} {
			synctest.Wait()
			if backend.reading.Load() != want {
				t.Errorf("%d have begun, want %d", backend.reading.Load(), want)
			}
			backend.finish <- struct{}{}
		}
		close(backend.finish)
	})
}
