package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/show"
	"github.com/edge/edge/internal/codec/tabular"
)

// connectFlags say how to reach a running pipeline.
type connectFlags struct {
	URL     []string `default:"http://127.0.0.1:8080" help:"Any instance, or several separated by commas."`
	Token   string   `placeholder:"TOKEN" help:"The access token. EDGE_TOKEN keeps it out of the list of processes."`
	TLSCA   string   `name:"tls-ca" env:"EDGE_TLS_CA" placeholder:"PATH" help:"Trust the certificates in this PEM file, instead of the system's."`
	TLSCert string   `name:"tls-cert" env:"EDGE_TLS_CERT" placeholder:"PATH" help:"A client certificate, for instances that ask for one."`
	TLSKey  string   `name:"tls-key" env:"EDGE_TLS_KEY" placeholder:"PATH" help:"Its private key."`

	onLag func(records int64)
	notes io.Writer
}

// remoteFlags are shared by the commands that ask a running instance.
type remoteFlags struct {
	connectFlags
	Fresh       bool     `help:"First wait until all that the topics hold is processed."`
	AfterOffset []string `placeholder:"TOPIC:PARTITION:OFFSET" help:"First wait until this record is processed. Repeatable."`
	formatFlag
}

// lagFlag is for the commands that read rows.
type lagFlag struct {
	MaxLag *uint32 `placeholder:"N" help:"Fail if the pipeline stays more than so many records behind."`
}

func (f lagFlag) bound(c *client.Client) *client.Client {
	if f.MaxLag == nil {
		return c
	}
	return c.MaxLag(int64(*f.MaxLag))
}

// farBehind is the lag, in records, that is worth a warning. A pipeline that keeps up has less in flight.
const farBehind = 1000

// ask connects, runs f, and puts its failure in the command line's terms.
func (r remoteFlags) ask(term *terminal, f func(*client.Client, show.Printer) error) error {
	if err := r.checkOutput(term.out); err != nil {
		return err
	}
	var warned atomic.Bool
	r.onLag = func(lag int64) {
		if lag >= farBehind && !r.Fresh && !warned.Swap(true) {
			fmt.Fprintf(term.err, "Warning: the pipeline is behind, with %s records yet to process. --fresh waits for them.\n", humanize.Comma(lag))
		}
	}
	r.notes = term.err
	c, err := r.connect()
	if err != nil {
		return wrongCall{err}
	}
	if r.Fresh {
		c = c.Fresh()
	} else if len(r.AfterOffset) > 0 {
		c = c.After(r.AfterOffset...)
	}
	return explain(f(c, show.Printer{Out: term.out, Notes: term.err, Format: r.formatFor(term.out)}))
}

func (r connectFlags) connect() (*client.Client, error) { return r.connectWithin(15 * time.Second) }

// connectWithin returns a client that waits so long for a cluster that can't answer.
func (r connectFlags) connectWithin(patience time.Duration) (*client.Client, error) {
	config, err := r.config(patience)
	if err != nil {
		return nil, err
	}
	return client.New(config)
}

func (r connectFlags) config(patience time.Duration) (config client.Config, _ error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{}
	if r.TLSCA != "" {
		pem, err := os.ReadFile(r.TLSCA)
		if err != nil {
			return config, fmt.Errorf("--tls-ca: %w", err)
		}
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
			return config, fmt.Errorf("--tls-ca: %s holds no certificate in PEM form", r.TLSCA)
		}
	}
	if r.TLSCert != "" || r.TLSKey != "" {
		pair, err := tls.LoadX509KeyPair(r.TLSCert, r.TLSKey)
		if err != nil {
			return config, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		transport.TLSClientConfig.Certificates = []tls.Certificate{pair}
	}
	config = client.Config{Token: strings.TrimSpace(r.Token), HTTPClient: &http.Client{Transport: transport}, Patience: patience, OnLag: r.onLag}
	if r.notes != nil {
		config.HTTPClient.Transport = &cutTeller{RoundTripper: transport, notes: r.notes}
	}
	for _, url := range r.URL {
		url = strings.TrimSpace(url)
		if !strings.Contains(url, "://") {
			url = "http://" + url
		}
		config.URLs = append(config.URLs, url)
	}
	return config, nil
}

// cutTeller says which cut an answer of `edge serve` is from, and again if a later page is from another.
type cutTeller struct {
	http.RoundTripper
	notes io.Writer
	told  atomic.Value
}

func (t *cutTeller) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	for header, what := range map[string]string{"Edge-Cut": "cut", "Edge-Snapshots": "snapshots"} {
		when := tabular.Printable(response.Header.Get(header))
		if when == "" {
			continue
		}
		if before := t.told.Swap(when); before == nil {
			fmt.Fprintf(t.notes, "From the %s of %s.\n", what, when)
		} else if before != when {
			fmt.Fprintf(t.notes, "Warning: the rest is from the %s of %s. `edge serve --at` stays at one.\n", what, when)
		}
	}
	return response, nil
}

func explain(err error) error {
	refusal, refused := errors.AsType[*client.Error](err)
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%w\nName the certificate's authority with --tls-ca", err)
	case errors.Is(err, client.ErrUnreachable) && !unverified && !errors.Is(err, io.EOF):
		return fmt.Errorf("%w\nName a running instance with --url, or start one with \"edge dev\"", err)
	case !refused:
		return err
	}
	err = errors.New(tabular.Printable(refusal.Detail))
	switch {
	case refusal.Status == http.StatusUnauthorized:
		return fmt.Errorf("%w\nGive a token with --token or EDGE_TOKEN", err)
	case refusal.Code == "backfilling":
		return errors.New(strings.Replace(err.Error(), "stale=true", "--stale", 1))
	case refusal.Status == http.StatusBadRequest, refusal.Code == "unknown_store":
		return wrongCall{err}
	}
	return err
}
