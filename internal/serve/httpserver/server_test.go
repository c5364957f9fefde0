package httpserver

import (
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener in memory, whose deadlines go by synctest's clock.
type pipes struct {
	conns chan net.Conn
	once  sync.Once
}

func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

func (p *pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.conns) })
	return nil
}

func TestSilentClientsAreCutOffAndSlowAnswersAreNot(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err != nil {
			fmt.Fprint(w, "no body")
			return
		}
		if r.URL.Path == "/slow" {
			select {
			case <-time.After(time.Hour):
			case <-r.Context().Done():
				return
			}
		}
		fmt.Fprint(w, "the answer")
	})
	const head = " HTTP/1.1\r\nHost: edge\r\n"
	for name, c := range map[string]struct {
		tls        *tls.Config
		sent, want string
		open       time.Duration
	}{
		"nothing":                 {open: 10 * time.Second},
		"no handshake":            {tls: &tls.Config{}, open: 10 * time.Second},
		"half of the headers":     {sent: "GET /" + head, open: 10 * time.Second},
		"half of the body":        {sent: "POST /" + head + "Content-Length: 2\r\n\r\n{", want: "no body", open: 5 * time.Minute},
		"no second request":       {sent: "GET /" + head + "\r\n", want: "the answer", open: 2 * time.Minute},
		"a long wait":             {sent: "GET /slow" + head + "\r\n", want: "the answer", open: time.Hour + 2*time.Minute},
		"a long wait with a body": {sent: "POST /slow" + head + "Content-Length: 2\r\n\r\n{}", want: "the answer", open: time.Hour + 2*time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				listener := &pipes{conns: make(chan net.Conn)}
				server := &Server{listener: listener, decided: make(chan struct{})}
				server.UseTLS(c.tls)
				server.Serve(handler, slog.New(slog.DiscardHandler))
				defer server.Close()
				near, far := net.Pipe()
				defer near.Close()
				listener.conns <- far
				began := time.Now()
				_ = near.SetDeadline(began.Add(24 * time.Hour)) // A pipe that is open takes it.
				if _, err := io.Copy(near, strings.NewReader(c.sent)); err != nil {
					t.Fatal(err)
				}
				got, err := io.ReadAll(near)
				if open := time.Since(began).Truncate(time.Second); err != nil || open != c.open || !strings.HasSuffix(string(got), c.want) {
					t.Errorf("closed after %v (%v) with %q; want %v and %q", open, err, got, c.open, c.want)
				}
			})
		})
	}
}
