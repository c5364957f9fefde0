// Package access decides who may use the HTTP API: by token, by client
// certificate, and by the site that a browser's request comes from.
package access

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/edge/edge/internal/codec/reload"
)

// Config has the fields of aggregator.Access, which explains them.
type Config struct {
	Token              string
	TokensFile         string
	CertFile, KeyFile  string
	CAFile             string
	ClientCertificates bool
	Hosts              []string
	CORSOrigins        []string
	JWTSecret, JWKSURL string
	JWTAudience        string
}

// Authenticates reports whether callers must prove who they are.
func (c Config) Authenticates() bool { return c.hasTokens() || c.ClientCertificates }

func (c Config) hasTokens() bool { return c.Token != "" || c.TokensFile != "" || c.signs() }

// Refusal is why a request is not served. It never repeats a credential.
type Refusal struct {
	Status int
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

var (
	errNoToken       = &Refusal{http.StatusUnauthorized, "this route needs a token: send it as `Authorization: Bearer TOKEN` or `X-Api-Key: TOKEN`"}
	errWrongToken    = &Refusal{http.StatusUnauthorized, "the token is not one that this instance knows: check it against --token and --tokens-file"}
	errNoCertificate = &Refusal{http.StatusForbidden, "this route needs a client certificate that is signed by the authority in --tls-ca"}
	errNoPeer        = &Refusal{http.StatusUnauthorized, "this route is for the cluster's instances, which must all have the same --token, or the same admin token in --tokens-file"}
)

var errPlainPeer = errors.New("an instance with --tls-cert and --tls-ca sends no token over plain HTTP: give every instance a certificate, and an https:// address in --advertise")

// peerHeader carries an instance's credential. It opens the routes between
// instances and no others, and a token opens none of those.
const peerHeader = "Edge-Peer"

// Guard applies a Config. It is safe for concurrent use. The zero value asks
// for no credential, and keeps other sites' pages out.
type Guard struct {
	config   Config
	keys     *reload.Value[*keyring]  // nil without tokens
	identity *reload.Value[*identity] // nil without TLS settings
	verifier *verifier                // nil without signed tokens
	origins  []string                 // as browsers spell them
}

// New reads the files that c names. They are read again whenever they change,
// which log is told of; nil discards that.
func New(c Config, log *slog.Logger) (*Guard, error) {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	g := &Guard{config: c}
	var err error
	g.origins, err = c.origins()
	if err := errors.Join(err, c.checkTLS(), checkHosts(c.Hosts), c.checkSigning()); err != nil {
		return nil, err
	}
	if c.signs() {
		g.verifier = newVerifier(c, log)
	}
	if c.hasTokens() {
		parse := func(files [][]byte) (*keyring, error) { return newKeyring(c, files[0]) }
		if g.keys, err = reload.New(log, parse, c.TokensFile); err != nil {
			return nil, fmt.Errorf("tokens: %w", err)
		}
	}
	if c.CertFile != "" || c.CAFile != "" {
		if g.identity, err = reload.New(log, c.parseIdentity, c.CertFile, c.KeyFile, c.CAFile); err != nil {
			return nil, fmt.Errorf("HTTPS: %w", err)
		}
	}
	return g, nil
}

// User returns the rights of r's sender, or a [*Refusal]. self is the instance's advertised host name.
func (g *Guard) User(r *http.Request, self string) (*Rights, error) {
	if err := g.admit(r, self); err != nil {
		return nil, err
	}
	if g.keys == nil {
		return everything, nil
	}
	token := tokenOf(r.Header)
	if token == "" {
		return nil, errNoToken
	}
	if rights := find(g.keys.Get().users, token); rights != nil {
		return rights, nil
	}
	if g.verifier != nil && strings.Count(token, ".") == 2 {
		return g.verifier.rights(token)
	}
	return nil, errWrongToken
}

// Peer is like [Guard.User] for a route that only instances may call.
func (g *Guard) Peer(r *http.Request, self string) (*Rights, error) {
	if err := g.admit(r, self); err != nil {
		return nil, err
	}
	if g.keys != nil && find(g.keys.Get().peers, r.Header.Get(peerHeader)) == nil {
		return nil, errNoPeer
	}
	return everything, nil
}

// admit checks all but the token.
func (g *Guard) admit(r *http.Request, self string) error {
	switch {
	case crossSite(r) && !g.AllowsOrigin(r.Header.Get("Origin")):
		return errCrossSite
	case g.config.ClientCertificates && (r.TLS == nil || len(r.TLS.VerifiedChains) == 0):
		return errNoCertificate
	case !g.config.Authenticates():
		return g.checkHost(r.Host, self)
	}
	return nil
}

// tokenOf prefers X-Api-Key, since a gateway on the way may use Authorization for a token of its own.
func tokenOf(h http.Header) string {
	if token := h.Get("X-Api-Key"); token != "" {
		return token
	}
	if scheme, token, _ := strings.Cut(h.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Client returns a client for calls to other instances, built on transport. It
// shows this instance's certificate and, on paths that hold peerPath, its credential.
func (g *Guard) Client(transport *http.Transport, peerPath string) *http.Client {
	if g.identity != nil {
		transport.DialTLSContext = g.dialTLS(transport)
	}
	return &http.Client{
		Transport: &peerTransport{transport, g, peerPath},
		// Instances never redirect each other, and whoever does must not get the credential.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

type peerTransport struct {
	*http.Transport
	guard    *Guard
	peerPath string
}

func (t *peerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	// Any member of the Kafka group may name an address. Its certificate is what proves it an instance.
	if c := t.guard.config; r.URL.Scheme != "https" && c.CertFile != "" && c.CAFile != "" && c.hasTokens() {
		if r.Body != nil {
			r.Body.Close()
		}
		return nil, errPlainPeer
	}
	if t.guard.keys != nil && strings.Contains(r.URL.EscapedPath(), t.peerPath) {
		r = r.Clone(r.Context())
		r.Header.Set(peerHeader, t.guard.keys.Get().peerSecret)
	}
	return t.Transport.RoundTrip(r)
}
