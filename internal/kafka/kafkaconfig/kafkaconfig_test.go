package kafkaconfig

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/youmark/pkcs8"
	"golang.org/x/oauth2/clientcredentials"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/edge/edge/internal/test/testcert"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

const (
	saslSSL = "security.protocol=SASL_SSL\n"
	jaas    = "sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required "
)

func TestConfluentCloudsFile(t *testing.T) {
	var log strings.Builder
	c := must(Load(Source{File: testcert.File(t, "\uFEFF"+strings.ReplaceAll(`# Kafka
bootstrap.servers=one:9092, SASL_SSL://two:9092
security.protocol=SASL_SSL
`+jaas+`username='KEY' password='hunter2';
sasl.mechanism=PLAIN
client.dns.lookup=use_all_dns_ips
session.timeout.ms=45000
acks=all
producer.sasl.mechanism=PLAIN
Hunter2+/Line

schema.registry.url=https://registry
basic.auth.credentials.source=USER_INFO
basic.auth.user.info=SRKEY:hunter2:x
`, "\n", "\r\n"))}, slog.New(slog.NewTextHandler(&log, nil))))
	if !slices.Equal(c.Brokers, []string{"one:9092", "two:9092"}) || c.mechanism != "PLAIN" || c.dial == nil ||
		c.Registry != (Registry{URL: "https://registry", User: "SRKEY", Password: "hunter2:x"}) {
		t.Errorf("%+v", c)
	}
	if want := `settings="(unreadable) acks client.dns.lookup producer.sasl.mechanism session.timeout.ms"` + "\n"; strings.Count(log.String(), "\n") != 1 || !strings.HasSuffix(log.String(), want) {
		t.Errorf("the log: %s", &log)
	}
}

func TestEachSpellingOfAPassword(t *testing.T) {
	const password = `a\b"c=d;#${e}`
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(),
		kfake.Superuser("PLAIN", "me", password), kfake.Superuser("SCRAM-SHA-256", "me", password)))
	defer broker.Close()
	for _, source := range []struct {
		file  string
		flags map[string]string
	}{
		{file: "sasl.mechanisms=scram-sha-256\nsasl.username=me\nsasl.password=" + password + " "},
		{file: "sasl.mechanism : PLAIN\n" + jaas + "\\\n  username = me \\\n  password=" + `"a\\\\b\\"c=d;#${e}";`},
		{"sasl.mechanism=GSSAPI\n" + jaas + "username=me password=old;", map[string]string{"sasl.mechanisms": "PLAIN", "sasl.password": password}},
	} {
		c, err := Load(Source{broker.ListenAddrs(), source.flags, testcert.File(t, "bootstrap.servers=unused\nsecurity.protocol=sasl_plaintext\n"+source.file)}, nil)
		if err == nil {
			err = c.Check(t.Context())
		}
		if err != nil {
			t.Errorf("%s: %v", source.file, err)
		}
	}
}

func TestJavasFileInEitherEncoding(t *testing.T) {
	for _, spelled := range []string{"é", "\xe9", `\u00e9`} {
		if got := must(parseFile([]byte("ssl.keystore.password=caf" + spelled)))["ssl.keystore.password"]; got != "café" {
			t.Errorf("%q is read as %q", spelled, got)
		}
	}
}

func TestOverriddenBrokersAreNotCalledUseless(t *testing.T) {
	var log strings.Builder
	c := must(Load(Source{Brokers: []string{"one"}, Properties: map[string]string{"bootstrap.servers": "two"}}, slog.New(slog.NewTextHandler(&log, nil))))
	if !slices.Equal(c.Brokers, []string{"one"}) || log.Len() > 0 {
		t.Errorf("the brokers are %q, and the log says: %s", c.Brokers, &log)
	}
}

