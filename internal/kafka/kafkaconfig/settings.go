package kafkaconfig

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/edge/edge/internal/lang/suggest"
)

// aliases gives the one name under which a setting with several is kept.
var aliases = map[string]string{
	"metadata.broker.list": "bootstrap.servers",
	"sasl.mechanisms":      "sasl.mechanism",

	"ssl.ca.location":             "ssl.truststore.location",
	"ssl.truststore.certificates": "ssl.ca.pem",

	"ssl.keystore.certificate.chain": "ssl.certificate.pem",
	"ssl.keystore.key":               "ssl.key.pem",

	"sasl.oauthbearer.client.credentials.client.id":     "sasl.oauthbearer.client.id",
	"sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",

	"schema.registry.basic.auth.user.info":          "basic.auth.user.info",
	"schema.registry.basic.auth.credentials.source": "basic.auth.credentials.source",
}

// needProtocol are the settings that show that their author wants TLS or SASL.
var needProtocol = strings.Fields(`
	ssl.truststore.location ssl.ca.pem ssl.keystore.location ssl.certificate.location ssl.certificate.pem
	ssl.key.location ssl.key.pem sasl.mechanism sasl.username sasl.password sasl.oauthbearer.token.endpoint.url`)

// known are the names that have to do with security or with where to connect.
var known = slices.Concat(needProtocol, slices.Sorted(maps.Keys(aliases)), strings.Fields(`
	bootstrap.servers security.protocol schema.registry.url basic.auth.user.info basic.auth.credentials.source
	bearer.auth.token bearer.auth.credentials.source
	ssl.truststore.password ssl.keystore.password ssl.key.password ssl.enabled.protocols
	ssl.endpoint.identification.algorithm enable.ssl.certificate.verification https.ca.location
	sasl.jaas.config sasl.login.callback.handler.class sasl.oauthbearer.method sasl.oauthbearer.client.id
	sasl.oauthbearer.client.secret sasl.oauthbearer.scope sasl.oauthbearer.extensions
	sasl.client.callback.handler.class sasl.aws.profile sasl.aws.sts.region sasl.aws.instance.credentials
	sasl.aws.role.arn sasl.aws.role.session.name sasl.aws.role.external.id`),
	// These are accepted and ignored. A store's type shows in its content, and
	// Go chooses among sound ciphers.
	strings.Fields(`
	ssl.truststore.type ssl.keystore.type ssl.protocol ssl.provider ssl.providers ssl.cipher.suites ssl.curves.list
	ssl.sigalgs.list ssl.keymanager.algorithm ssl.trustmanager.algorithm ssl.secure.random.implementation ssl.client.auth
	sasl.kerberos.service.name sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.retry.backoff.ms
	sasl.login.retry.backoff.max.ms sasl.login.refresh.buffer.seconds sasl.login.refresh.min.period.seconds
	sasl.login.refresh.window.factor sasl.login.refresh.window.jitter sasl.oauthbearer.scope.claim.name
	sasl.oauthbearer.sub.claim.name sasl.oauthbearer.header.urlencode`))

var (
	// securityName captures what a name is without a prefix such as "consumer.".
	securityName = regexp.MustCompile(`(?i)(?:^|\.)((?:enable\.)?(?:ssl|tls|sasl|security|https|basic\.auth|bearer\.auth)[._-].*)`)
	// A name of any other form may be part of a secret that slipped onto a line of its own.
	plainName = regexp.MustCompile(`^(?:[a-zA-Z]{1,20}(?:[._-][a-zA-Z0-9]{1,20})+|acks|retries|debug|partitioner)$`)
	// These are the blanks of Confluent's templates, and the references of Java's config providers.
	blank = regexp.MustCompile(`\{\{ ?[A-Z_]+ ?\}\}|^\$\{\w+:.*\}$`)
)

func isBlank(value string) bool { return blank.MatchString(value) }

// settings remember which of them were asked for.
type settings struct {
	values map[string]string
	used   map[string]bool
	err    error // the first that get found
}

// add lays more over the settings so far.
func (s *settings) add(more map[string]string) error {
	layer := map[string]string{}
	for _, given := range slices.Sorted(maps.Keys(more)) {
		name, value := cmp.Or(aliases[given], given), strings.TrimSpace(more[given])
		if err := checkName(given, more); err != nil {
			return err
		}
		if earlier, twice := layer[name]; twice && earlier != value {
			return fmt.Errorf("the Kafka setting %s is also given under its other name, with another value: keep one", given)
		}
		layer[name] = value
	}
	if err := expandJAAS(layer); err != nil {
		return err
	}
	maps.Copy(s.values, layer)
	return nil
}

// checkName refuses a name that seems meant to secure the connection and would not.
func checkName(name string, all map[string]string) error {
	if slices.Contains(known, name) || strings.HasPrefix(name, "schema.registry.ssl.") {
		return nil
	}
	shown := name
	if !plainName.MatchString(name) {
		shown = "a name that can't be shown"
	}
	found := securityName.FindStringSubmatch(name)
	if found == nil {
		for _, right := range known {
			if len(name) < 2*len(right) && levenshtein.ComputeDistance(strings.ToLower(name), right) <= 2 {
				return fmt.Errorf("there is no Kafka setting %s: did you mean %s?", shown, right)
			}
		}
		return nil
	}
	bare := found[1]
	if _, repeated := all[bare]; repeated && bare != name {
		return nil // as in a Connect worker's file, which has each for producers and consumers too
	}
	switch nearest, ok := suggest.Nearest(bare, known); {
	case strings.Contains(bare, "kerberos"):
		return errKerberos
	case ok:
		return fmt.Errorf("edge doesn't know the Kafka security setting %s: did you mean %s?", shown, nearest)
	}
	return fmt.Errorf("edge doesn't know the Kafka security setting %s, and won't connect as if it weren't there: remove it if it isn't needed", shown)
}

func (s *settings) get(name string) string {
	value, _ := s.lookup(name)
	return value
}

func (s *settings) lookup(name string) (value string, given bool) {
	value, given = s.values[name]
	s.used[name] = true
	if s.err == nil && isBlank(value) {
		s.err = fmt.Errorf("the Kafka setting %s holds a placeholder, which edge doesn't fill in: write its value there, or give it with -X", name)
	}
	return value, given
}

func (s *settings) unused() (names []string) {
	for name := range s.values {
		switch {
		case s.used[name]:
		case plainName.MatchString(name):
			names = append(names, name)
		default:
			names = append(names, "(unreadable)")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
