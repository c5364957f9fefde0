// Package acceptance tests edge from the outside: pipelines and records go in,
// and answers come out over HTTP. Its [Cluster] is how any package's tests run
// instances in their own process.
package acceptance

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"
	"testing"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/kafka/kafkaconfig"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

// Cluster runs one pipeline on instances inside the test's process. Its exported
// fields say what the next instance starts with, so a test deploys an edit by
// changing them.
type Cluster struct {
	*testenv.Env
	Config aggregator.Config
	// Text is the pipeline file, with names of its own on the shared services.
	Text string
	// Pipeline, if set, runs in place of Text.
	Pipeline *aggregator.Pipeline
	// Path is where the API is mounted on its server, such as "/edge".
	Path string

	t      testing.TB
	prefix string
}

var globalNames = regexp.MustCompile(`(?m)^(name: |[ \t]+topic: |[ \t]+topic_pattern: '|[ \t]+to: )([\w.-]+)`)

// NewCluster prepares a pipeline whose file is in block style. No topic exists
// yet, and no instance runs.
func NewCluster(t testing.TB, pipeline string) *Cluster {
	env := testenv.Services(t)
	c := &Cluster{Env: env, t: t, prefix: env.Name("test") + "-"}
	c.Edit(pipeline)
	c.Config = aggregator.Config{
		Brokers: env.Brokers, Snapshots: "s3://" + testenv.Bucket + "/tests", Memory: 64 << 20, Ingest: true,
		S3: aggregator.S3{Endpoint: env.S3Endpoint, AccessKey: env.AccessKey, SecretKey: env.SecretKey},
	}
	return c
}

// Edit replaces Text with another file, which names things as the first one did.
func (c *Cluster) Edit(pipeline string) {
	c.Text = globalNames.ReplaceAllString(pipeline, "${1}"+c.prefix+"${2}")
}

// Topic returns the name in Kafka of one that the pipeline's file uses.
func (c *Cluster) Topic(name string) string { return c.prefix + name }

// Plan returns Text, compiled.
func (c *Cluster) Plan() *plan.Plan {
	c.t.Helper()
	p, err := plan.Parse("pipeline.yaml", []byte(c.Text), nil)
	c.check(err)
	return p
}

// Snapshots opens the place where the instances store theirs.
func (c *Cluster) Snapshots() *snapshot.Repository {
	c.t.Helper()
	r, err := snapshot.Open(c.t.Context(), c.Config.Snapshots, c.Config.S3)
	c.check(err)
	return r
}

// LoseKafka moves the test, and instances that start from now on, to an empty
// embedded broker. The bucket stays.
func (c *Cluster) LoseKafka() {
	c.t.Helper()
	broker, err := testenv.StartBroker("")
	c.check(err)
	c.t.Cleanup(broker.Close)
	c.Env = c.On(broker.Addr())
	c.Config.Brokers = c.Brokers
}

// Start adds an instance, and waits until it is ready. Its disk is empty, unless
// Config names a state directory.
func (c *Cluster) Start() *Member {
	c.t.Helper()
	m, err := c.TryStart()
	c.check(err)
	clustertest.Eventually(c.t, m.URL+" is ready", m.Ready)
	return m
}

// TryStart adds an instance, or says why it refuses to start. It doesn't wait.
func (c *Cluster) TryStart() (_ *Member, err error) {
	pipeline := c.Pipeline
	if pipeline == nil {
		if pipeline, err = aggregator.Parse("pipeline.yaml", []byte(c.Text)); err != nil {
			return nil, err
		}
	}
	m := &Member{t: c.t, server: httptest.NewUnstartedServer(nil)}
	m.URL = "http://" + m.server.Listener.Addr().String() + c.Path
	config := c.Config
	config.Advertise, config.Log = m.URL, slog.New(slog.NewTextHandler(c.t.Output(), nil)).With("instance", m.URL)
	if m.Aggregator, err = aggregator.Start(kafkaconfig.WithOptions(c.t.Context(), m.Cable.Opt()), pipeline, config); err != nil {
		m.server.Close()
		return nil, err
	}
	m.server.Config.Handler = m.Handler()
	if c.Path != "" {
		mux := http.NewServeMux()
		mux.Handle(c.Path+"/", m.Handler())
		m.server.Config.Handler = mux
	}
	m.server.Start()
	c.t.Cleanup(m.end)
	return m, nil
}

// Stop ends some instances at once, as SIGTERM does.
func (c *Cluster) Stop(members ...*Member) {
	var stopping sync.WaitGroup
	for _, m := range members {
		stopping.Go(m.Stop)
	}
	stopping.Wait()
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
