package registry

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/edge/edge/internal/test/testcert"
)

var long = sr.Schema{Schema: `"long"`}

func serve(t *testing.T, options ...srfake.Option) *srfake.Registry {
	server := srfake.New(options...)
	t.Cleanup(server.Close)
	server.SeedSchema("a", 1, 1, long)
	return server
}

// connect returns a client whose clock moves only by pass.
func connect(t *testing.T, cfg Config) (c *Client, pass func(time.Duration)) {
	t.Helper()
	c, err := New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	var passed atomic.Int64
	c.now = func() time.Time { return time.Unix(1e9, passed.Load()) }
	return c, func(d time.Duration) { passed.Add(int64(d)) }
}

// outcome asks until the server has answered, however slow the machine.
func outcome(c *Client, id int32) string {
	for {
		_, err := c.ByID(id, "a")
		switch {
		case err == nil:
			return "found"
		case !errors.Is(err, ErrUnavailable):
			return "reject: " + err.Error()
		case !strings.Contains(err.Error(), "no answer yet"):
			return "wait: " + err.Error()
		}
	}
}

func expect(t *testing.T, c *Client, id int32, verdict, part string) {
	t.Helper()
	if got := outcome(c, id); !strings.HasPrefix(got, verdict) || !strings.Contains(got, part) || strings.Contains(got, "s3cret") {
		t.Errorf("schema %d: got %q, want %s with %q", id, got, verdict, part)
	}
}

func TestFailuresWaitHoweverLongTheyLast(t *testing.T) {
	for _, f := range []struct {
		status     int
		body, want string
	}{
		{500, `{"error_code":50001,"message":"store error"}`, "store error"},
		{503, ``, "HTTP 503"},
		{429, `slow down`, "HTTP 429"},
		{401, `{"error_code":401,"message":"bad password s3cret"}`, "check the credentials"},
		{403, `{"error_code":40301,"message":"denied"}`, "check the credentials"},
		{404, `<html>not found</html>`, "check the URL"},
		{404, `{"error_code":404,"message":"HTTP 404 Not Found"}`, "check the URL"},
		{200, `<html>log in</html>`, "invalid character"},
		{200, `{}`, "holds no schema"},
	} {
		server := serve(t)
		server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			w.WriteHeader(f.status)
			fmt.Fprint(w, f.body)
			return true
		})
		c, pass := connect(t, Config{URL: strings.Replace(server.URL(), "//", "//me:s3cret@", 1)})
		for range 3 {
			expect(t, c, 1, "wait", f.want)
			pass(time.Hour)
		}
		server.ClearInterceptors()
		expect(t, c, 1, "found", "")
	}
}

func TestUnknownIDs(t *testing.T) {
	server := serve(t)
	c, pass := connect(t, Config{URL: server.URL()})
	expect(t, c, 2, "wait", "lags")
	expect(t, c, 3, "wait", "lags")
	expect(t, c, 1e8, "wait", "lags")
	server.SeedSchema("b", 1, 2, sr.Schema{Schema: `"int"`})
	pass(replicaLag)
	expect(t, c, 2, "found", "")
	expect(t, c, 3, "reject", "schema 3")

	// Garbage costs one wait in all, and doesn't cut short that of a likely id.
	expect(t, c, 1e8, "reject", "")
	expect(t, c, 2e8, "reject", "")
	expect(t, c, 4, "wait", "lags")

	server.SeedSchema("c", 1, 3, sr.Schema{Schema: `"string"`})
	pass(replicaLag)
	expect(t, c, 3, "found", "")
}

func TestSeveralServers(t *testing.T) {
	behind, ahead := serve(t), serve(t)
	ahead.SeedSchema("b", 1, 2, sr.Schema{Schema: `"int"`})
	c, pass := connect(t, Config{URL: behind.URL() + ", " + ahead.URL()})
	expect(t, c, 2, "found", "")
	ahead.Intercept(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) })
	expect(t, c, 1, "found", "")
	for range 3 {
		expect(t, c, 3, "wait", ahead.URL())
		pass(time.Hour)
	}
}

