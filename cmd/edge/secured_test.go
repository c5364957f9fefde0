package main

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/realkafka"
	"github.com/edge/edge/internal/test/testcert"
)

const (
	kafkaPassword = "pass-w0rd"
	kafkaModules  = "org.apache.kafka.common.security."
)

// securedKafka is Apache Kafka with its authorizer on. The user "edge" has no rights at first.
type securedKafka struct {
	t                   *testing.T
	plain, sasl, mutual string
	ca                  *testcert.Pair
	client              *kgo.Client // a superuser
	admin               *kadm.Client
}

func (k *securedKafka) must(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}

func (k *securedKafka) await(what string, done func() bool) {
	k.t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			k.t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (k *securedKafka) keystore(of *testcert.Pair) string {
	store, err := pkcs12.Modern2023.Encode(of.Key, of.Cert, []*x509.Certificate{k.ca.Cert}, kafkaPassword)
	k.must(err)
	return testcert.File(k.t, store)
}

// keytool makes a store with Java's own tool.
func (k *securedKafka) keytool(pathFlag, args string) string {
	path := filepath.Join(k.t.TempDir(), "store")
	if out, err := exec.Command("keytool", append(strings.Fields(args), "-noprompt", "-J-XX:TieredStopAtLevel=1", pathFlag, path)...).CombinedOutput(); err != nil {
		k.t.Fatalf("keytool %s: %v\n%s", args, err, out)
	}
	return path
}

func startSecuredKafka(t *testing.T) *securedKafka {
	k := &securedKafka{t: t, ca: testcert.Authority(t)}
	secure := "listener.name.secure."
	cluster := realkafka.Start(t, realkafka.Options{
		Listeners: map[string]string{"SECURE": "SASL_SSL", "MUTUAL": "SSL"},
		Settings: []string{
			"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer", "super.users=User:ANONYMOUS",
			"auto.create.topics.enable=false",
			"ssl.keystore.type=PKCS12", "ssl.keystore.location=" + k.keystore(k.ca.Issue("broker")), "ssl.keystore.password=" + kafkaPassword,
			"ssl.truststore.type=PEM", "ssl.truststore.location=" + k.ca.CertFile,
			"listener.name.mutual.ssl.client.auth=required", "ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/",
			secure + "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512,OAUTHBEARER",
			secure + "plain.sasl.jaas.config=" + kafkaModules + `plain.PlainLoginModule required user_edge="` + kafkaPassword + `";`,
			secure + "scram-sha-512.sasl.jaas.config=" + kafkaModules + "scram.ScramLoginModule required;",
			secure + "oauthbearer.sasl.jaas.config=" + kafkaModules + `oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";`,
			secure + "oauthbearer.connections.max.reauth.ms=3600000", // A session ends with its token.
		},
	})
	k.plain, k.sasl, k.mutual = cluster.Brokers()[0], cluster.Addrs("SECURE")[0], cluster.Addrs("MUTUAL")[0]
	var err error
	k.client, err = kgo.NewClient(kgo.SeedBrokers(k.plain), kgo.MetadataMinAge(10*time.Millisecond), kgo.UnknownTopicRetries(-1))
	k.must(err)
	t.Cleanup(k.client.Close)
	k.admin = kadm.NewClient(k.client)
	users, err := k.admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "edge", Mechanism: kadm.ScramSha512, Iterations: 4096, Password: kafkaPassword}})
	k.must(err)
	k.must(users.Error())
	return k
}

// pipeline makes a source topic of two records, and returns a file that
// regroups them, rejects one, and has an output.
func (k *securedKafka) pipeline(name string) string {
	_, err := k.admin.CreateTopic(k.t.Context(), 2, 1, nil, name+"-in")
	k.must(err)
	k.must(k.client.ProduceSync(k.t.Context(), &kgo.Record{Topic: name + "-in", Value: []byte(`{"a":1}`)}, &kgo.Record{Topic: name + "-in", Value: []byte(`{`)}).FirstErr())
	return testcert.File(k.t, fmt.Sprintf("name: %s\ntables:\n  counts:\n    topic: %[1]s-in\n    group_by: a\n    aggregate: {n: count()}\n    to: %[1]s-out\n", name))
}

// printedRights returns the ACLs in the output of `edge check`, each as "RESOURCE NAME OPERATION". A prefix ends in a star.
func (k *securedKafka) printedRights(file string) (rights []string) {
	_, stdout, _ := callEdge(k.t, "check "+file)
	_, section, _ := strings.Cut(stdout, "\nACLs")
	for _, line := range strings.Split(strings.TrimSpace(section), "\n")[1:] {
		words := strings.Fields(strings.NewReplacer(",", "", " (prefixed)", "*").Replace(line))
		for _, operation := range words[2:] {
			rights = append(rights, words[0]+" "+words[1]+" "+operation)
		}
	}
	return rights
}

