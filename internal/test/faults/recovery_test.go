//go:build linux

package faults

import (
	"bufio"
	"bytes"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/test/realkafka"
)

// command returns a call of the binary that knows of the cluster's Kafka and bucket.
func (c *cluster) command(args ...string) *exec.Cmd {
	cmd, spare := exec.CommandContext(c.ctx, c.binary, args...), c.members[len(c.members)-1]
	cmd.Env = append(os.Environ(), "NAME="+c.plan.Name, "EDGE_BROKERS="+strings.Join(c.Brokers, ","), "EDGE_SNAPSHOTS="+c.snapshots(),
		"EDGE_S3_ENDPOINT="+c.S3Endpoint, "EDGE_STATE_DIR="+spare.dir, "EDGE_LISTEN=127.0.0.1:0", "EDGE_TEST_TAP="+spare.socket)
	realkafka.DieWithTest(cmd)
	return cmd
}

func (c *cluster) succeeds(args ...string) {
	c.t.Helper()
	if out, err := c.command(args...).CombinedOutput(); err != nil {
		c.t.Fatalf("edge %s: %v\n%s", args[0], err, out)
	}
}

func (c *cluster) isRefused(mention string, args ...string) {
	c.t.Helper()
	if out, err := c.command(args...).CombinedOutput(); err == nil || !bytes.Contains(out, []byte(mention)) {
		c.t.Fatalf("edge %s: %v; want a mention of %q\n%s", args[0], err, mention, out)
	}
}

// killAfter kills a command a moment after it has printed a line with the given start.
func (c *cluster) killAfter(start string, delay time.Duration, args ...string) {
	c.t.Helper()
	cmd := c.command(args...)
	stderr, err := cmd.StderrPipe()
	c.check(err)
	c.check(cmd.Start())
	var said []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		said = append(said, lines.Text())
		if strings.HasPrefix(lines.Text(), start) {
			time.Sleep(delay)
			_ = cmd.Process.Kill() // It may have ended.
		}
	}
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		c.t.Fatalf("edge %s: %v\n%s", args[0], err, strings.Join(said, "\n"))
	}
}

// killThroughout kills a job in each of its phases, and then lets it finish.
func (c *cluster) killThroughout(rng *rand.Rand, file string, args ...string) {
	c.t.Helper()
	soon := func(most int) time.Duration { return time.Duration(rng.IntN(most)) * time.Millisecond }
	c.killAfter("Downloading", soon(30), args...)
	c.killAfter("Locking", soon(60), args...)
	c.killAfter("Writing", 0, args...)
	c.isRefused("has not finished", "run", file)
	for range 4 {
		c.killAfter("Writing", soon(300), args...)
	}
	c.succeeds(args...)
}

func (c *cluster) stopInTurn(members []*member) {
	for _, m := range members {
		if code := m.stop(); code != 0 {
			c.t.Fatalf("%s ended with %d", m.name, code)
		}
	}
}

// anySize has the members run a file that leaves their number of partitions open, and returns it.
func (c *cluster) anySize() string {
	text, err := os.ReadFile(pipelineFile)
	c.check(err)
	file := filepath.Join(c.t.TempDir(), "any-size.yaml")
	c.check(os.WriteFile(file, bytes.Replace(text, []byte("partitions:"), []byte("#"), 1), 0o600))
	for _, m := range c.members {
		m.pipeline = file
	}
	return file
}

