// Package acceptance tests edge from the outside: pipelines and records go in,
// and answers come out over HTTP.
package acceptance

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

// Cluster runs one pipeline on instances inside the test's process.
type Cluster struct {
	*testenv.Env
	// Config is what the next instance starts with.
	Config aggregator.Config
	// Text is the pipeline file, with names of its own on the shared services.
	Text string

	t      *testing.T
	prefix string
}

var globalNames = regexp.MustCompile(`(?m)^(name: |[ \t]+topic: |[ \t]+to: )([\w.-]+)`)

// NewCluster prepares a pipeline whose file is in block style. No topic exists
// yet, and no instance runs.
func NewCluster(t *testing.T, pipeline string) *Cluster {
	env := testenv.Services(t)
	c := &Cluster{Env: env, t: t, prefix: env.Name("test") + "-"}
	c.Text = globalNames.ReplaceAllString(pipeline, "${1}"+c.prefix+"${2}")
	c.Config = aggregator.Config{
		Brokers: env.Brokers, Snapshots: "s3://" + testenv.Bucket + "/tests", Memory: 64 << 20, Ingest: true,
		S3: aggregator.S3{Endpoint: env.S3Endpoint, AccessKey: env.AccessKey, SecretKey: env.SecretKey},
	}
	return c
}

// Topic returns the name in Kafka of one that the pipeline's file uses.
func (c *Cluster) Topic(name string) string { return c.prefix + name }

// Member is one instance.
type Member struct {
	*aggregator.Aggregator
	URL string

	t      *testing.T
	server *httptest.Server
}

// Start adds an instance with an empty disk, and waits until it is ready.
func (c *Cluster) Start() *Member {
	c.t.Helper()
	pipeline, err := aggregator.Parse("pipeline.yaml", []byte(c.Text))
	if err != nil {
		c.t.Fatal(err)
	}
	m := &Member{t: c.t, server: httptest.NewUnstartedServer(nil)}
	m.URL = "http://" + m.server.Listener.Addr().String()
	config := c.Config
	config.Advertise, config.Log = m.URL, slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("instance", m.URL)
	if m.Aggregator, err = aggregator.Start(c.t.Context(), pipeline, config); err != nil {
		c.t.Fatal(err)
	}
	m.server.Config.Handler = m.Handler()
	m.server.Start()
	c.t.Cleanup(m.Kill)
	clustertest.Eventually(c.t, m.URL+" is ready", m.Ready)
	return m
}

// Kill ends the instance with no last commit, handover or snapshot.
func (m *Member) Kill() {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	m.server.CloseClientConnections()
	_ = m.Close(ctx) // It can only fail.
	m.server.CloseClientConnections()
	m.server.Close()
}

// Stop ends the instance as SIGTERM does.
func (m *Member) Stop() {
	m.t.Helper()
	if err := m.Close(m.t.Context()); err != nil {
		m.t.Errorf("closing %s: %v", m.URL, err)
	}
	m.Kill()
}

// Settle waits until the cluster reflects all that its topics hold.
func (m *Member) Settle() {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), 2*time.Minute)
	defer cancel()
	if err := m.CatchUp(ctx); err != nil {
		m.t.Fatal(err)
	}
}

// Get returns the body of an answer, which must be 200 OK.
func (m *Member) Get(path, accept string) string {
	m.t.Helper()
	request, err := http.NewRequestWithContext(m.t.Context(), http.MethodGet, m.URL+path, nil)
	if err != nil {
		m.t.Fatal(err)
	}
	request.Header.Set("Accept", accept)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		m.t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		m.t.Fatalf("GET %s: %s %s (%v)", path, response.Status, body, err)
	}
	return string(body)
}

// Rows returns a whole store, one JSON row each.
func (m *Member) Rows(store string) (rows []json.RawMessage) {
	m.t.Helper()
	for line := range strings.Lines(m.Get("/stores/"+store+"/rows", "application/x-ndjson")) {
		rows = append(rows, json.RawMessage(line))
	}
	return rows
}
