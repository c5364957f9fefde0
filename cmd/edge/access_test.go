package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/test/realkafka"
	"github.com/edge/edge/internal/test/testcert"
	"github.com/edge/edge/testenv"
)

func TestAClusterBehindHTTPS(t *testing.T) {
	const token = "hunter2"
	env, ca := testenv.Services(t), testcert.Authority(t)
	useServices(t, env)
	t.Setenv("EDGE_TOKEN", token)
	topic, own := env.Name("https"), ca.Issue("edge")
	env.CreateTopic(topic, 2)
	env.ProduceTo(topic, 0, testenv.Record("", "{}"))
	env.ProduceTo(topic, 1, testenv.Record("", "{}"))

	var urls []string
	for range 2 {
		address, logPath := realkafka.FreeAddr(t), testcert.File(t, "")
		urls = append(urls, "https://"+address)
		args := strings.Fields(fmt.Sprintf("run %s --listen %s --state-dir %s --tls-cert %s --tls-key %s --tls-ca %s --tls-client-auth --log-level debug --shutdown-timeout 4s",
			countingPipeline(t, topic, "count()"), address, t.TempDir(), own.CertFile, own.KeyFile, ca.CertFile))
		log, err := os.Create(logPath)
		if err != nil {
			t.Fatal(err)
		}
		exited := make(chan int, 1)
		go func(ctx context.Context) { exited <- execute(ctx, args, &terminal{nil, log, log}) }(t.Context())
		t.Cleanup(func() {
			<-exited
			log.Close()
			if text, _ := os.ReadFile(logPath); strings.Contains(string(text), token) || t.Failed() {
				t.Errorf("the log, which must not hold the token:\n%s", text)
			}
		})
	}

	get := func(certificates []tls.Certificate, token, url string) string {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool(), Certificates: certificates}, DisableKeepAlives: true}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		request.Header.Set("X-Api-Key", token)
		response, err := transport.RoundTrip(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}
	user := ca.Issue("user").TLS()
	for _, url := range urls {
		for deadline := time.Now().Add(time.Minute); !strings.HasPrefix(get(nil, "", url+"/readyz"), "200"); time.Sleep(50 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s is not ready: %s", url, get(nil, "", url+"/readyz"))
			}
		}
	}
	for _, url := range urls {
		for want, got := range map[string]string{
			`"n":2`:                      get(user, token, url+"/stores/counts/key/all?fresh=true"),
			`"count":1`:                  get(user, token, url+"/stores/counts/count"),
			"needs a token":              get(user, "", url+"/stores"),
			"needs a client certificate": get(nil, token, url+"/stores"),
			"403":                        get(testcert.Authority(t).Issue("stranger").TLS(), token, url+"/stores"),
			"431":                        get(user, strings.Repeat("x", 1<<20+8<<10), url+"/stores"),
		} {
			if !strings.Contains(got, want) {
				t.Errorf("%s: %s\nwant %s", url, got, want)
			}
		}
		if status := get(user, token, url+"/status"); strings.Count(status, `"reachable":true`) != 2 || strings.Contains(status, token) {
			t.Errorf("%s: %s", url, status)
		}
	}
}

func TestSecurityFlagsNeverShowASecret(t *testing.T) {
	t.Setenv("EDGE_TOKEN", "hunter2")
	t.Setenv("EDGE_BROKERS", "127.0.0.1:1")
	run := "run " + countingPipeline(t, "topic", "count()")
	for line, want := range map[string]string{
		"run --help":                        "$EDGE_TOKEN",
		run + " --no-auth":                  "contradicts",
		run + " --tls-key key.pem":          "--tls-cert",
		run + " --tokens-file absent.yaml":  "absent.yaml",
		run + " -X hunter2":                 "NAME=VALUE",
		run + " -X sasl.pasword=hunter2":    "did you mean sasl.password?",
		run + " -X sasl.password=hunter2":   "security.protocol",
		run + " -X sasl.password hunter2":   "NAME=VALUE",
		run + " --brokers me:hunter2@kafka": "sasl.password",
	} {
		_, stdout, stderr := callEdge(t, line)
		if text := stdout + stderr; !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("edge %s: %s\nwant %s", line, text, want)
		}
	}
}