// TestKillsInAResizeAndARecovery expects every output exactly once: each job
// starts from a cut that holds the last commits.
func TestKillsInAResizeAndARecovery(t *testing.T) {
	c, rng := newCluster(t, realServices(t)), rand.New(rand.NewPCG(*seed, 3))
	t.Parallel()
	file, pair := c.anySize(), c.members[:2]
	run := func() {
		c.check(each(pair, (*member).start))
		c.check(c.settle())
	}
	stopInput := c.feed(*seed, 5*time.Minute)
	run()
	c.isRefused("is running", "resize", file, "--partitions=9", "--yes")
	c.stopInTurn(pair)
	c.killThroughout(rng, file, "resize", file, "--partitions=9", "--yes")
	run()
	c.stopInTurn(pair)
	c.killThroughout(rng, file, "recover", file, "--yes")
	run()

	// With no clean stop, frames are left in the inboxes, and no cut is current.
	for _, m := range pair {
		m.kill()
	}
	c.check(c.await("the group is empty", func() bool {
		groups, err := c.Admin().DescribeGroups(c.ctx, c.plan.Name)
		return err == nil && len(groups[c.plan.Name].Members) == 0
	}))
	c.killThroughout(rng, file, "resize", file, "--partitions=4", "--yes")
	run()
	if n := len(pair[0].status().Partitions); n != 4 {
		t.Errorf("there are %d partitions, want 4", n)
	}
	stopInput()
	c.verify()
}

// TestLosingTheWholeBroker moves to another Kafka, which has a copy of the sources and nothing else.
func TestLosingTheWholeBroker(t *testing.T) {
	next := realServices(t)
	t.Parallel()
	kafka := realkafka.Start(t, realkafka.Options{})
	c := newCluster(t, next.On(kafka.Brokers()...))
	pair := c.members[:2]
	stopInput := c.feed(*seed, 3*time.Minute)
	c.check(each(pair, (*member).start))
	c.check(c.settle())
	c.awaitCuts(2)
	stopInput()
	for _, topic := range c.plan.Topics() {
		next.CreateTopic(topic, sourcePartitions)
		copies := make([][]*kgo.Record, sourcePartitions)
		for _, r := range c.ConsumeAll(topic) {
			copies[r.Partition] = append(copies[r.Partition], &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: r.Timestamp})
		}
		for p, records := range copies {
			next.ProduceTo(topic, int32(p), records...)
		}
	}
	kafka.Nodes[0].Kill()
	c.Env = next
	for _, m := range c.members {
		m.kill()
		m.tap.brokers = next.Brokers
	}

	c.isRefused("edge recover", "run", pipelineFile)
	c.isRefused("--sources", "recover", pipelineFile, "--yes")
	// An older cut leaves more to be read again.
	older := c.cuts()[1].Time.Format(time.RFC3339Nano)
	c.succeeds("recover", pipelineFile, "--yes", "--sources=same-offsets", "--at="+older)
	c.check(each(pair, (*member).start)) // on the disks that they had
	c.check(c.settle())
	c.verifyTables()
}

// TestPruningByAnOldOwner holds an owner just before it prunes, until its
// successor has replaced every cut.
func TestPruningByAnOldOwner(t *testing.T) {
	c := newCluster(t, realServices(t))
	t.Parallel()
	old, other := c.members[0], c.members[1]
	stopInput := c.feed(*seed, 3*time.Minute)
	c.check(each(c.members[:2], (*member).start))
	c.check(c.settle())
	c.awaitCuts(2)

	c.check(c.await("it is about to prune", old.at(partition.StepSaved, func() { old.signal(syscall.SIGSTOP) })))
	defer old.signal(syscall.SIGCONT)
	c.awaitCuts(4)
	dropped := old.logs("dropped from the group")
	old.signal(syscall.SIGCONT)
	c.check(c.await("it learns of its fate", dropped))
	c.succeeds("snapshot", "verify")

	c.check(c.settle())
	stopInput()
	c.verify()
	c.stopInTurn([]*member{old, other})
	c.succeeds("snapshot", "verify")
	if cuts := c.cuts(); len(cuts) != 3 {
		t.Errorf("%d cuts are kept, want 3", len(cuts))
	}
	c.succeeds("recover", pipelineFile, "--yes")
	c.check(other.start())
	c.check(c.settle())
	c.verify()
}

// awaitCuts waits until n more have been stored.
func (c *cluster) awaitCuts(n int) {
	since := time.Now()
	var seen []int64
	c.check(c.await("cuts are stored", func() bool {
		time.Sleep(200 * time.Millisecond) // Each look is several requests.
		for _, cut := range c.cuts() {
			if cut.Time.After(since) && !slices.Contains(seen, cut.Number) {
				seen = append(seen, cut.Number)
			}
		}
		return len(seen) >= n
	}))
}
