package snapshot

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/cli/embedded"
	"github.com/edge/edge/testenv"
)

const secret = "hush-hush"

type fault func(w http.ResponseWriter, r *http.Request, s3 http.Handler)

// faulty starts an embedded S3 behind f, and hides the machine's AWS settings.
func faulty(t *testing.T, start func(http.Handler) *httptest.Server, f fault) (*httptest.Server, Options) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "credentials"))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "config"))
	behind := must(embedded.StartS3("127.0.0.1:0"))
	t.Cleanup(behind.Close)
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(behind.Endpoint())))
	server := start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { f(w, r, proxy) }))
	t.Cleanup(server.Close)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.URL)
	return server, Options{Endpoint: server.URL, Region: "us-east-1", AccessKey: behind.AccessKey(), SecretKey: secret}
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s</Message></Error>", code, message)
}

func TestCutResponsesAreResumed(t *testing.T) {
	var limit, sent atomic.Int64
	limit.Store(100_000)
	_, o := faulty(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		whole := httptest.NewRecorder()
		s3.ServeHTTP(whole, r)
		maps.Copy(w.Header(), whole.Header())
		w.WriteHeader(whole.Code)
		n, _ := w.Write(whole.Body.Next(int(limit.Load())))
		sent.Add(int64(n))
		if whole.Body.Len() > 0 {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	})
	r := newRig(t, "s3://edge/x", o)
	m := r.save(r.Writer(1), 1, "abcdef")
	sent.Store(0)
	r.restores(m, "abcdef")
	if sent.Load() != m.Uploaded {
		t.Errorf("downloaded %d bytes of %d", sent.Load(), m.Uploaded)
	}
	limit.Store(1500)
	if keys := r.keys(chunksFolder); len(keys) != 7 {
		t.Errorf("a cut listing gave %q", keys)
	}
}

func TestOutages(t *testing.T) {
	for name, outage := range map[string]func(http.ResponseWriter, *http.Request){
		"overloaded": func(w http.ResponseWriter, _ *http.Request) { refuse(w, 503, "SlowDown", "later") },
		"hanging":    func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"hanging up": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			var up atomic.Bool
			_, o := faulty(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
				if up.Load() {
					s3.ServeHTTP(w, r)
				} else {
					outage(w, r)
				}
			})
			o.Timeout = 30 * time.Millisecond
			repo, err := Open(t.Context(), "s3://edge", o)
			if !errors.Is(err, ErrUnreachable) {
				t.Fatal(err)
			}
			up.Store(true)
			repo.bucket.(*s3).timeout = time.Minute
			r := rig{T: t, Series: repo.Partition("wiki", 0), ctx: t.Context()}
			r.restores(r.save(r.Writer(1), 1, ""), "")
		})
	}
}

