package targets

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"testing"

	"github.com/edge/edge/internal/test/testcert"
	"github.com/edge/edge/mirror"
)

func TestDatabasesMustShowACertificateOfTheNamedAuthority(t *testing.T) {
	ours, other := testcert.Authority(t), testcert.Authority(t)
	config := &tls.Config{Certificates: ours.Issue("127.0.0.1", x509.ExtKeyUsageServerAuth).TLS()}
	for _, url := range []string{
		"postgres://me@%s/shop?sslmode=verify-full&sslnegotiation=direct&sslrootcert=%s", "rediss://%s?ca=%s", "cassandra://%s/shop?ca=%s",
	} {
		for _, authority := range []*testcert.Pair{ours, other} {
			server, err := tls.Listen("tcp", "127.0.0.1:0", config)
			check(t, err)
			target, _, err := Open(Options{URL: fmt.Sprintf(url, server.Addr(), authority.CertFile), Store: "items"})
			check(t, err)
			ctx, stop := context.WithCancel(t.Context())
			ended := make(chan struct{})
			go func() {
				defer close(ended)
				_, _ = target.Cursor(ctx, mirror.Source{Name: "items"}) // The server hangs up after the handshake.
				server.Close()
			}()
			conn, err := server.Accept()
			check(t, err)
			if err := conn.(*tls.Conn).HandshakeContext(ctx); (err == nil) != (authority == ours) {
				t.Errorf("%s, with the right authority: %v: the handshake's error is %v", url, authority == ours, err)
			}
			conn.Close()
			server.Close()
			stop()
			<-ended
			target.Close()
		}
	}
}
