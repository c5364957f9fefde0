package access

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"

	"github.com/edge/edge/internal/lang/value"
)

const (
	// minSecret is what RFC 7518 asks of HS256. Any bearer can try guesses against a token of their own.
	minSecret = 32
	// The key set is fetched this often, and at most every keysRetry for a key that it lacks.
	keysRefresh, keysRetry, keysTimeout = time.Minute, 5 * time.Second, 3 * time.Second
)

var (
	secretMethods = []string{"HS256", "HS384", "HS512"}
	publicMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

// verifier checks signed tokens.
type verifier struct {
	parser *jwt.Parser
	secret []byte
	// published fetches the key set at its first call.
	published func() (keyfunc.Keyfunc, error)
}

func (c Config) signs() bool { return c.JWTSecret != "" || c.JWKSURL != "" }

func (c Config) checkSigning() error {
	u, err := url.Parse(c.JWKSURL)
	switch {
	case c.JWTSecret != "" && len(strings.TrimSpace(c.JWTSecret)) < minSecret:
		return fmt.Errorf("--jwt-secret needs at least %d characters, or tokens can be forged by guessing it: use the output of `openssl rand -hex 32`", minSecret)
	case c.JWTAudience != "" && !c.signs():
		return errors.New("--jwt-audience applies to signed tokens: add --jwt-secret or --jwks-url")
	case c.JWKSURL == "":
		return nil
	case err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()):
		return errors.New("--jwks-url must begin with https://, unless it is on this machine, since whoever changes its answer can sign tokens")
	case c.Token == "" && c.TokensFile == "" && c.JWTSecret == "":
		return errors.New("--jwks-url needs --token or --tokens-file too, by which instances know each other")
	}
	return nil
}

func newVerifier(c Config, log *slog.Logger) *verifier {
	v := &verifier{secret: []byte(strings.TrimSpace(c.JWTSecret))}
	var methods []string
	if c.JWTSecret != "" {
		methods = secretMethods
	}
	if c.JWKSURL != "" {
		methods = slices.Concat(methods, publicMethods)
		ctx, stop := context.WithCancel(context.Background())
		runtime.AddCleanup(v, func(stop context.CancelFunc) { stop() }, stop) // A Guard needs no closing.
		v.published = sync.OnceValues(func() (keyfunc.Keyfunc, error) {
			return keyfunc.NewDefaultOverrideCtx(ctx, []string{c.JWKSURL}, keyfunc.Override{
				HTTPTimeout: keysTimeout, RateLimitWaitMax: keysTimeout,
				RefreshInterval: keysRefresh, RefreshUnknownKID: rate.NewLimiter(rate.Every(keysRetry), 1),
				RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
					return func(_ context.Context, err error) {
						log.Warn("can't fetch the keys at --jwks-url; those fetched earlier stay in force", "error", err)
					}
				},
			})
		})
	}
	options := []jwt.ParserOption{jwt.WithValidMethods(methods), jwt.WithExpirationRequired()}
	if c.JWTAudience != "" {
		options = append(options, jwt.WithAudience(c.JWTAudience))
	}
	v.parser = jwt.NewParser(options...)
	return v
}

// key goes by the token's method, so a published key never serves as a secret.
func (v *verifier) key(token *jwt.Token) (any, error) {
	if slices.Contains(secretMethods, token.Method.Alg()) {
		return v.secret, nil
	}
	keys, err := v.published()
	if err != nil {
		return nil, err
	}
	return keys.Keyfunc(token)
}

// claims keeps edge's own as JSON, so that a mistake in one gets words of its own.
type claims struct {
	jwt.RegisteredClaims
	Stores  json.RawMessage `json:"stores"`
	Key     json.RawMessage `json:"key"`
	Parts   json.RawMessage `json:"parts"`
	AllKeys json.RawMessage `json:"all_keys"`
}

// rights returns what a signed token allows, or a [*Refusal].
func (v *verifier) rights(token string) (*Rights, error) {
	var c claims
	var rights *Rights
	_, err := v.parser.ParseWithClaims(token, &c, v.key)
	if err != nil {
		err = explain(err)
	} else {
		rights, err = c.rights()
	}
	if err != nil {
		return nil, &Refusal{http.StatusUnauthorized, "the signed token " + err.Error()}
	}
	return rights, nil
}

// explain quotes nothing of the token.
func explain(err error) error {
	switch {
	case errors.Is(err, jwt.ErrTokenExpired):
		return errors.New("has expired: get a new one")
	case errors.Is(err, jwt.ErrTokenNotValidYet):
		return errors.New("is not valid yet: check its `nbf`, and the clocks")
	case errors.Is(err, jwt.ErrTokenRequiredClaimMissing):
		return errors.New("lacks a claim: it needs `exp`, and with --jwt-audience also `aud`")
	case errors.Is(err, jwt.ErrTokenInvalidAudience):
		return errors.New("is meant for another service: its `aud` must hold --jwt-audience")
	case errors.Is(err, jwt.ErrTokenMalformed):
		return errors.New("is not a well-formed JWT: check that it is whole, and that `exp` is a number")
	case errors.Is(err, jwt.ErrTokenUnverifiable):
		return errors.New("names a key or a method that this instance doesn't have: check its `kid` and `alg`, and the log for errors of --jwks-url")
	}
	return errors.New("has a signature that doesn't match: sign it with --jwt-secret (HS256), or with a key that --jwks-url lists")
}

// rights demands a claim on keys, so that a misspelt or unset one opens nothing.
func (c claims) rights() (*Rights, error) {
	rights := &Rights{signed: true}
	if json.Unmarshal(c.Stores, &rights.read) != nil || len(rights.read) == 0 || slices.ContainsFunc(rights.read, func(p string) bool { return !namePattern.MatchString(p) }) {
		return nil, errors.New(`needs the claim "stores", a list of names such as ["totals", "daily_*"]`)
	}
	all := string(c.AllKeys) == "true"
	switch {
	case c.Key != nil && c.Parts == nil && !all:
		key, ok := partOf(value.Trusted(string(c.Key)))
		if !ok {
			return nil, errors.New(`has a "key" that is neither text nor a number`)
		}
		rights.keys = &Keys{Key: key}
	case c.Parts != nil && c.Key == nil && !all:
		parts, err := partsOf(value.Trusted(string(c.Parts)))
		if err != nil {
			return nil, err
		}
		rights.keys = &Keys{Parts: parts}
	case c.Key != nil || c.Parts != nil || !all:
		return nil, errors.New(`needs exactly one of the claims "key": KEY, "parts": [FIRST_PART, …] and "all_keys": true`)
	}
	return rights, nil
}

func partsOf(list value.Value) (parts []string, err error) {
	errShape := errors.New(`has "parts" that are not a list of texts or numbers, such as ["customer-7"]`)
	if list.Kind() != value.KindList {
		return nil, errShape
	}
	for item := range list.Items() {
		part, ok := partOf(item)
		if !ok {
			return nil, errShape
		}
		parts = append(parts, part)
	}
	if len(parts) == 0 {
		return nil, errShape
	}
	// As a key of one part, such a text is somebody else's key of several.
	if strings.HasPrefix(parts[0], `["`) {
		return nil, errors.New(`has a first part that is itself a composite key: list its parts in "parts", or give it as "key"`)
	}
	return parts, nil
}

func partOf(v value.Value) (string, bool) {
	return string(v.AppendKey(nil)), v.Kind() == value.KindText || v.Kind() == value.KindNumber
}