func TestPrivateCAEncryptionAndNoCopying(t *testing.T) {
	server, o := faulty(t, httptest.NewTLSServer, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		switch {
		case r.Method == http.MethodPut && r.Header.Get("X-Amz-Server-Side-Encryption") != "AES256":
			t.Errorf("%s isn't encrypted", r.URL)
		case r.Header.Get("X-Amz-Copy-Source") != "":
			refuse(w, 501, "NotImplemented", "no copying")
		default:
			s3.ServeHTTP(w, r)
		}
	})
	if _, err := Open(t.Context(), "s3://edge", o); err == nil || !strings.Contains(err.Error(), "private CA") {
		t.Fatal(err)
	}
	o.Encryption, o.CAFile = "AES256", filepath.Join(t.TempDir(), "ca.pem")
	ok(os.WriteFile(o.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	r := newRig(t, "s3://edge", o)
	r.save(r.Writer(1), 1, "a")
	r.uploaded(r.save(r.Writer(2), 2, "a"), 1)
	r.holds(2, 1)
}

func TestKMSIsAskedForOnEveryWrite(t *testing.T) {
	for _, c := range []struct{ encryption, key string }{{"aws:kms", ""}, {"aws:kms", "alias/edge"}, {"", "alias/edge"}} {
		var puts, copies atomic.Int32
		_, o := faulty(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
			got, want := [2]string{r.Header.Get("X-Amz-Server-Side-Encryption"), r.Header.Get("X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id")}, [2]string{}
			if r.Method == http.MethodPut { // S3 refuses a read that has these headers.
				want = [2]string{"aws:kms", c.key}
				puts.Add(1)
				if r.Header.Get("X-Amz-Copy-Source") != "" {
					copies.Add(1)
				}
			}
			if got != want {
				t.Errorf("%s %s has %q, want %q", r.Method, r.URL, got, want)
			}
			s3.ServeHTTP(w, r)
		})
		o.Encryption, o.KMSKey = c.encryption, c.key
		r := newRig(t, "s3://edge", o)
		r.save(r.Writer(1), 1, "")
		r.restores(r.save(r.Writer(2), 2, ""), "")
		if puts.Load() != 4 || copies.Load() != 1 {
			t.Errorf("%d writes, of which %d are copies; want a chunk, its copy and two manifests", puts.Load(), copies.Load())
		}
	}
}

func TestAmazonsRefusalsNameTheirMend(t *testing.T) {
	for _, c := range []struct {
		status              int
		code, message, want string
	}{
		{301, "PermanentRedirect", "use another endpoint", "set --s3-region to eu-west-1"},
		{400, "AuthorizationHeaderMalformed", "the region is wrong", "set --s3-region to eu-west-1"},
		{400, "AuthorizationHeaderMalformed", "the credential has too many parts", "status 400"},
		{403, "RequestTimeTooSkewed", "too late", "clock"},
		{403, "AccessDenied", "no right to kms:GenerateDataKey", "--s3-kms-key"},
		{403, "AccessDenied", "no", "rights to list"},
	} {
		_, o := faulty(t, httptest.NewServer, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-west-1")
			refuse(w, c.status, c.code, c.message)
		})
		o.Encryption = "aws:kms"
		if _, err := Open(t.Context(), "s3://edge", o); !strings.Contains(fmt.Sprint(err), c.want) || errors.Is(err, ErrUnreachable) {
			t.Errorf("%s: got %v, want %q", c.code, err, c.want)
		}
	}
}

func TestPathStyle(t *testing.T) {
	for pathStyle, want := range map[bool]string{false: "/key", true: "/edge/key"} {
		s := must(newS3("edge", Options{Endpoint: "s3.amazonaws.com", Region: "eu-west-1", AccessKey: "a", SecretKey: secret, PathStyle: pathStyle}))
		// With the region given, signing a URL sends nothing.
		if u := must(s.core.PresignedGetObject(t.Context(), "edge", "key", time.Minute, nil)); u.Path != want || strings.HasPrefix(u.Host, "edge.") == pathStyle {
			t.Errorf("with PathStyle %t the object is at %s%s", pathStyle, u.Host, u.Path)
		}
	}
}

