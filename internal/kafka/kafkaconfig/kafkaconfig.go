// Package kafkaconfig turns the client settings that users already have, in
// librdkafka's or Java's spelling, into a way to connect.
//
// Only where and how to connect, and how to compress, is taken from them: edge's
// guarantees depend on the rest. No error and no log line holds a setting's value if that could
// be a secret.
package kafkaconfig

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Source is where settings come from. Each field overrides those after it.
type Source struct {
	Brokers    []string
	Properties map[string]string
	File       string
}

// Connection is how to reach a cluster.
type Connection struct {
	Brokers []string
	// Options go into every client. They hold no brokers.
	Options  []kgo.Opt
	Registry Registry

	dial      dialer // nil without TLS
	hasKey    bool   // a client certificate is given
	mechanism string // "" without SASL
}

// Registry is what the settings say of a schema registry.
type Registry struct {
	URL                       string
	User, Password, Token     string
	CAFile, CertFile, KeyFile string
}

// Load reads and checks the settings, and contacts nothing. It tells log, which
// may be nil, of those that it ignores.
func Load(from Source, log *slog.Logger) (*Connection, error) {
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	s := &settings{values: map[string]string{}, used: map[string]bool{}}
	if from.File != "" {
		inFile, err := readFile(from.File)
		if err != nil {
			return nil, err
		}
		if err := s.add(inFile); err != nil {
			return nil, fmt.Errorf("%s: %w", from.File, err)
		}
	}
	if err := s.add(from.Properties); err != nil {
		return nil, err
	}
	c, err := connection(s, from.Brokers, log)
	if err = cmp.Or(s.err, err); err != nil {
		return nil, err
	}
	if ignored := s.unused(); len(ignored) > 0 {
		log.Info("ignoring Kafka settings that edge chooses itself or has no use for", "settings", strings.Join(ignored, " "))
	}
	return c, nil
}

func connection(s *settings, brokers []string, log *slog.Logger) (c *Connection, err error) {
	c = &Connection{}
	if c.Brokers, err = brokersOf(s, brokers); err != nil {
		return nil, err
	}
	protocol := strings.ToUpper(s.get("security.protocol"))
	switch protocol {
	case "":
		// Other clients would connect in the clear here, and fail obscurely.
		for _, name := range slices.Sorted(maps.Keys(s.values)) {
			if s.values[name] != "" && slices.Contains(needProtocol, name) {
				return nil, fmt.Errorf("the Kafka setting %s has no effect without security.protocol: add that as SSL, SASL_SSL or SASL_PLAINTEXT", name)
			}
		}
	case "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL":
	default:
		return nil, errors.New("the Kafka setting security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	if strings.HasSuffix(protocol, "SSL") {
		if c.dial, c.hasKey, err = tlsDialer(s, log); err != nil {
			return nil, fmt.Errorf("TLS for Kafka: %w", err)
		}
		c.Options = append(c.Options, kgo.Dialer(c.dial))
	}
	if strings.HasPrefix(protocol, "SASL") {
		mechanism, err := saslMechanism(s)
		if err != nil {
			return nil, fmt.Errorf("SASL for Kafka: %w", err)
		}
		c.mechanism, c.Options = mechanism.Name(), append(c.Options, kgo.SASL(mechanism))
	}
	// Brokers set quotas by this name.
	if id := s.get("client.id"); id != "" {
		c.Options = append(c.Options, kgo.ClientID(id))
	}
	codec, err := compressionOf(s)
	if err != nil {
		return nil, err
	}
	// Clients share these options, and each would write to a list of codecs. No compressor means none.
	compressor, err := kgo.DefaultCompressor(codec)
	if err != nil {
		return nil, err
	}
	c.Options = append(c.Options, kgo.ProducerBatchCompression(), kgo.WithCompressor(compressor))
	c.Registry, err = registryOf(s)
	return c, err
}

func brokersOf(s *settings, given []string) (brokers []string, err error) {
	s.used["bootstrap.servers"] = true // To be overridden is not to be of no use.
	if len(given) == 0 {
		for broker := range strings.SplitSeq(s.get("bootstrap.servers"), ",") {
			// Both families of clients allow a listener's name in front, and Java's ignore it.
			if _, address, found := strings.Cut(broker, "://"); found {
				broker = address
			}
			if strings.TrimSpace(broker) != "" {
				given = append(given, broker)
			}
		}
	}
	for _, broker := range given {
		brokers = append(brokers, strings.TrimSpace(broker))
	}
	switch {
	case len(brokers) == 0 || slices.Contains(brokers, ""):
		return nil, errors.New("brokers must be given, each as HOST:PORT, with --brokers or as bootstrap.servers in --kafka-config")
	case strings.Contains(strings.Join(brokers, ""), "@"):
		return nil, errors.New("brokers are written as HOST:PORT, and credentials as the settings sasl.username and sasl.password")
	case strings.Contains(strings.Join(brokers, ""), "://"):
		return nil, fmt.Errorf("brokers are written as HOST:PORT with no scheme, not as %q", strings.Join(brokers, ","))
	}
	return brokers, nil
}

func registryOf(s *settings) (r Registry, err error) {
	// A template that was downloaded for a cluster without a registry keeps its blanks.
	if url := s.values["schema.registry.url"]; url == "" || isBlank(url) || isBlank(s.values["basic.auth.user.info"]) {
		return r, nil
	}
	r = Registry{
		URL: s.get("schema.registry.url"), Token: s.get("bearer.auth.token"), CAFile: s.get("schema.registry.ssl.ca.location"),
		CertFile: s.get("schema.registry.ssl.certificate.location"), KeyFile: s.get("schema.registry.ssl.key.location"),
	}
	if strings.EqualFold(s.get("schema.registry.ssl.truststore.type"), "PEM") {
		r.CAFile = cmp.Or(r.CAFile, s.get("schema.registry.ssl.truststore.location"))
	}
	if source := s.get("bearer.auth.credentials.source"); source != "" && !strings.EqualFold(source, "STATIC_TOKEN") {
		return r, errors.New("the setting bearer.auth.credentials.source must be STATIC_TOKEN: edge fetches no tokens for the schema registry")
	}
	switch strings.ToUpper(s.get("basic.auth.credentials.source")) {
	case "SASL_INHERIT":
		r.User, r.Password = s.get("sasl.username"), s.get("sasl.password")
	case "URL":
	case "", "USER_INFO":
		if info, found := s.get("basic.auth.user.info"), false; info != "" {
			r.User, r.Password, found = strings.Cut(info, ":")
			if !found {
				return r, errors.New("the setting basic.auth.user.info must be USER:PASSWORD")
			}
		}
	default:
		return r, errors.New("the setting basic.auth.credentials.source must be USER_INFO, URL or SASL_INHERIT")
	}
	return r, nil
}
