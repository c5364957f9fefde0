package access

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edge/edge/internal/test/testcert"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func request(host string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, "http://"+host+"/", nil)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	return r
}

func TestNamesOfAnOpenInstance(t *testing.T) {
	g, err := New(Config{Hosts: []string{"lb.example.com", "*.corp.example"}}, nil)
	check(t, err)
	for want, hosts := range map[bool]string{
		true:  "localhost:8080 127.0.0.1:1 [::1]:8080 10.0.0.5 edge edge.ns.svc edge.ns.svc.cluster.local a.localhost Node1.Example.com.:80 lb.example.com a.b.corp.example",
		false: "example.com localhost.example.com 127.0.0.1.example.com node1.example.com.example.org xlb.example.com mycorp.example a.notinternal",
	} {
		for host := range strings.FieldsSeq(hosts) {
			if _, err := g.User(request(host), "node1.example.com"); (err == nil) != want {
				t.Errorf("%s: %v", host, err)
			}
		}
	}
	g, err = New(Config{Token: "secret\n"}, nil)
	check(t, err)
	_, err = g.User(request("any.example.com", "Authorization", "bearer secret"), "")
	check(t, err)
}

func TestOrigins(t *testing.T) {
	for headers, want := range map[string]bool{
		"":                           true,
		"Sec-Fetch-Site none":        true,
		"Sec-Fetch-Site same-origin": true,
		"Origin http://edge:8080":    true,
		"Sec-Fetch-Site cross-site Sec-Fetch-Mode navigate Sec-Fetch-Dest document": true,
		"Sec-Fetch-Site cross-site Sec-Fetch-Mode navigate Sec-Fetch-Dest iframe":   false,
		"Sec-Fetch-Site cross-site Sec-Fetch-Mode no-cors":                          false,
		"Sec-Fetch-Site same-site":                                                  false,
		"Origin http://edge:3000":                                                   false,
		"Origin null":                                                               false,
	} {
		if _, err := new(Guard).User(request("edge:8080", strings.Fields(headers)...), ""); (err == nil) != want {
			t.Errorf("%s: %v", headers, err)
		}
	}
}

var brokenFiles = map[string]string{
	"":                                                 ":1: expected `tokens:`",
	"hunter2":                                          ":1: expected `tokens:`",
	"tokens:\n- hunter2":                               ":2: expected `tokens:`",
	"tokens:\n- token: *hunter2":                       "not YAML",
	"tokens:\n- token: \"hunter2\n  x: y":              "not YAML",
	"tokens:\n- hunter2: admin":                        ":2: an entry takes only",
	"tokens:\n- token: hunter2":                        "no rights",
	"tokens:\n- {token: a, admin: hunter2}":            "true or false",
	"tokens:\n- {token: [hunter2], admin: true}":       "one text",
	"tokens:\n- {token: hunter2 x, admin: true}":       "without spaces",
	"tokens:\n- {admin: true}":                         "printable",
	"tokens:\n- {token: hunter2, read: 'a, b'}":        "list of names",
	"tokens:\n- {token: hunter2, read: ['*a']}":        "list of names",
	"tokens:\n- {token: hunter2, read: a}":             "`admin: true`",
	"tokens:\n- token: hunter2\n  read: a\n  token: b": ":4: a setting is given twice",
	"tokens:\n- {token: hunter2, admin: true}\n- {token: hunter2, read: a}": ":3: the same token",
}

func TestBrokenTokensFilesAreRefusedAndNotQuoted(t *testing.T) {
	for file, want := range brokenFiles {
		if _, err := newKeyring(Config{Token: "", TokensFile: "f"}, []byte(file)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v, want %s", file, err, want)
		}
	}
}

func FuzzTokensFile(f *testing.F) {
	for file := range brokenFiles {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		k, err := newKeyring(Config{Token: "", TokensFile: "f"}, []byte(file))
		if err != nil && strings.Contains(err.Error(), "hunter2") || err == nil && (find(k.users, "") != nil || find(k.peers, "") != nil) {
			t.Errorf("%q: %v", file, err)
		}
	})
}

func TestTokensFollowTheirFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		path := testcert.File(t, "\uFEFFtokens:\r\n- {token: 007, admin: true}\r\n")
		g, err := New(Config{TokensFile: path}, slog.New(slog.NewTextHandler(&log, nil)))
		check(t, err)
		oldPeer := g.keys.Get().peerSecret
		after := func(file, want string) {
			t.Helper()
			check(t, os.WriteFile(path, []byte(file), 0o600))
			time.Sleep(time.Second)
			var got []string
			for _, token := range []string{"007", "hunter2"} {
				if _, err := g.User(request("edge", "X-Api-Key", token), ""); err == nil {
					got = append(got, token)
				}
			}
			if _, err := g.Peer(request("edge", peerHeader, oldPeer), ""); err == nil {
				got = append(got, "peer")
			}
			if strings.Join(got, " ") != want {
				t.Errorf("after %q it accepts %q, want %s", file, got, want)
			}
		}
		after("tokens: [hunter2", "007 peer")
		after("tokens: [hunter2", "007 peer")
		after("tokens: [{token: hunter2, admin: true}, {token: 007, admin: true}]", "007 hunter2 peer")
		after("tokens: [{token: hunter2, admin: true}]", "hunter2")
		if strings.Count(log.String(), "WARN") != 1 || strings.Contains(log.String(), "hunter2") {
			t.Errorf("the log: %s", &log)
		}
	})
}

func TestUnusableTLSSettings(t *testing.T) {
	ca := testcert.Authority(t)
	own := ca.Issue("edge", x509.ExtKeyUsageServerAuth)
	for want, c := range map[string]Config{
		"--tls-key":          {CertFile: own.CertFile},
		"--tls-ca":           {CertFile: own.CertFile, KeyFile: own.KeyFile, ClientCertificates: true},
		"does not match":     {CertFile: own.CertFile, KeyFile: ca.KeyFile},
		"no PEM certificate": {CAFile: ca.KeyFile},
		"clientAuth":         {CertFile: own.CertFile, KeyFile: own.KeyFile, CAFile: ca.CertFile, ClientCertificates: true},
		"no scheme or port":  {Hosts: []string{"https://edge.example.com"}},
	} {
		if _, err := New(c, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}

func TestCredentialsGoOnlyToInstancesThatTheAuthorityVouchesFor(t *testing.T) {
	ca := testcert.Authority(t)
	own := ca.Issue("edge")
	secured := Config{Token: "t", CertFile: own.CertFile, KeyFile: own.KeyFile, CAFile: ca.CertFile}
	for name, c := range map[string]struct {
		config Config
		peer   *testcert.Pair // nil for plain HTTP
		want   string         // of the error
	}{
		"the same authority":      {secured, ca.Issue("peer"), ""},
		"another authority":       {secured, testcert.Authority(t).Issue("peer"), "signed by --tls-ca"},
		"no certificate":          {secured, nil, "no token over plain HTTP"},
		"no authority is named":   {Config{Token: "t", CertFile: own.CertFile, KeyFile: own.KeyFile}, nil, ""},
		"not yet on HTTPS itself": {Config{Token: "t", CAFile: ca.CertFile}, nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			var told atomic.Bool
			peer := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { told.Store(r.Header.Get(peerHeader) != "") }))
			peer.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelWarn)
			if c.peer == nil {
				peer.Start()
			} else {
				peer.TLS = &tls.Config{Certificates: c.peer.TLS()}
				peer.StartTLS()
			}
			defer peer.Close()
			g, err := New(c.config, nil)
			check(t, err)
			response, err := g.Client(&http.Transport{DialContext: new(net.Dialer).DialContext, DisableKeepAlives: true}, "/peer").Get(peer.URL + "/peer")
			if err == nil {
				response.Body.Close()
			}
			if told.Load() != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("the credential arrived: %t; the error: %v", told.Load(), err)
			}
		})
	}
}

func TestCertificatesFollowTheirFiles(t *testing.T) {
	oldCA, newCA := testcert.Authority(t), testcert.Authority(t)
	own, renewed := oldCA.Issue("old"), newCA.Issue("new")
	g, err := New(Config{CertFile: own.CertFile, KeyFile: own.KeyFile, CAFile: oldCA.CertFile, ClientCertificates: true}, nil)
	check(t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := g.Peer(r, ""); err == nil {
			_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].Subject.CommonName)
		}
	}))
	server.TLS = g.ServerTLS()
	server.StartTLS()
	defer server.Close()
	client := g.Client(&http.Transport{DialContext: new(net.Dialer).DialContext, DisableKeepAlives: true}, "/")
	names := func() string {
		response, err := client.Get(server.URL)
		if err != nil {
			return err.Error() // The two ends of one handshake may fall on either side of the change.
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return response.TLS.PeerCertificates[0].Subject.CommonName + " " + string(body)
	}
	if got := names(); got != "old old" {
		t.Fatal(got)
	}
	for from, to := range map[string]string{renewed.CertFile: own.CertFile, renewed.KeyFile: own.KeyFile, newCA.CertFile: oldCA.CertFile} {
		check(t, os.Rename(from, to))
	}
	for deadline := time.Now().Add(time.Minute); names() != "new new"; time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal(names())
		}
	}
}
