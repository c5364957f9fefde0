//go:build linux

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/testenv"
)

const (
	pipelineFile = "testdata/pipeline.yaml"
	// harmlessFilter passes every tick.
	harmlessFilter = "k >= 0"
	// patience bounds every wait. It is long because test machines are busy.
	patience = 3 * time.Minute
)

// cluster is the test's pipeline, with its topics and its members.
type cluster struct {
	*testenv.Env
	t       testing.TB
	binary  string
	plan    *plan.Plan
	file    string
	variant string // the file of another plan with the same results
	client  *http.Client
	// ctx ends at the first failure, which any goroutine may report.
	ctx  context.Context
	fail context.CancelCauseFunc

	members  []*member // the last is a spare, which is mostly down
	standbys int
	brokerUp sync.RWMutex
	counts   tally
}

var binaryDir string

func TestMain(m *testing.M) {
	m.Run()
	os.RemoveAll(binaryDir)
}

var build = sync.OnceValues(func() (binary string, err error) {
	if binaryDir, err = os.MkdirTemp("", "edge-faults"); err != nil {
		return "", err
	}
	binary = filepath.Join(binaryDir, "edge")
	if out, err := exec.Command("go", "build", "-pgo=off", "-tags", "faults", "-o", binary, "../../../cmd/edge").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build edge: %w\n%s", err, out)
	}
	return binary, nil
})

func realServices(t testing.TB) *testenv.Env {
	if os.Getenv("EDGE_BROKERS") == "" {
		t.Skip("needs Apache Kafka and MinIO: run it under testenv/with-real-services")
	}
	return testenv.Services(t)
}

// newCluster makes the topics and five members, and starts none.
func newCluster(t testing.TB, env *testenv.Env) *cluster { return newClusterOf(t, env, pipelineFile) }

func newClusterOf(t testing.TB, env *testenv.Env, file string) *cluster {
	c := &cluster{Env: env, t: t, file: file, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: keys}}}
	c.ctx, c.fail = context.WithCancelCause(t.Context())
	t.Cleanup(c.client.CloseIdleConnections)
	var err error
	c.binary, err = build()
	c.check(err)
	text, err := os.ReadFile(file)
	c.check(err)
	c.variant = filepath.Join(t.TempDir(), "variant.yaml")
	c.check(os.WriteFile(c.variant, bytes.Replace(text, []byte("    group_by: k\n"), []byte("    where: "+harmlessFilter+"\n    group_by: k\n"), 1), 0o600))
	name := env.Name("faults")
	c.plan, err = plan.Parse(file, text, func(string) (string, bool) { return name, true })
	c.check(err)
	for _, topic := range slices.Concat(c.plan.Topics(), c.plan.OutputTopics()) {
		env.CreateTopic(topic, sourcePartitions)
	}
	for _, name := range []string{"a", "b", "c", "d", "spare"} {
		c.members = append(c.members, c.newMember(name))
	}
	return c
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if c.ctx.Err() != nil && c.t.Context().Err() == nil {
		err = context.Cause(c.ctx)
	}
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) snapshots() string { return "s3://" + testenv.Bucket + "/" + c.plan.Name }

func (c *cluster) regulars() []*member { return c.members[:len(c.members)-1] }

func (c *cluster) live() []*member {
	return slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return !m.up() })
}

// each does f to all members at once.
func each(members []*member, f func(*member) error) error {
	var all errgroup.Group
	for _, m := range members {
		all.Go(func() error { return f(m) })
	}
	return all.Wait()
}

func (c *cluster) await(what string, holds func() bool) error {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(20 * time.Millisecond) {
		if c.ctx.Err() != nil {
			return context.Cause(c.ctx)
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting until %s", what)
		}
	}
	return nil
}

// refusal is an answer other than 200.
type refusal struct {
	status int
	body   []byte
}

func (r *refusal) Error() string { return fmt.Sprintf("status %d: %s", r.status, r.body) }

func (c *cluster) get(url string, answer any) error { return c.getWithin(time.Minute, url, answer) }

func (c *cluster) getWithin(limit time.Duration, url string, answer any) error {
	ctx, cancel := context.WithTimeout(c.ctx, limit)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode != http.StatusOK:
		return &refusal{response.StatusCode, body}
	case answer == nil:
		return nil
	}
	return json.Unmarshal(body, answer)
}

// status asks m, and fails the test if a partition has stopped: no fault here
// destroys anything that edge needs.
func (m *member) status() (s query.Status) {
	_ = m.c.get(m.url+"/status", &s) // s is then incomplete
	for _, p := range s.Partitions {
		if p.State == partition.Stopped && p.Error != "" {
			m.c.fail(fmt.Errorf("%s: %s", p.Owner, p.Error))
		}
	}
	return s
}

func owned(s query.Status, m *member) (partitions []int32) {
	for _, p := range s.Partitions {
		if p.Owner == m.url {
			partitions = append(partitions, p.Partition)
		}
	}
	return partitions
}

// settle waits until every live member has its share, and then checks that
// fresh=true shows all that was sent.
func (c *cluster) settle() error {
	live := c.live()
	if len(live) == 0 {
		return errors.New("no member is up")
	}
	var last query.Status
	err := c.await("every member runs its share", func() bool {
		last = live[0].status()
		return last.Complete && len(last.Instances) == len(live) && !slices.ContainsFunc(live, func(m *member) bool {
			return len(owned(last, m)) == 0 || c.get(m.url+"/readyz", nil) != nil
		})
	})
	if err != nil {
		text, _ := json.Marshal(last.Partitions) // plain data always marshals
		return fmt.Errorf("%w: %s", err, text)
	}
	return c.awaitFresh(live[0])
}