func TestAStartWaitsOnlyOnceForASilentServer(t *testing.T) {
	_, o := faulty(t, httptest.NewServer, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	o.Timeout = time.Hour
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	repo, err := Open(ctx, "s3://edge", o)
	if !errors.Is(err, ErrUnreachable) {
		t.Fatal(err)
	}
	ctx, cancel = context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, err := repo.Has(ctx, "wiki"); !errors.Is(err, ErrUnreachable) || ctx.Err() != nil {
		t.Errorf("got %v, and its own deadline says %v", err, ctx.Err())
	}
}

func TestOpen(t *testing.T) {
	server, good := faulty(t, httptest.NewServer, func(w http.ResponseWriter, r *http.Request, s3 http.Handler) {
		switch {
		case r.Method == http.MethodPost && r.FormValue("WebIdentityToken") == secret:
			fmt.Fprint(w, `<AssumeRoleWithWebIdentityResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleWithWebIdentityResult>
				<Credentials><AccessKeyId>edge-dev</AccessKeyId><SecretAccessKey>s</SecretAccessKey><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials>
				</AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`)
		case !strings.Contains(r.Header.Get("Authorization"), "=edge-dev/"):
			refuse(w, 403, "InvalidAccessKeyId", "unknown "+r.FormValue("WebIdentityToken")+r.Header.Get("X-Amz-Security-Token"))
		default:
			s3.ServeHTTP(w, r)
		}
	})
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	t.Setenv("AWS_REGION", good.Region)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		ok(os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	type env = map[string]string
	for name, c := range map[string]struct {
		location, want string
		o              Options
		env            env
	}{
		"environment":    {env: env{"AWS_ACCESS_KEY_ID": "edge-dev", "AWS_SECRET_ACCESS_KEY": secret}},
		"profile":        {env: env{"AWS_PROFILE": "p", "AWS_SHARED_CREDENTIALS_FILE": file("[p]\naws_access_key_id=edge-dev\naws_secret_access_key=s")}},
		"web identity":   {env: env{"AWS_WEB_IDENTITY_TOKEN_FILE": file(secret + "\n")}},
		"wrong identity": {env: env{"AWS_WEB_IDENTITY_TOKEN_FILE": file(secret + "!")}, want: "no S3 credentials from AWS_WEB"},
		"broken profile": {env: env{"AWS_PROFILE": "p", "AWS_SHARED_CREDENTIALS_FILE": file("[p]\n" + secret)}, want: `profile "p"`},
		"wrong key":      {env: env{"AWS_ACCESS_KEY_ID": "who", "AWS_SECRET_ACCESS_KEY": "zz", "AWS_SESSION_TOKEN": secret}, want: "access denied"},
		"half a key":     {env: env{"AWS_SECRET_ACCESS_KEY": secret}, want: "both"},
		"no credentials": {want: "set AWS_ACCESS_KEY_ID"},
		"no bucket":      {location: "-not", o: good, want: `"edge-not" doesn't exist`},
		"password":       {location: ":" + secret + "@x", o: good, want: "no credentials"},
		"endpoint":       {o: Options{Endpoint: "http://me:" + secret + "@" + server.Listener.Addr().String()}, want: "endpoint must be"},
		"encryption":     {o: Options{Encryption: "yes"}, want: "AES256"},
	} {
		t.Run(name, func(t *testing.T) {
			for name, value := range c.env {
				t.Setenv(name, value)
			}
			_, err := Open(t.Context(), "s3://edge"+c.location, c.o)
			text := fmt.Sprint(err)
			if (err == nil) != (c.want == "") || !strings.Contains(text, c.want) || strings.Contains(text, secret) || errors.Is(err, ErrUnreachable) {
				t.Fatalf("got %v, want %q", err, c.want)
			}
		})
	}
}

func BenchmarkRestore(b *testing.B) {
	env := testenv.Services(b)
	o := Options{Endpoint: env.S3Endpoint, AccessKey: env.AccessKey, SecretKey: env.SecretKey}
	s := must(Open(b.Context(), "s3://edge/"+env.Name("restore"), o)).Partition("wiki", 0)
	var file []byte
	for i, r := 0, rand.New(rand.NewPCG(1, 1)); len(file) < 200<<20; i++ {
		file = fmt.Appendf(file, `user-%08d{"count":%d,"sum":%d,"min":0,"max":%d}`, i, r.IntN(99), r.IntN(1e6), r.IntN(1e4))
	}
	m := must(s.Writer(1).Save(b.Context(), bytes.NewReader(file), Manifest{}))
	b.SetBytes(m.Size)
	for b.Loop() {
		ok(s.Restore(b.Context(), m, filepath.Join(b.TempDir(), "file"), nil))
	}
}
