package aggregator_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

const pipelineText = `
name: %s
tables:
  totals:
    topic: %[1]s
    group_by: account
    aggregate:
      payments: count()
      cents: sum(cents)
`

const accounts = 40

type total struct{ Payments, Cents int }

// cluster is a pipeline of six partitions, and what its table should hold.
type cluster struct {
	*testing.T
	env      *testenv.Env
	pipeline *aggregator.Pipeline
	config   aggregator.Config
	sent     int
	want     map[string]total
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	env := testenv.Services(t)
	name := env.Name("payments")
	env.CreateTopic(name, 6)
	pipeline, err := aggregator.Parse("test.yaml", fmt.Appendf(nil, pipelineText, name))
	if err != nil {
		t.Fatal(err)
	}
	return &cluster{T: t, env: env, pipeline: pipeline, want: map[string]total{}, config: aggregator.Config{
		Brokers: env.Brokers, Snapshots: "s3://" + testenv.Bucket + "/tests", Memory: 64 << 20,
		S3: aggregator.S3{Endpoint: env.S3Endpoint, AccessKey: env.AccessKey, SecretKey: env.SecretKey},
	}}
}

// pay produces n payments, keyed so that most must be regrouped.
func (c *cluster) pay(n int) {
	var records []*kgo.Record
	for range n {
		c.sent++
		account := fmt.Sprint("account-", c.sent%accounts)
		c.want[account] = total{c.want[account].Payments + 1, c.want[account].Cents + c.sent}
		records = append(records, testenv.Record(fmt.Sprint(c.sent), fmt.Sprintf(`{"account":%q,"cents":%d}`, account, c.sent)))
	}
	c.env.Produce(c.pipeline.Name(), records...)
}

// member is an instance that is mounted under a path of its program's server.
type member struct {
	*aggregator.Aggregator
	url    string
	server *httptest.Server
	cable  clustertest.Cable
}

func (c *cluster) start() *member {
	c.Helper()
	mux := http.NewServeMux()
	m := &member{server: httptest.NewUnstartedServer(mux)}
	m.url = "http://" + m.server.Listener.Addr().String() + "/edge"
	config := c.config
	config.Advertise = m.url
	config.Log = slog.New(slog.NewTextHandler(c.Output(), nil)).With("instance", m.url)
	var err error
	if m.Aggregator, err = aggregator.StartWith(c.Context(), c.pipeline, config, m.cable.Opt()); err != nil {
		c.Fatal(err)
	}
	mux.Handle("/edge/", m.Handler())
	m.server.Start()
	c.Cleanup(m.kill)
	clustertest.Eventually(c, m.url+" is ready", m.Ready)
	return m
}

// kill leaves the instance no chance to commit, snapshot or leave the group, and
// removes its files.
func (m *member) kill() {
	m.cable.Cut()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	m.server.CloseClientConnections()
	_ = m.Close(ctx) // It can only fail.
	m.server.Close()
}

func (c *cluster) stop(members ...*member) {
	var stopping sync.WaitGroup
	for _, m := range members {
		stopping.Go(func() {
			if err := m.Close(c.Context()); err != nil {
				c.Errorf("closing %s: %v", m.url, err)
			}
			m.server.Close()
		})
	}
	stopping.Wait()
}

func getJSON(url string, into any) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s %s (%w)", url, response.Status, body, err)
	}
	return json.Unmarshal(body, into)
}

func (c *cluster) catchUp(m *member) {
	c.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), time.Minute)
	defer cancel()
	if err := m.CatchUp(ctx); err != nil {
		c.Fatal(err)
	}
}

// expectExact checks the whole table through each of members.
func (c *cluster) expectExact(members ...*member) {
	c.Helper()
	c.catchUp(members[0])
	for _, m := range members {
		var page struct {
			Rows []struct {
				Key   string
				Value total
			}
		}
		if err := getJSON(m.url+"/stores/totals/rows", &page); err != nil {
			c.Fatal(err)
		}
		got := map[string]total{}
		for _, row := range page.Rows {
			got[row.Key] = row.Value
		}
		if !maps.Equal(got, c.want) || len(page.Rows) != len(c.want) {
			c.Fatalf("%s has %d rows (-want +got):\n%s", m.url, len(page.Rows), cmp.Diff(c.want, got))
		}
	}
}

type partitionStatus struct {
	Owner, State string
	Restore      struct {
		From     string
		Replayed int
	}
}

func (c *cluster) status(m *member) []partitionStatus {
	c.Helper()
	var status struct{ Partitions []partitionStatus }
	if err := getJSON(m.url+"/status", &status); err != nil {
		c.Fatal(err)
	}
	return status.Partitions
}