func TestOneRequestServesAllAndNoneWaitsLong(t *testing.T) {
	server, release := serve(t), make(chan struct{})
	var requests atomic.Int32
	server.Intercept(func(http.ResponseWriter, *http.Request) bool {
		requests.Add(1)
		<-release
		return false
	})
	c, _ := connect(t, Config{URL: server.URL()})
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := c.ByID(1, "a"); !errors.Is(err, ErrUnavailable) {
				t.Errorf("got %v", err)
			}
		})
	}
	callers.Wait()
	close(release)
	expect(t, c, 1, "found", "")
	if requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestCredentials(t *testing.T) {
	basic := serve(t, srfake.WithAuth("Basic "+base64.StdEncoding.EncodeToString([]byte("me:s3cret/+"))))
	bearer := serve(t, srfake.WithAuth("Bearer s3cret"))
	private := httptest.NewUnstartedServer(serve(t).Handler())
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for cfg, want := range map[Config][2]string{
		{URL: strings.Replace(basic.URL(), "//", "//me:s3cret%2F+@", 1)}: {"found"},
		{URL: basic.URL(), User: "me", Password: "s3cret/+"}:             {"found"},
		{URL: basic.URL(), User: "me", Password: "s3cret"}:               {"wait", "credentials"},
		{URL: bearer.URL(), Token: "s3cret\n"}:                           {"found"},
		{URL: private.URL, CAFile: ca}:                                   {"found"},
		{URL: private.URL}:                                               {"wait", "--schema-registry-ca"},
	} {
		c, _ := connect(t, cfg)
		expect(t, c, 1, want[0], want[1])
	}
}

func TestClientCertificate(t *testing.T) {
	ca := testcert.Authority(t)
	server := httptest.NewUnstartedServer(serve(t).Handler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: ca.Issue("registry").TLS(), ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: ca.Pool()}
	server.StartTLS()
	defer server.Close()
	ours, foreign := ca.Issue("edge"), testcert.Authority(t).Issue("edge")
	both := testcert.File(t, append(contentOf(t, ours.CertFile), contentOf(t, ours.KeyFile)...))
	for files, want := range map[[2]string][2]string{
		{ours.CertFile, ours.KeyFile}:       {"found"},
		{both}:                              {"found"},
		{}:                                  {"wait", "--schema-registry-cert"},
		{foreign.CertFile, foreign.KeyFile}: {"wait", "--schema-registry-cert"},
	} {
		c, _ := connect(t, Config{URL: server.URL, CAFile: ca.CertFile, CertFile: files[0], KeyFile: files[1]})
		expect(t, c, 1, want[0], want[1])
	}
	if _, err := New(Config{URL: server.URL, CertFile: ours.CertFile, KeyFile: foreign.KeyFile}); err == nil {
		t.Error("the key of another certificate is accepted")
	}
}

func contentOf(t *testing.T, path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestBadConfig(t *testing.T) {
	const url = "https://127.0.0.1:1"
	for cfg, want := range map[Config]string{
		{URL: "me:s3cret@127.0.0.1:1"}:            "must be like",
		{URL: "https://me:s3cret/x@127.0.0.1"}:    "percent-encode",
		{URL: "https://me:12/s3cret@127.0.0.1"}:   "percent-encode",
		{URL: "https://me:s3cret,x@127.0.0.1"}:    "percent-encode",
		{URL: "https://a:b@127.0.0.1", User: "c"}: "give them once",
		{URL: url, User: "me", Token: "s3cret"}:   "give one",
		{URL: url, CAFile: "registry.go"}:         "no PEM",
		{URL: url, CertFile: "registry.go"}:       "client certificate",
		{Token: "s3cret"}:                         "no URL",
	} {
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v: got %v, want %q", cfg, err, want)
		}
	}
}

func TestRegister(t *testing.T) {
	server := serve(t)
	var status atomic.Int32
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasSuffix(r.URL.Path, "/versions") {
			return false
		}
		w.WriteHeader(int(status.Load()))
		fmt.Fprintf(w, `{"error_code":%d,"message":"no"}`, status.Load())
		return true
	})
	c, err := NewOneShot(Config{URL: server.URL()})
	if err != nil {
		t.Fatal(err)
	}
	register := func(text string) (int32, error) {
		return c.Register("a", &Schema{Text: text}, func(string) []string { return nil })
	}
	for code, waits := range map[int32]bool{http.StatusForbidden: true, http.StatusConflict: false, http.StatusUnprocessableEntity: false} {
		status.Store(code)
		if id, err := register(long.Schema); id != 1 || err != nil {
			t.Errorf("a schema that is there: got %d, %v", id, err)
		}
		if _, err := register(`"int"`); err == nil || errors.Is(err, ErrUnavailable) != waits {
			t.Errorf("HTTP %d: got %v", code, err)
		}
	}
}
