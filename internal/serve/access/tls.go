package access

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"
)

// identity is an instance's certificate, and whom it trusts.
type identity struct{ server, client *tls.Config }

func (c Config) checkTLS() error {
	switch {
	case (c.CertFile == "") != (c.KeyFile == ""):
		return errors.New("HTTPS needs both a certificate (--tls-cert) and its key (--tls-key)")
	case c.ClientCertificates && (c.CertFile == "" || c.CAFile == ""):
		return errors.New("client certificates need HTTPS (--tls-cert, --tls-key) and the authority that signs them (--tls-ca)")
	}
	return nil
}

// parseIdentity takes the contents of CertFile, KeyFile and CAFile.
func (c Config) parseIdentity(files [][]byte) (*identity, error) {
	id := &identity{server: &tls.Config{MinVersion: tls.VersionTLS12}, client: &tls.Config{MinVersion: tls.VersionTLS12}}
	roots := x509.NewCertPool()
	if c.CAFile == "" {
		if system, err := x509.SystemCertPool(); err == nil {
			roots = system
		}
	} else if !roots.AppendCertsFromPEM(files[2]) {
		return nil, fmt.Errorf("%s holds no PEM certificate", c.CAFile)
	}
	id.client.RootCAs = roots
	if c.CertFile == "" {
		return id, nil
	}

	own, err := tls.X509KeyPair(files[0], files[1])
	if err != nil {
		return nil, fmt.Errorf("%s and %s must be a PEM certificate and its unencrypted key: %w", c.CertFile, c.KeyFile, err)
	}
	id.server.Certificates = []tls.Certificate{own}
	if c.CAFile == "" {
		roots.AddCert(own.Leaf) // Instances that share one self-signed certificate trust each other.
	}
	if c.ClientCertificates {
		uses := own.Leaf.ExtKeyUsage
		if len(uses) > 0 && !slices.Contains(uses, x509.ExtKeyUsageClientAuth) && !slices.Contains(uses, x509.ExtKeyUsageAny) {
			return nil, fmt.Errorf("instances show %s to each other as clients, and it is only for servers: issue it with the extended key usage clientAuth too", c.CertFile)
		}
		// The guard asks for it route by route, so that probes need none.
		id.server.ClientAuth, id.server.ClientCAs = tls.VerifyClientCertIfGiven, roots
		id.client.Certificates = id.server.Certificates
	}
	return id, nil
}

// ServerTLS returns the settings for a listener, or nil without a certificate.
func (g *Guard) ServerTLS() *tls.Config {
	if g.config.CertFile == "" {
		return nil
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS12,
		GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return g.identity.Get().server, nil },
	}
}

// dialTLS connects with the files' present contents, which a fixed TLSClientConfig would miss.
func (g *Guard) dialTLS(transport *http.Transport) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := transport.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		config := g.identity.Get().client.Clone()
		config.ServerName, _, _ = net.SplitHostPort(address) // It has just been dialled.
		ctx, cancel := context.WithTimeout(ctx, max(transport.TLSHandshakeTimeout, time.Second))
		defer cancel()
		conn := tls.Client(raw, config)
		if err := conn.HandshakeContext(ctx); err != nil {
			raw.Close()
			if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
				return nil, fmt.Errorf("%w; its certificate must name the host in its --advertise, and be signed by --tls-ca", err)
			}
			return nil, err
		}
		return conn, nil
	}
}
