package kafkaconfig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/codec/reload"
)

const dialTimeout = 10 * time.Second

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// tlsSettings say whom to trust and what to show. Each may be in files, or inline.
type tlsSettings struct {
	trustFiles, identityFiles []string
	trustPEM, identityPEM     string
	trustPassword             string
	storePassword             string
	keyPassword               string
	minVersion                uint16
	checkChain, checkName     bool
}

// tlsDialer connects with what the files hold at the time.
func tlsDialer(s *settings, log *slog.Logger) (dial dialer, hasKey bool, err error) {
	t, err := tlsSettingsOf(s)
	if err != nil {
		return nil, false, err
	}
	if !t.checkChain {
		log.Warn("enable.ssl.certificate.verification is false, so anyone on the way can pose as a Kafka broker")
	}
	config, err := reload.New(log, t.config, slices.Concat(t.trustFiles, t.identityFiles)...)
	if err != nil {
		return nil, false, err
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		d := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config.Get()}
		return d.DialContext(ctx, network, address)
	}, config.Get().Certificates != nil, nil
}

func tlsSettingsOf(s *settings) (t tlsSettings, err error) {
	t = tlsSettings{
		trustPEM: s.get("ssl.ca.pem"), identityPEM: s.get("ssl.certificate.pem") + s.get("ssl.key.pem"),
		trustPassword: s.get("ssl.truststore.password"), storePassword: s.get("ssl.keystore.password"), keyPassword: s.get("ssl.key.password"),
		minVersion: tls.VersionTLS12, checkChain: true, checkName: true,
	}
	for _, name := range []string{"ssl.keystore.location", "ssl.certificate.location", "ssl.key.location"} {
		if path := s.get(name); path != "" && !slices.Contains(t.identityFiles, path) {
			t.identityFiles = append(t.identityFiles, path)
		}
	}
	if path := s.get("ssl.truststore.location"); path != "" && path != "probe" {
		t.trustFiles = filesAt(path)
	}
	if versions := s.get("ssl.enabled.protocols"); strings.Contains(versions, "1.3") && !strings.Contains(versions, "1.2") {
		t.minVersion = tls.VersionTLS13
	}
	switch algorithm, given := s.lookup("ssl.endpoint.identification.algorithm"); strings.ToLower(algorithm) {
	case "", "none":
		t.checkName = !given
	case "https":
	default:
		return t, errors.New("ssl.endpoint.identification.algorithm must be https, or else none or empty")
	}
	switch strings.ToLower(s.get("enable.ssl.certificate.verification")) {
	case "false":
		t.checkChain = false
	case "", "true":
	default:
		return t, errors.New("enable.ssl.certificate.verification must be true or false")
	}
	return t, nil
}

// filesAt returns a directory's certificates, or else path itself.
func filesAt(path string) (files []string) {
	entries, _ := os.ReadDir(path) // Reading path as a file says what is wrong with it.
	for _, entry := range entries {
		if ext := filepath.Ext(entry.Name()); ext == ".pem" || ext == ".crt" || ext == ".0" {
			files = append(files, filepath.Join(path, entry.Name()))
		}
	}
	if files == nil {
		return []string{path}
	}
	return files
}

// config takes the contents of trustFiles and identityFiles.
func (t tlsSettings) config(contents [][]byte) (*tls.Config, error) {
	config := &tls.Config{MinVersion: t.minVersion}
	trust, err := gather(t.trustFiles, contents, t.trustPEM, passwords{store: t.trustPassword, storeName: "ssl.truststore.password", trustOnly: true})
	if err != nil {
		return nil, err
	}
	if t.trustFiles != nil || t.trustPEM != "" {
		if len(trust.certificates) == 0 {
			return nil, errors.New("the CA or truststore holds no certificate")
		}
		config.RootCAs = x509.NewCertPool()
		for _, certificate := range trust.certificates {
			config.RootCAs.AddCert(certificate)
		}
	}
	if t.identityFiles != nil || t.identityPEM != "" {
		own, err := gather(t.identityFiles, contents[len(t.trustFiles):], t.identityPEM, passwords{store: t.storePassword, key: t.keyPassword, storeName: "ssl.keystore.password"})
		if err != nil {
			return nil, err
		}
		identity, err := own.identity()
		if err != nil {
			return nil, err
		}
		config.Certificates = []tls.Certificate{identity}
	}
	config.InsecureSkipVerify = !t.checkChain || !t.checkName
	if t.checkChain && !t.checkName {
		config.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, config.RootCAs) }
	}
	return config, nil
}

func gather(paths []string, contents [][]byte, inline string, p passwords) (*store, error) {
	all := &store{}
	for i, path := range paths {
		if err := all.add(contents[i], p); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if inline != "" {
		if err := all.addPEM([]byte(inline), p); err != nil {
			return nil, fmt.Errorf("PEM within the settings: %w", err)
		}
	}
	return all, nil
}

// verifyChain checks who signed a broker's certificate, and not whose it is.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