var mistakes = map[string]string{
	"secuirty.protocol=SSL":                       "did you mean security.protocol?",
	"ssl.ca.locaton=x":                            "did you mean ssl.ca.location?",
	"SASL_PASSWORD=hunter2":                       "did you mean sasl.password?",
	"consumer.security.protocol=SSL":              "did you mean security.protocol?",
	"ssl.engine.factory.class=x":                  "ssl.engine.factory.class",
	"sasl.kerberos.keytab=x":                      "no Kerberos",
	"sasl.password=hunter2":                       "no effect without security.protocol",
	"security.protocol=hunter2":                   "must be PLAINTEXT",
	"sasl.password=x\nhunter2":                    "line 2 is not NAME=VALUE",
	`a=\uhunter2`:                                 "no Java properties file",
	"sasl.mechanism=PLAIN\nsasl.mechanisms=OTHER": "other name",
	saslSSL:                                "sasl.mechanism must be",
	saslSSL + "sasl.mechanism=PLAIN":       "needs sasl.username and sasl.password",
	saslSSL + "sasl.mechanism=OAUTHBEARER": "token.endpoint.url",
	saslSSL + "ssl.ca.location=absent.pem": "absent.pem",
	saslSSL + "ssl.key.pem=hunter2":        "no whole PEM block",
	saslSSL + "sasl.mechanism=PLAIN\n" + jaas + "\nusername=me\npassword=hunter2;":                   "needs sasl.username",
	saslSSL + "sasl.mechanism=PLAIN\n" + jaas + "username='{{ CLUSTER_API_KEY }}' password=hunter2;": "placeholder",
	jaas + `password="hunter2`:                            "must be like",
	jaas + `password="a"hunter2="b";`:                     "an option that edge doesn't know",
	jaas + "password=hunter2;\nsasl.password=x":           "disagree",
	"sasl.jaas.config=com.example.Custom required;":       "login module",
	"schema.registry.url=x\nbasic.auth.user.info=hunter2": "USER:PASSWORD",
}

func TestMistakesAreNamedAndNotQuoted(t *testing.T) {
	for file, want := range mistakes {
		if _, err := Load(Source{Brokers: []string{"kafka"}, File: testcert.File(t, file)}, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v\nwant %s", file, err, want)
		}
	}
}

func FuzzSettings(f *testing.F) {
	for file := range mistakes {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if values, err := parseFile([]byte(text)); err == nil {
			_ = (&settings{values: map[string]string{}}).add(values) // It may refuse, but not panic.
		}
		_ = new(store).addPEM([]byte(text), passwords{})
		values := map[string]string{"sasl.jaas.config": `PlainLoginModule required password="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `";`}
		if err := expandJAAS(values); err != nil || values["sasl.password"] != text {
			t.Errorf("the password %q is read as %q, %v", text, values["sasl.password"], err)
		}
	})
}

