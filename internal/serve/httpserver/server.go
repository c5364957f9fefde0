// Package httpserver is the HTTP server of the edge command.
package httpserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// drainTimeout is how long requests in flight get to finish at Close.
const drainTimeout = 2 * time.Second

// maxHeaderBytes covers the URL too, and leaves room for several of the longest keys, escaped.
const maxHeaderBytes = 1 << 20

// Address is a HOST:PORT to listen on. An empty Host means every interface, and
// Port 0 any free one.
type Address struct {
	Host string
	Port int
}

// UnmarshalText reads HOST:PORT or :PORT.
func (a *Address) UnmarshalText(text []byte) error {
	host, port, err := net.SplitHostPort(string(text))
	number, badPort := strconv.ParseUint(port, 10, 16)
	if err != nil || badPort != nil {
		return fmt.Errorf("expected HOST:PORT, such as 127.0.0.1:8080, not %q", text)
	}
	*a = Address{host, int(number)}
	return nil
}

func (a Address) String() string { return net.JoinHostPort(a.Host, strconv.Itoa(a.Port)) }

// Wildcard reports whether a stands for every interface.
func (a Address) Wildcard() bool { return a.Host == "" || net.ParseIP(a.Host).IsUnspecified() }

// Loopback reports whether only this machine can reach a.
func (a Address) Loopback() bool { return a.Host == "localhost" || net.ParseIP(a.Host).IsLoopback() }

// Server is a port that is taken first and served later, so that a port in use
// is found before anything joins a cluster.
type Server struct {
	// Memory is the process's budget, of which connections get a part. The default is 1 GiB.
	Memory int

	tls      *tls.Config
	address  Address
	listener net.Listener
	server   *http.Server
	failed   chan error

	handler http.Handler // nil if there will be none; valid once decided is closed
	decided chan struct{}
	decide  sync.Once
}

// Listen takes the port.
func Listen(a Address) (*Server, error) {
	listener, err := net.Listen("tcp", a.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use; stop what listens there, or choose another port with --listen", a)
	} else if err != nil {
		return nil, fmt.Errorf("%w; give --listen an address of this machine, and a port that this user may open", err)
	}
	a.Port = listener.Addr().(*net.TCPAddr).Port
	return &Server{address: a, listener: listener, failed: make(chan error, 1), decided: make(chan struct{})}, nil
}

// UseTLS makes the server speak HTTPS, unless config is nil. It comes before URL and Serve.
func (s *Server) UseTLS(config *tls.Config) { s.tls = config }

// URL returns where this machine reaches the server.
func (s *Server) URL() string {
	a := s.address
	if a.Wildcard() {
		a.Host = "127.0.0.1"
	}
	if s.tls != nil {
		return "https://" + a.String()
	}
	return "http://" + a.String()
}

// Serve answers requests in the background. The channel gets an error if the
// server fails before Close.
func (s *Server) Serve(handler http.Handler, log *slog.Logger) <-chan error {
	s.decide.Do(func() {
		s.handler = handler
		close(s.decided)
	})
	s.AnswerProbes(log)
	return s.failed
}

// AnswerProbes lets a slow start tell that it is alive, and not ready. Other
// requests wait for Serve.
func (s *Server) AnswerProbes(log *slog.Logger) {
	if s.server != nil {
		return
	}
	// There is no WriteTimeout, as exports and waits for fresh state take as long
	// as the client wants.
	s.server = &http.Server{
		Handler:           http.HandlerFunc(s.serve),
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       5 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, guestKey{}, guestOf(c))
		},
		ConnState: func(c net.Conn, state http.ConnState) {
			if state == http.StateIdle {
				guestOf(c).comeBack()
			}
		},
	}
	s.listener = newLobby(s.listener, cmp.Or(s.Memory, 1<<30))
	if s.tls != nil {
		s.listener = tls.NewListener(s.listener, s.tls)
	}
	go func() {
		if err := s.server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.failed <- fmt.Errorf("serving HTTP: %w", err)
		}
	}()
}

type guestKey struct{}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	// The API may be mounted under a path.
	probe := path.Base(r.URL.Path)
	if probe != "healthz" && probe != "readyz" {
		select {
		case <-s.decided:
		case <-r.Context().Done():
		}
	}
	r.Context().Value(guestKey{}).(*guest).leave(w)
	select {
	case <-s.decided:
		if s.handler != nil {
			s.handler.ServeHTTP(w, r)
			return
		}
	default:
	}
	if probe == "healthz" {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintln(w, `{"status":"ok"}`)
		return
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Retry-After", "1")
	w.WriteHeader(http.StatusServiceUnavailable)
	fmt.Fprintln(w, `{"title":"Service Unavailable","status":503,"detail":"this instance is starting: its log says what it is waiting for"}`)
}

// Close frees the port, and gives requests in flight a moment to finish.
func (s *Server) Close() {
	s.decide.Do(func() { close(s.decided) })
	if s.server != nil {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if s.server.Shutdown(ctx) != nil {
			s.server.Close()
		}
	}
	s.listener.Close()
}
