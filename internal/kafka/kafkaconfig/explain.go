package kafkaconfig

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	checkTimeout = 5 * time.Second
	probeTimeout = 2 * time.Second
)

// Check returns nil if a broker accepts the settings, and else says what to mend.
func (c *Connection) Check(ctx context.Context) error {
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.SeedBrokers(c.Brokers...)}, c.Options...)...)
	if err != nil {
		return fmt.Errorf("%w; --brokers takes HOST:PORT, separated by commas", err)
	}
	defer client.Close()
	pinging, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err = client.Ping(pinging); err == nil {
		return nil
	}
	if explained := c.Explain(ctx, c.Brokers, err); explained != nil {
		return explained
	}
	return fmt.Errorf("no Kafka broker answers at %s: %w; check --brokers, and that Kafka is running", strings.Join(c.Brokers, ","), err)
}

// Explain returns the mistake in the security settings that made a first request
// to brokers fail with err, or nil if it finds none. A broker mostly just hangs
// up, so Explain asks it what it expects, sending no password.
func (c *Connection) Explain(ctx context.Context, brokers []string, err error) error {
	at := strings.Join(brokers, ",")
	if failed, ok := errors.AsType[*tokenError](err); ok {
		return failed
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		mend := "give the CA that signed it as ssl.ca.location or ssl.truststore.location"
		if _, ok := errors.AsType[x509.HostnameError](err); ok {
			mend = "connect by a name that it holds, or set ssl.endpoint.identification.algorithm=none"
		} else if _, ok := errors.AsType[x509.CertificateInvalidError](err); ok {
			mend = "renew it, or check this machine's clock"
		}
		return fmt.Errorf("the certificate of Kafka at %s isn't trusted (%w): %s", at, untrusted.Err, mend)
	}
	if errors.Is(err, kerr.SaslAuthenticationFailed) {
		// Not the broker's words, which may quote what it was sent.
		if c.mechanism == iamName {
			return fmt.Errorf("the Kafka broker at %s refuses the AWS credentials: check that their policy allows kafka-cluster:Connect, and this machine's clock", at)
		}
		if c.mechanism == "OAUTHBEARER" {
			return fmt.Errorf("the Kafka broker at %s refuses the OAuth token: check its scope, audience and sasl.oauthbearer.extensions", at)
		}
		return fmt.Errorf("the Kafka broker at %s refuses the user or password for %s: check them, and that the user is set up for this sasl.mechanism", at, c.mechanism)
	}

	explanations := make(chan error, len(brokers))
	for _, broker := range brokers {
		go func() { explanations <- c.probe(ctx, broker) }()
	}
	for range brokers {
		if explained := <-explanations; explained != nil {
			return explained
		}
	}
	return nil
}

// probe returns how the settings differ from what a broker's listener expects.
func (c *Connection) probe(ctx context.Context, broker string) error {
	if _, _, err := net.SplitHostPort(broker); err != nil {
		broker = net.JoinHostPort(broker, "9092")
	}
	reached, speaksTLS, asksForKey := probeTLS(ctx, broker)
	switch {
	case !reached:
		return nil
	case speaksTLS && c.dial == nil:
		return fmt.Errorf("the Kafka broker at %s expects TLS: set security.protocol to SASL_SSL or SSL, with -X or --kafka-config", broker)
	case !speaksTLS && c.dial != nil:
		if _, answered := probeSASL(ctx, broker, nil); answered {
			return fmt.Errorf("the Kafka broker at %s doesn't speak TLS on this port: use its TLS port, or set security.protocol to SASL_PLAINTEXT or PLAINTEXT", broker)
		}
		return nil
	}

	offered, answered := probeSASL(ctx, broker, c.dial)
	switch {
	case !answered && asksForKey && c.hasKey:
		return fmt.Errorf("the Kafka broker at %s refuses the client certificate: use one that is in date, from a CA that the broker trusts", broker)
	case !answered && asksForKey:
		return fmt.Errorf("the Kafka broker at %s expects a client certificate: give ssl.keystore.location, or ssl.certificate.location and ssl.key.location", broker)
	case !answered:
	case len(offered) > 0 && c.mechanism == "":
		return fmt.Errorf("the Kafka broker at %s expects SASL: set security.protocol to SASL_%s, sasl.mechanism to %s, and credentials, with -X or --kafka-config",
			broker, c.transport(), strings.Join(offered, " or "))
	case len(offered) > 0 && !slices.Contains(offered, c.mechanism):
		return fmt.Errorf("the Kafka broker at %s doesn't offer %s: set sasl.mechanism to %s", broker, c.mechanism, strings.Join(offered, " or "))
	case len(offered) == 0 && c.mechanism != "":
		return fmt.Errorf("the Kafka broker at %s has no SASL on this port: use its SASL port, or set security.protocol to %s", broker, c.transport())
	}
	return nil
}

func (c *Connection) transport() string {
	if c.dial != nil {
		return "SSL"
	}
	return "PLAINTEXT"
}

func probeTLS(ctx context.Context, broker string) (reached, speaksTLS, asksForKey bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	conn, err := (&net.Dialer{}).DialContext(ctx, "tcp", broker)
	if err != nil {
		return false, false, false
	}
	defer conn.Close()
	host, _, _ := net.SplitHostPort(broker) // It has just been dialled.
	// Nothing is sent over this connection, so it doesn't matter who answers.
	err = tls.Client(conn, &tls.Config{
		ServerName: host, InsecureSkipVerify: true,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			asksForKey = true
			return &tls.Certificate{}, nil
		},
	}).HandshakeContext(ctx)
	return true, err == nil || asksForKey, asksForKey
}

// probeSASL asks for a mechanism that no broker has, to be told those that it does.
func probeSASL(ctx context.Context, broker string, dial dialer) (offered []string, answered bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	options := []kgo.Opt{kgo.SeedBrokers(broker)}
	if dial != nil {
		options = append(options, kgo.Dialer(dial))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, false
	}
	defer client.Close()
	request := kmsg.NewPtrSASLHandshakeRequest()
	request.Mechanism = "NONE"
	response, err := request.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return nil, false
	}
	return slices.Sorted(slices.Values(response.SupportedMechanisms)), true
}
