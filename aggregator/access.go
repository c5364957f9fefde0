package aggregator

import (
	"crypto/tls"
	"log/slog"

	"github.com/edge/edge/internal/serve/access"
)

// Access says who may use the handler. All instances of a pipeline need the
// same tokens and authority. Files are read again when they change.
//
// The zero value asks for no credential, and keeps other sites' pages out.
type Access struct {
	// Token has every right. Callers send it as `Authorization: Bearer` or `X-Api-Key`.
	Token string
	// TokensFile names a YAML file of tokens with rights per store and topic:
	//
	//	tokens:
	//	  - {token: SECRET1, admin: true}
	//	  - {token: SECRET2, read: [totals, "daily_*"], write: [orders]}
	TokensFile string
	// CertFile and KeyFile hold the instance's PEM certificate and key, for
	// [Access.ServerTLS] and, with ClientCertificates, for calls to other instances.
	CertFile, KeyFile string
	// CAFile holds the authority that signs the certificates of instances and
	// clients. By default instances are checked against the system's.
	CAFile string
	// ClientCertificates requires of every caller a certificate that the server
	// has verified. If there are no tokens, that gives every right.
	ClientCertificates bool
	// Hosts are names, or patterns such as *.example.com, that a handler with no
	// credentials answers to besides its advertised one. That stops DNS
	// rebinding. Use "*" if your own middleware authenticates.
	Hosts []string
	// CORSOrigins, such as https://app.example.com, are the sites whose pages may make requests.
	CORSOrigins []string
	// JWTSecret and JWKSURL each allow signed tokens: those signed with that secret,
	// or with a key that is published there. A token's claims name its stores and keys:
	//
	//	{"exp": 1800000000, "stores": ["totals"], "parts": ["customer-7"]}
	JWTSecret, JWKSURL string
	// JWTAudience, if set, must be in a signed token's aud.
	JWTAudience string
}

// ServerTLS returns the settings for the [net/http.Server] that serves the
// handler, or nil without a CertFile. log is told when the files change.
func (a Access) ServerTLS(log *slog.Logger) (*tls.Config, error) {
	guard, err := access.New(access.Config(a), log)
	if err != nil {
		return nil, err
	}
	return guard.ServerTLS(), nil
}
