package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/httpserver"
)

// accessFlags are shared by the commands that serve the API in production.
type accessFlags struct {
	Token         string   `group:"Access" placeholder:"SECRET" help:"A token with every right. EDGE_TOKEN keeps it out of the list of processes."`
	TokensFile    string   `group:"Access" placeholder:"PATH" help:"Tokens with rights per store and topic. Read again when it changes."`
	TLSCert       string   `group:"Access" name:"tls-cert" placeholder:"PATH" help:"Serve HTTPS with this PEM certificate. Read again when it changes."`
	TLSKey        string   `group:"Access" name:"tls-key" placeholder:"PATH" help:"The certificate's PEM key."`
	TLSCA         string   `group:"Access" name:"tls-ca" placeholder:"PATH" help:"The authority that signs instances' and clients' certificates. Without a token or --no-auth, clients must show one."`
	TLSClientAuth bool     `group:"Access" name:"tls-client-auth" help:"Require a client certificate as well as a token."`
	AllowHost     []string `group:"Access" placeholder:"NAME" help:"Further names that an instance without a token answers to, such as a load balancer's."`
	CORSOrigin    []string `group:"Access" name:"cors-origin" env:"EDGE_CORS_ORIGIN" placeholder:"ORIGIN" help:"Let the web pages of this origin, such as https://app.example.com, make requests. Repeatable."`
	JWTSecret     string   `group:"Access" name:"jwt-secret" env:"EDGE_JWT_SECRET" placeholder:"SECRET" help:"Accept JWTs signed with this secret, which limit their bearer to some stores and keys."`
	JWKSURL       string   `group:"Access" name:"jwks-url" env:"EDGE_JWKS_URL" placeholder:"URL" help:"Accept JWTs signed with a key that is published here."`
	JWTAudience   string   `group:"Access" name:"jwt-audience" env:"EDGE_JWT_AUDIENCE" placeholder:"NAME" help:"Accept only JWTs that have this in their aud."`
	NoAuth        bool     `group:"Access" help:"Allow listening beyond loopback, open to anyone who can connect."`
}

func (f accessFlags) accessConfig() access.Config {
	c := access.Config{Token: f.Token, TokensFile: f.TokensFile, CertFile: f.TLSCert, KeyFile: f.TLSKey, CAFile: f.TLSCA, Hosts: f.AllowHost,
		CORSOrigins: f.CORSOrigin, JWTSecret: f.JWTSecret, JWKSURL: f.JWKSURL, JWTAudience: f.JWTAudience}
	c.ClientCertificates = f.TLSClientAuth || f.TLSCA != "" && !c.Authenticates() && !f.NoAuth
	return c
}

// guard checks the flags, and reads their files.
func (f accessFlags) guard(listen httpserver.Address, log *slog.Logger) (*access.Guard, error) {
	c := f.accessConfig()
	switch {
	case f.NoAuth && c.Authenticates():
		return nil, errors.New("--no-auth contradicts --token, --tokens-file, --jwt-secret, --jwks-url and --tls-client-auth: drop it, or them")
	case !listen.Loopback() && !f.NoAuth && !c.Authenticates():
		return nil, fmt.Errorf("--listen %s lets anyone who can reach this machine read all the data; set --token, add --no-auth if the network is trusted, or listen on 127.0.0.1", listen)
	}
	return access.New(c, log)
}

// listen opens the port, with HTTPS if the flags ask for it.
func (f accessFlags) listen(address httpserver.Address, memory byteSize, log *slog.Logger) (*httpserver.Server, *access.Guard, error) {
	guard, err := f.guard(address, log)
	if err != nil {
		return nil, nil, wrongCall{err}
	}
	server, err := httpserver.Listen(address)
	if err != nil {
		return nil, nil, err
	}
	server.Memory = int(memory)
	server.UseTLS(guard.ServerTLS())
	return server, guard, nil
}

// advertised returns the URL that is given, or else that of listen.
func (f accessFlags) advertised(given string, listen httpserver.Address) string {
	if f.TLSCert != "" {
		return cmp.Or(given, "https://"+listen.String())
	}
	return cmp.Or(given, "http://"+listen.String())
}