func (k *securedKafka) grant(rights ...string) {
	count := func() (n int) {
		found, err := k.admin.DescribeACLs(k.t.Context(), kadm.NewACLs().AnyResource().Allow().AllowHosts().Operations().ResourcePatternType(kadm.ACLPatternAny))
		k.must(err)
		return len(found[0].Described)
	}
	want, request := count()+len(rights), kmsg.NewPtrCreateACLsRequest()
	for _, right := range rights {
		words := strings.Fields(right)
		c := kmsg.CreateACLsRequestCreation{Principal: "User:edge", Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral}
		k.must(c.ResourceType.UnmarshalText([]byte(words[0])))
		k.must(c.Operation.UnmarshalText([]byte(words[2])))
		c.ResourceName = strings.TrimSuffix(words[1], "*")
		if c.ResourceName != words[1] {
			c.ResourcePatternType = kmsg.ACLResourcePatternTypePrefixed
		}
		request.Creations = append(request.Creations, c)
	}
	_, err := request.RequestWith(k.t.Context(), k.client)
	k.must(err)
	k.await("the ACLs", func() bool { return count() == want })
}

// run calls `edge run --until-caught-up` with a properties file.
func (k *securedKafka) run(file string, settings ...string) (code int, stderr string) {
	ctx, cancel := context.WithTimeout(k.t.Context(), time.Minute)
	defer cancel()
	var log strings.Builder
	code = execute(ctx, []string{
		"run", file, "--until-caught-up", "--listen", "127.0.0.1:0", "--state-dir", k.t.TempDir(), "--log-level", "debug",
		"--kafka-config", testcert.File(k.t, strings.Join(settings, "\n")),
	}, &terminal{strings.NewReader(""), &log, &log})
	if strings.Contains(log.String(), kafkaPassword) {
		k.t.Errorf("the password is in the output:\n%s", &log)
	}
	return code, log.String()
}

func (k *securedKafka) saslSettings(mechanism, password string) string {
	return fmt.Sprintf("bootstrap.servers=%s\nsecurity.protocol=SASL_SSL\nssl.ca.location=%s\nsasl.mechanisms=%s\nsasl.username=edge\nsasl.password=%s",
		k.sasl, k.ca.CertFile, mechanism, password)
}

