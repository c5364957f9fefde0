package embedded

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// Bucket exists on every embedded S3 server.
const Bucket = "edge"

// S3 is an object store for path-style requests. It checks no signatures.
type S3 struct {
	server   *http.Server
	endpoint string
	done     chan struct{}
}

// StartS3 serves on address, or on a free loopback port if it is empty.
func StartS3(address string) (*S3, error) {
	backend := s3mem.New()
	if err := backend.CreateBucket(Bucket); err != nil {
		return nil, fmt.Errorf("start the embedded S3 server: %w", err)
	}
	l, err := listen("S3 server", address)
	if err != nil {
		return nil, err
	}
	s := &S3{
		server: &http.Server{
			Handler:           guard(gofakes3.New(backend, gofakes3.WithoutVersioning()).Server()),
			ReadHeaderTimeout: time.Minute,
		},
		endpoint: "http://" + l.Addr().String(),
		done:     make(chan struct{}),
	}
	go func() {
		defer close(s.done)
		_ = s.server.Serve(l) // ends when Close is called
	}()
	return s, nil
}

// guard refuses multipart uploads, which gofakes3 corrupts without a word, and
// requests by web pages, which it would let read and write everything.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Origin") != "":
			refuse(w, http.StatusForbidden, "AccessDenied", "The embedded S3 server does not answer web pages.")
		case r.Method == http.MethodPost && r.URL.Query().Has("uploads"):
			refuse(w, http.StatusNotImplemented, "NotImplemented", "The embedded S3 server has no multipart uploads: send the object in one PUT.")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code><Message>"+message+"</Message></Error>")
}

// Endpoint returns the server's URL.
func (s *S3) Endpoint() string { return s.endpoint }

// AccessKey returns a key id for clients, which insist on having one.
func (s *S3) AccessKey() string { return "edge-dev" }

// SecretKey returns the secret that goes with AccessKey.
func (s *S3) SecretKey() string { return "edge-dev-secret" }

// Close stops the server. It may be called more than once.
func (s *S3) Close() {
	s.server.Close()
	<-s.done
}