func TestEachFormOfCertificate(t *testing.T) {
	ca := testcert.Authority(t)
	user := ca.Issue("user")
	broker := must(kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(&tls.Config{
		Certificates: ca.Issue("broker").TLS(), ClientCAs: ca.Pool(), ClientAuth: tls.RequireAndVerifyClientCert,
	})))
	defer broker.Close()
	byAddress := broker.ListenAddrs()[0]
	byName := strings.Replace(byAddress, "127.0.0.1", "localhost", 1)

	keyDER := must(x509.MarshalPKCS8PrivateKey(user.Key))
	jks, jksBytes := keystore.New(), &bytes.Buffer{}
	must(0, jks.SetTrustedCertificateEntry("a", keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X509", Content: ca.Cert.Raw}}))
	must(0, jks.SetPrivateKeyEntry("b", keystore.PrivateKeyEntry{PrivateKey: keyDER, CertificateChain: []keystore.Certificate{{Type: "X509", Content: user.Cert.Raw}}}, []byte("hunter2key")))
	must(0, jks.Store(jksBytes, []byte("hunter2")))
	jksFile := testcert.File(t, jksBytes.Bytes())
	// The CA comes first, as it does once keytool has imported it.
	p12File := testcert.File(t, must(pkcs12.Modern2023.Encode(user.Key, ca.Cert, []*x509.Certificate{user.Cert}, "hunter2")))
	modern := testcert.File(t, pem.EncodeToMemory(&pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: must(pkcs8.MarshalPrivateKey(user.Key, []byte("hunter2"), nil))}))
	legacy := testcert.File(t, pem.EncodeToMemory(must(x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", must(x509.MarshalECPrivateKey(user.Key)), []byte("hunter2"), x509.PEMCipherAES128)))) //nolint:staticcheck // Users have such keys.
	directory := t.TempDir()
	must(0, os.Link(ca.CertFile, filepath.Join(directory, "ca.pem")))
	inline := func(path string) string {
		return strings.ReplaceAll(string(must(os.ReadFile(path))), "\n", "\\\n ") + "\n"
	}

	trust, certificate := "ssl.ca.location="+ca.CertFile+"\n", "ssl.certificate.location="+user.CertFile+"\n"
	identity, stranger := certificate+"ssl.key.location="+user.KeyFile+"\n", "ssl.ca.location="+testcert.Authority(t).CertFile+"\n"
	for _, test := range [][3]string{
		{byAddress, identity + "ssl.ca.location=" + directory},
		{byAddress, trust + certificate + "ssl.key.password=hunter2\nssl.key.location=" + modern},
		{byAddress, trust + certificate + "ssl.key.password=hunter2\nssl.key.location=" + legacy},
		{byAddress, "ssl.truststore.certificates=" + inline(ca.CertFile) + "ssl.keystore.key=" + inline(user.KeyFile) + "ssl.keystore.certificate.chain=" + inline(user.CertFile)},
		{byAddress, "ssl.truststore.location=" + jksFile + "\nssl.keystore.location=" + jksFile + "\nssl.keystore.password=hunter2\nssl.key.password=hunter2key"},
		{byAddress, trust + "ssl.keystore.password=hunter2\nssl.keystore.location=" + p12File},
		{byName, trust + identity + "ssl.endpoint.identification.algorithm="},
		{byName, identity + "enable.ssl.certificate.verification=false"},

		{byName, trust + identity, "connect by a name that it holds"},
		{byName, stranger + identity + "ssl.endpoint.identification.algorithm=none", "give the CA"},
		{byAddress, trust, "expects a client certificate"},
		{byAddress, trust + identity + "security.protocol=PLAINTEXT", "expects TLS"},
		{byAddress, certificate, "needs a private key"},
		{byAddress, certificate + "ssl.key.location=" + ca.KeyFile, "that goes with it"},
		{byAddress, certificate + "ssl.key.location=" + modern, "ssl.key.password"},
		{byAddress, certificate + "ssl.key.location=" + legacy, "ssl.key.password"},
		{byAddress, "ssl.keystore.location=" + p12File, "ssl.keystore.password"},
		{byAddress, "ssl.keystore.location=" + jksFile, "ssl.keystore.password"},
		{byAddress, "ssl.keystore.password=hunter2\nssl.keystore.location=" + jksFile, "ssl.key.password"},
		{byAddress, "ssl.truststore.password=hunter2x\nssl.truststore.location=" + jksFile, "ssl.truststore.password"},
		{byAddress, "ssl.ca.location=" + user.KeyFile, "holds no certificate"},
	} {
		c, err := Load(Source{Brokers: test[:1], File: testcert.File(t, "security.protocol=SSL\n"+test[1])}, nil)
		if err == nil {
			err = c.Check(t.Context())
		}
		if (err == nil) != (test[2] == "") || err != nil && (!strings.Contains(err.Error(), test[2]) || strings.Contains(err.Error(), "hunter2")) {
			t.Errorf("%s\ngot %v\nwant %s", test[1], err, test[2])
		}
	}
}

func TestTokensAreRenewedEarlyAndKeptThroughAnOutage(t *testing.T) {
	issued, down := 0, false
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if down {
			http.Error(w, "who is hunter2?", http.StatusUnauthorized)
			return
		}
		issued++
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token%d","expires_in":3600}`, issued)
	}))
	defer issuer.Close()
	now := time.Now()
	source := &tokens{config: clientcredentials.Config{TokenURL: issuer.URL, ClientID: "me", ClientSecret: "hunter2"}, client: issuer.Client(), now: func() time.Time { return now }}
	for _, step := range []struct {
		minutes int
		down    bool
		want    string
	}{
		{0, false, "token1"}, {20, false, "token1"}, {20, false, "token2"}, {40, true, "token2"},
		{30, true, "it answers 401 Unauthorized; check the client's id, secret and scope"}, {1, false, "token3"},
	} {
		now, down = now.Add(time.Duration(step.minutes)*time.Minute), step.down
		got, err := source.get(t.Context())
		if err != nil {
			got = err.Error()
		}
		if got != step.want {
			t.Errorf("%+v: got %s", step, got)
		}
	}
}