func TestSecuredKafka(t *testing.T) {
	k := startSecuredKafka(t)
	t.Setenv("EDGE_BROKERS", "")
	file := k.pipeline("shop")
	k.grant(k.printedRights(file)...)
	good := k.saslSettings("PLAIN", kafkaPassword)
	mutual := "bootstrap.servers=" + k.mutual + "\nsecurity.protocol=SSL\n"
	step := func(name string, f func(t *testing.T, k *securedKafka)) {
		t.Run(name, func(t *testing.T) {
			inner := *k
			inner.t = t
			f(t, &inner)
		})
	}

	step("each way to sign in", func(t *testing.T, k *securedKafka) {
		user := k.ca.Issue("edge")
		trust := "-importcert -file " + k.ca.CertFile + " -storepass " + kafkaPassword + " -storetype "
		jks := k.keytool("-destkeystore", fmt.Sprintf("-importkeystore -srckeystore %s -srcstorepass %s -deststorepass %[2]s -deststoretype JKS", k.keystore(user), kafkaPassword))
		for _, settings := range []string{
			good,
			"bootstrap.servers=SASL_SSL://" + k.sasl + "\nsecurity.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nacks=all\n" +
				"sasl.jaas.config=" + kafkaModules + "scram.ScramLoginModule required \\\n  username=\"edge\" \\\n  password=\"" + kafkaPassword + "\";\n" +
				"ssl.truststore.location=" + k.keytool("-keystore", trust+"PKCS12") + "\nssl.truststore.password=" + kafkaPassword,
			mutual + "ssl.truststore.location=" + k.keytool("-keystore", trust+"JKS") + "\nssl.keystore.location=" + jks + "\nssl.keystore.password=" + kafkaPassword,
			mutual + "ssl.ca.location=" + k.ca.CertFile + "\nssl.certificate.location=" + user.CertFile + "\nssl.key.location=" + user.KeyFile,
		} {
			if code, stderr := k.run(file, settings); code != 0 || strings.Contains(stderr, "AUTHORIZATION") {
				t.Errorf("%s\nexit %d: %s", settings, code, stderr)
			}
		}
	})

	step("each mistake is named", func(t *testing.T, k *securedKafka) {
		stranger := testcert.Authority(t).Issue("edge")
		trusting := "ssl.ca.location=" + k.ca.CertFile
		for _, test := range [][2]string{
			{"bootstrap.servers=" + k.sasl, "expects TLS"},
			{good + "\nbootstrap.servers=" + k.plain, "doesn't speak TLS"},
			{good + "\nssl.ca.location=probe", "give the CA"},
			{good + "\nsecurity.protocol=SSL", "expects SASL: set security.protocol to SASL_SSL, sasl.mechanism to OAUTHBEARER or PLAIN or SCRAM-SHA-512"},
			{good + "\nsecurity.protocol=SASL_PLAINTEXT\nbootstrap.servers=" + k.plain, "has no SASL on this port"},
			{k.saslSettings("PLAIN", kafkaPassword+"2"), "refuses the user or password"},
			{k.saslSettings("SCRAM-SHA-512", kafkaPassword+"2"), "refuses the user or password"},
			{k.saslSettings("SCRAM-SHA-256", kafkaPassword), "doesn't offer SCRAM-SHA-256"},
			{mutual + trusting, "expects a client certificate"},
			{mutual + trusting + "\nssl.certificate.location=" + stranger.CertFile + "\nssl.key.location=" + stranger.KeyFile, "refuses the client certificate"},
		} {
			if code, stderr := k.run(file, test[0]); code != 1 || !strings.Contains(stderr, test[1]) {
				t.Errorf("%s\nexit %d: %s\nwant %s", test[0], code, stderr, test[1])
			}
		}
	})

	step("each missing right is named", func(t *testing.T, k *securedKafka) {
		for i, test := range [][2]string{
			{"Topic %s-in Read", `Read on topic "%s-in"`},
			{"Topic %s-in ", `Describe on topic "%s-in"`},
			{"Topic %s-out Write", `Write on topic "%s-out"`},
			{"Topic %s-changelog Create", `Create on topic "%s-changelog"`},
			{"Topic %s-changelog DescribeConfigs", `DescribeConfigs on topic "%s-changelog"`},
			{"Topic %s-shuffle Delete", `Delete on topic "%s-shuffle"`},
			{"Group %s Read", `READ on the group`},
			{"TransactionalId %s-* Write", `Write on transactional id "%s-`},
		} {
			name := fmt.Sprint("lacking", i)
			lacks, want, file := strings.ReplaceAll(test[0], "%s", name), strings.ReplaceAll(test[1], "%s", name), k.pipeline(name)
			k.grant(slices.DeleteFunc(k.printedRights(file), func(right string) bool { return strings.HasPrefix(right, lacks) })...)
			code, stderr := k.run(file, good)
			if _, last, _ := strings.Cut(stderr, "edge: "); code != 1 || !strings.Contains(last, want) || !strings.Contains(last, "`edge check`") {
				t.Errorf("without %s: exit %d: %s\nwant %s", lacks, code, stderr, want)
			}
		}
	})

	step("Read on an output is optional", func(t *testing.T, k *securedKafka) {
		file := k.pipeline("blind")
		k.grant(slices.DeleteFunc(k.printedRights(file), func(right string) bool { return right == "Topic blind-out Read" })...)
		k.run(file, good) // A first owner has nothing to look for.
		if code, stderr := k.run(file, good); code != 0 || !strings.Contains(stderr, `Read on topic \"blind-out\"`) {
			t.Errorf("exit %d, want 0 and a warning: %s", code, stderr)
		}
	})

	step("an instance outlives its OAuth tokens, and ingests", func(t *testing.T, k *securedKafka) {
		var issued atomic.Int32
		issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if id, secret, _ := r.BasicAuth(); id != "edge" || secret != kafkaPassword {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			issued.Add(1)
			claims := fmt.Appendf(nil, `{"sub":"edge","iat":%d,"exp":%d}`, time.Now().Unix()-1, time.Now().Unix()+7)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":"%s.%s.","expires_in":6}`, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)), base64.RawURLEncoding.EncodeToString(claims))
		}))
		defer issuer.Close()
		pipeline, err := aggregator.Load(file)
		k.must(err)
		running, err := aggregator.Start(t.Context(), pipeline, aggregator.Config{Brokers: []string{k.sasl}, Advertise: "http://localhost", Ingest: true, Kafka: map[string]string{
			"security.protocol": "SASL_SSL", "ssl.ca.location": k.ca.CertFile, "sasl.mechanism": "OAUTHBEARER", "sasl.oauthbearer.token.endpoint.url": issuer.URL,
			"sasl.jaas.config": kafkaModules + `oauthbearer.OAuthBearerLoginModule required clientId="edge" clientSecret="` + kafkaPassword + `";`,
		}})
		k.must(err)
		defer func() { k.must(running.Close(t.Context())) }()
		ask := func(method, path, want string) {
			t.Helper()
			answer := httptest.NewRecorder()
			running.Handler().ServeHTTP(answer, httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(`{"a":1}`)))
			if !strings.Contains(answer.Body.String(), want) {
				t.Errorf("%s %s: %s\nwant %s", method, path, answer.Body, want)
			}
		}
		ask("POST", "/topics/shop-in", "nothing was appended, since this Kafka user needs the right Write on topic")
		k.grant("Topic shop-in Write")
		k.await("the first token's end", func() bool {
			ask("GET", "/stores/counts/key/1?fresh=true", `"n":1`)
			return issued.Load() >= 4 || t.Failed()
		})
		ask("POST", "/topics/shop-in", `"accepted":1`)
		ask("GET", "/stores/counts/key/1?fresh=true", `"n":2`)
		ask("GET", "/rejected", `"malformed"`)
		k.await("the shuffle to be trimmed", func() (trimmed bool) {
			starts, err := k.admin.ListStartOffsets(t.Context(), "shop-shuffle")
			k.must(err)
			starts.Each(func(o kadm.ListedOffset) { trimmed = trimmed || o.Offset > 0 })
			return trimmed
		})
	})
}
