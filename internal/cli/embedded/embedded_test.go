package embedded

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestUsedPort(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	address := l.Addr().String()
	_, brokerErr := StartBroker(BrokerOptions{Listen: address})
	_, s3Err := StartS3(address)
	for _, err := range []error{brokerErr, s3Err} {
		if !errors.Is(err, ErrPortInUse) || !strings.Contains(err.Error(), address) {
			t.Errorf("got %v, want ErrPortInUse with the address", err)
		}
	}
}

func TestCloseFreesThePort(t *testing.T) {
	b, err := StartBroker(BrokerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	b.Close()
	s, err := StartS3(b.Addr())
	if err != nil {
		t.Fatal(err)
	}
	s.Close()
	if b, err = StartBroker(BrokerOptions{Listen: b.Addr()}); err != nil {
		t.Fatal(err)
	}
	b.Close()
}

func TestS3Guard(t *testing.T) {
	s, err := StartS3("")
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	for _, c := range []struct {
		method, path, origin string
		want                 int
	}{
		{http.MethodHead, "/edge", "", http.StatusOK},
		{http.MethodHead, "/other", "", http.StatusNotFound},
		{http.MethodPost, "/edge/big?uploads", "", http.StatusNotImplemented},
		{http.MethodGet, "/edge", "https://page.example", http.StatusForbidden},
	} {
		req, err := http.NewRequestWithContext(t.Context(), c.method, s.Endpoint()+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		if c.origin != "" {
			req.Header.Set("Origin", c.origin)
		}
		resp, err := http.DefaultClient.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != c.want {
			t.Errorf("%s %s: got %d, want %d", c.method, c.path, resp.StatusCode, c.want)
		}
	}
}
