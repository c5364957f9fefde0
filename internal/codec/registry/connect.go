package registry

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

const (
	requestTimeout = 10 * time.Second
	fetchTimeout   = time.Minute // for a schema and all its references
	maxAnswer      = 16 << 20
)

// Config says how to reach a registry.
type Config struct {
	// URL may hold USER:PASSWORD@, and may list several servers with commas.
	URL string
	// User and Password are for basic authentication, and Token for bearer.
	User, Password, Token string
	// CAFile adds to the system's roots. CertFile and KeyFile are a client
	// certificate. All are PEM, and CertFile may hold the key too.
	CAFile, CertFile, KeyFile string
}

type server struct {
	url string // without credentials
	api *sr.Client
}

// New checks cfg, and contacts nothing. Without a URL it returns nil.
func New(cfg Config) (*Client, error) {
	if cfg.URL == "" {
		if cfg != (Config{}) {
			return nil, errors.New("the schema registry has credentials or certificates, but no URL")
		}
		return nil, nil
	}
	c := &Client{now: time.Now, found: map[any]*Schema{}, pending: map[any]*request{}}
	transport, err := cfg.transport(&c.uncertified)
	if err != nil {
		return nil, fmt.Errorf("the schema registry's %w", err)
	}
	web := &http.Client{Transport: transport, Timeout: requestTimeout}
	for address := range strings.SplitSeq(cfg.URL, ",") {
		// No message quotes the address: a malformed one has its password anywhere.
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(address, "?#") || strings.Contains(u.Path, "@") {
			return nil, errors.New("the schema registry's URL must be like https://registry:8081; in USER:PASSWORD@, percent-encode any of / ? # % and the comma")
		}
		user, password := cfg.User, cfg.Password
		if u.User != nil {
			if user != "" || password != "" {
				return nil, errors.New("the schema registry has credentials both in its URL and beside it: give them once")
			}
			user = u.User.Username()
			password, _ = u.User.Password()
			u.User = nil
		}
		options := []sr.ClientOpt{sr.URLs(u.String()), sr.HTTPClient(web), sr.UserAgent("edge")}
		switch {
		case cfg.Token != "" && user+password != "":
			return nil, errors.New("the schema registry has both a token and a user: give one")
		case cfg.Token != "":
			token := strings.TrimSpace(cfg.Token) // a mounted secret ends in a newline
			options, c.secrets = append(options, sr.BearerToken(token)), append(c.secrets, token)
		case user+password != "":
			options = append(options, sr.BasicAuth(user, password))
			c.secrets = append(c.secrets, base64.StdEncoding.EncodeToString([]byte(user+":"+password)), password)
		}
		api, err := sr.NewClient(options...)
		if err != nil {
			return nil, fmt.Errorf("the schema registry: %w", err)
		}
		c.servers = append(c.servers, server{u.String(), api})
	}
	return c, nil
}

// NewOneShot is New for a caller that won't try again: each call waits for its
// answer, and believes it.
func NewOneShot(cfg Config) (*Client, error) {
	c, err := New(cfg)
	if c != nil {
		c.oneShot = true
	}
	return c, err
}

func (cfg Config) transport(uncertified *atomic.Bool) (http.RoundTripper, error) {
	config := &tls.Config{}
	if cfg.CAFile != "" {
		pem, err := os.ReadFile(cfg.CAFile)
		if err != nil {
			return nil, fmt.Errorf("CA: %w", err)
		}
		if config.RootCAs, err = x509.SystemCertPool(); err != nil {
			config.RootCAs = x509.NewCertPool()
		}
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("CA: %s holds no PEM certificate", cfg.CAFile)
		}
	}
	// The server's refusal may come as a broken connection, which names no cause.
	config.GetClientCertificate = func(asked *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		if len(config.Certificates) > 0 && asked.SupportsCertificate(&config.Certificates[0]) == nil {
			return &config.Certificates[0], nil
		}
		uncertified.Store(true)
		return new(tls.Certificate), nil
	}
	if cfg.CertFile != "" || cfg.KeyFile != "" {
		pair, err := tls.LoadX509KeyPair(cfg.CertFile, cmp.Or(cfg.KeyFile, cfg.CertFile))
		if err != nil {
			return nil, fmt.Errorf("client certificate needs a PEM certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return bounded{&http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, IdleConnTimeout: 30 * time.Second}}, nil
}

// bounded limits answers, which the library reads whole.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// describe returns a failure as one short line, without any secret that a server may have echoed.
func (c *Client) describe(err error) string {
	text := err.Error()
	for _, secret := range c.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "***")
		}
	}
	const most = 500
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return text + "; give its CA with --schema-registry-ca"
	}
	e, ok := errors.AsType[*sr.ResponseError](err)
	switch {
	case !ok && c.uncertified.Load():
		return text + "; it has asked for a client certificate: give one that it trusts with --schema-registry-cert and --schema-registry-key"
	case !ok || isMissing(err):
		return text
	case e.StatusCode == http.StatusUnauthorized || e.StatusCode == http.StatusForbidden:
		return fmt.Sprintf("%s (HTTP %d); check the credentials and their rights", text, e.StatusCode)
	case e.StatusCode == http.StatusNotFound:
		return text + " (HTTP 404, not in a registry's words); check the URL's path"
	}
	return fmt.Sprintf("%s (HTTP %d)", text, e.StatusCode)
}
