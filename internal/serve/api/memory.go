package api

import (
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/edge/edge/internal/serve/budget"
)

const (
	// piece is how much of a body a client must send or take within [budget.Stall] while memory is short.
	piece = 64 << 10
	// uploadPatience is long, since a sender can't simply repeat an upload.
	uploadPatience = time.Minute
)

// pools keeps the kinds of request apart, so that none can starve another.
type pools struct{ answers, uploads, watchers *budget.Pool }

func newPools(memory int, patience time.Duration) pools {
	return pools{budget.New(memory/8, patience), budget.New(memory/16, uploadPatience), budget.New(memory/16, patience)}
}

// memory returns the share that r's answer is charged to, until the handler returns.
func (r request) memory() *budget.Share {
	w, ok := r.Response().Writer.(*pacedWriter)
	if !ok {
		control := http.NewResponseController(r.Response().Writer)
		w = &pacedWriter{r.Response().Writer, r.pool.Share(func() { _ = control.SetWriteDeadline(time.Now()) })} // A wrapped writer may have none.
		r.Response().Writer = w
	}
	return w.share
}

// reserve waits for memory that r is about to fill.
func (r request) reserve(bytes int) error { return r.memory().Take(r.Request().Context(), bytes) }

// releaseMemory gives back all that r's answer was charged.
func (r request) releaseMemory() {
	if w, ok := r.Response().Writer.(*pacedWriter); ok {
		w.share.Close()
	}
}

// pacedWriter tells a share while it waits for the client.
type pacedWriter struct {
	http.ResponseWriter
	share *budget.Share
}

func (w *pacedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *pacedWriter) Write(b []byte) (written int, err error) {
	defer w.share.AwaitClient(time.Time{})
	for written < len(b) && err == nil {
		var n int
		w.share.AwaitClient(time.Now())
		n, err = w.ResponseWriter.Write(b[written:min(len(b), written+piece)])
		written += n
	}
	return written, err
}

func (w *pacedWriter) FlushError() error {
	w.share.AwaitClient(time.Now())
	defer w.share.AwaitClient(time.Time{})
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// upload is a request's whole body. Close gives its memory back.
type upload struct {
	net.Buffers
	*budget.Share
	size int
}

// receive reads r's body, of at most limit bytes. Until that is in, the request
// holds nothing but memory for what has come, so a stalled one keeps no other waiting.
func (s *Server) receive(r request, limit int64) (u *upload, err error) {
	control := http.NewResponseController(r.Response().Writer)
	u = &upload{Share: s.pools.uploads.Share(func() { _ = control.SetReadDeadline(time.Now()) })} // A wrapped writer may have none.
	body := http.MaxBytesReader(r.Response().Writer, r.Request().Body, limit)
	for err == nil {
		if err = u.Take(r.Request().Context(), piece); err != nil {
			break
		}
		var b []byte
		u.AwaitClient(time.Now())
		b, err = io.ReadAll(io.LimitReader(body, piece))
		u.AwaitClient(time.Time{})
		u.Buffers, u.size = append(u.Buffers, b), u.size+len(b)
		if err == nil && len(b) < piece {
			return u, nil
		}
	}
	u.Close()
	return nil, err
}

// tooLarge reports whether err says that a body is over its limit.
func tooLarge(err error) bool {
	_, is := errors.AsType[*http.MaxBytesError](err)
	return is
}
