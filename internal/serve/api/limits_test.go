package api_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/serve/api"
)

// upload is a request whose body comes when the test sends it.
type upload struct {
	*io.PipeWriter
	reading chan struct{} // closed at the first read
	status  chan int
}

type readFunc func([]byte) (int, error)

func (f readFunc) Read(b []byte) (int, error) { return f(b) }

func startUpload(ctx context.Context, server http.Handler) upload {
	body, w := io.Pipe()
	u := upload{w, make(chan struct{}), make(chan int, 1)}
	first := readFunc(func([]byte) (int, error) {
		close(u.reading)
		return 0, io.EOF
	})
	go func() {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/topics/sales", io.MultiReader(first, body)))
		u.status <- answer.Code
	}()
	synctest.Wait()
	return u
}

func (u upload) isRead() bool {
	synctest.Wait()
	select {
	case <-u.reading:
		return true
	default:
		return false
	}
}

func TestEightUploadsAreReadAtOnce(t *testing.T) {
	n := start(t, patient).nodes[0]
	synctest.Test(t, func(t *testing.T) {
		server := api.New(uploadsOnly{n}, api.Options{Ingest: true})
		var uploads []upload
		for i := range 11 {
			uploads = append(uploads, startUpload(t.Context(), server))
			if uploads[i].isRead() != (i < 8) {
				t.Errorf("upload %d is read: %t", i, i >= 8)
			}
		}
		ctx, giveUp := context.WithCancel(t.Context())
		impatient := startUpload(ctx, server)
		giveUp()
		if <-impatient.status != 503 || impatient.isRead() {
			t.Error("an upload was read though its sender had left")
		}
		// However one ends, the next takes its place.
		for i, end := range []struct {
			body   string
			status int
		}{{"{}", 200}, {"{", 400}, {"{}\n{]", 400}} {
			_, _ = io.WriteString(uploads[i], end.body) // The status tells.
			uploads[i].Close()
			if status := <-uploads[i].status; status != end.status || !uploads[8+i].isRead() || i < 2 && uploads[9+i].isRead() {
				t.Errorf("after %q, with status %d, not just the next upload is read", end.body, status)
			}
		}
		for _, u := range uploads {
			u.Close()
		}
	})
}

// uploadsOnly keeps a synctest bubble from the cluster's channels.
type uploadsOnly struct{ *node }

func (uploadsOnly) Append(context.Context, string, []inputfile.Record) error { return nil }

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
