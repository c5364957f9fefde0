package kafkaconfig

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

func saslMechanism(s *settings) (sasl.Mechanism, error) {
	name := strings.ToUpper(s.get("sasl.mechanism"))
	if handler := s.get("sasl.client.callback.handler.class"); handler != "" && (name != iamName || !strings.HasSuffix(handler, ".IAMClientCallbackHandler")) {
		return nil, errors.New("sasl.client.callback.handler.class names Java code that edge can't run: it has only IAMClientCallbackHandler, for sasl.mechanism=AWS_MSK_IAM")
	}
	switch name {
	case "OAUTHBEARER":
		return oauthMechanism(s)
	case iamName:
		return iamMechanism(s)
	case "GSSAPI":
		return nil, errKerberos
	case "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512":
	default:
		return nil, errors.New("sasl.mechanism must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM")
	}
	user, password := s.get("sasl.username"), s.get("sasl.password")
	if user == "" || password == "" {
		return nil, fmt.Errorf("%s needs sasl.username and sasl.password, or a sasl.jaas.config with both", name)
	}
	auth := scram.Auth{User: user, Pass: password, IsToken: s.get(tokenAuth) == "true"}
	switch name {
	case "SCRAM-SHA-256":
		return auth.AsSha256Mechanism(), nil
	case "SCRAM-SHA-512":
		return auth.AsSha512Mechanism(), nil
	}
	return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
}

func oauthMechanism(s *settings) (sasl.Mechanism, error) {
	handler := s.get("sasl.login.callback.handler.class")
	if handler != "" && !strings.HasSuffix(handler, ".OAuthBearerLoginCallbackHandler") && !strings.HasSuffix(handler, ".JaasClientOauthLoginCallbackHandler") {
		return nil, errors.New("sasl.login.callback.handler.class names Java code that edge can't run: it fetches tokens with client credentials, or reads them from a file: URL. For Amazon MSK, set sasl.mechanism=AWS_MSK_IAM")
	}
	s.get("sasl.oauthbearer.method") // Whatever it says, the endpoint decides.
	extensions := map[string]string{}
	for pair := range strings.SplitSeq(s.get("sasl.oauthbearer.extensions"), ",") {
		if name, value, found := strings.Cut(strings.TrimSpace(pair), "="); found {
			extensions[name] = value
		} else if name != "" {
			return nil, errors.New("sasl.oauthbearer.extensions must be NAME=VALUE, separated by commas")
		}
	}
	token, err := tokenSource(s)
	if err != nil {
		return nil, err
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		text, err := token(ctx)
		if err != nil {
			return oauth.Auth{}, &tokenError{"no OAuth token for Kafka from sasl.oauthbearer.token.endpoint.url", err}
		}
		return oauth.Auth{Token: text, Extensions: extensions}, nil
	}), nil
}

// tokenError is a failure to get a token or credentials, as opposed to a broker's refusal of them.
type tokenError struct {
	what  string
	cause error
}

func (e *tokenError) Error() string { return e.what + ": " + e.cause.Error() }

func tokenSource(s *settings) (func(context.Context) (string, error), error) {
	endpoint, err := url.Parse(s.get("sasl.oauthbearer.token.endpoint.url"))
	if err == nil && endpoint.Scheme == "file" {
		return func(context.Context) (string, error) {
			token, err := os.ReadFile(cmp.Or(endpoint.Path, endpoint.Opaque)) // each time, since it is rotated
			return strings.TrimSpace(string(token)), err
		}, nil
	}
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" {
		return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url, as an https: or file: URL")
	}
	t := &tokens{now: time.Now, config: clientcredentials.Config{
		TokenURL: endpoint.String(), Scopes: strings.Fields(s.get("sasl.oauthbearer.scope")),
		ClientID: s.get("sasl.oauthbearer.client.id"), ClientSecret: s.get("sasl.oauthbearer.client.secret"),
	}}
	if t.config.ClientID == "" || t.config.ClientSecret == "" {
		return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret, or a sasl.jaas.config with clientId and clientSecret")
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if path := s.get("https.ca.location"); path != "" && path != "probe" {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("https.ca.location: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(content) {
			return nil, fmt.Errorf("https.ca.location: %s holds no PEM certificate", path)
		}
	}
	t.client = &http.Client{Transport: transport, Timeout: tokenTimeout}
	return t.get, nil
}

const (
	// tokenTimeout is under the time that a first connection gets, so that the endpoint is the one blamed.
	tokenTimeout = 4 * time.Second
	// tokenRetry keeps an instance's many connections from each asking an endpoint that fails.
	tokenRetry = time.Second
	// unstatedLifetime is assumed of a token whose endpoint gives none.
	unstatedLifetime = time.Minute
)

// tokens fetches a token for all connections, and the next one when half of its
// life is over. The library's own cache would give up a token that is still
// good when the endpoint fails.
type tokens struct {
	config clientcredentials.Config
	client *http.Client
	now    func() time.Time

	mu           sync.Mutex
	token        string
	err          error
	due, expires time.Time
}

func (t *tokens) get(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.now().Before(t.due) {
		// One client's closing must not fail the others that wait for this token.
		t.fetch(context.WithoutCancel(ctx))
	}
	if t.err != nil && !t.now().Before(t.expires) {
		return "", t.err
	}
	return t.token, nil
}

func (t *tokens) fetch(ctx context.Context) {
	token, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if err != nil {
		t.err, t.due = t.describe(err), t.now().Add(tokenRetry)
		return
	}
	life := unstatedLifetime
	if !token.Expiry.IsZero() {
		life = time.Until(token.Expiry)
	}
	t.token, t.err, t.due, t.expires = token.AccessToken, nil, t.now().Add(life/2), t.now().Add(life)
}

// describe leaves out the URL and the answer's body, which may hold the secret.
func (t *tokens) describe(err error) error {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		code := strings.ReplaceAll(refusal.ErrorCode, t.config.ClientSecret, "")
		return fmt.Errorf("it answers %d %.40s; check the client's id, secret and scope", refusal.Response.StatusCode, cmp.Or(code, http.StatusText(refusal.Response.StatusCode)))
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("its certificate isn't trusted; give its CA as https.ca.location")
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
