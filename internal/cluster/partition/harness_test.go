package partition

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/embedded"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
	"github.com/edge/edge/testenv"
)

// counting counts records by k, and copies each one to the output topic.
const counting = `
streams:
  events:
    topic: ${IN}
    to: ${OUT}
tables:
  counts:
    from: events
    group_by: k
    aggregate:
      n: count()
`

// rig is a pipeline's topics, and a tally of what was fed to them.
type rig struct {
	testing.TB
	*testenv.Env
	broker    *embedded.Broker // for its fault hooks; nil on any other
	kafka     *broker.Pool
	fetcher   *fetch.Fetcher
	ctx       context.Context
	name      string
	in, out   string
	plan      *plan.Plan
	n         int32
	snapshots *snapshot.Repository
	fed       int
	want      map[string]int
}

// bare has the source topic and no other.
func bare(t testing.TB, sourcePartitions int32) *rig {
	t.Helper()
	if t, ok := t.(*testing.T); ok {
		t.Parallel()
	}
	env := testenv.Services(t)
	if env.Real {
		return rigOn(t, env, sourcePartitions)
	}
	fake, err := embedded.StartBroker(embedded.BrokerOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(fake.Close)
	r := rigOn(t, env.On(fake.Addr()), sourcePartitions)
	r.broker = fake
	return r
}

func rigOn(t testing.TB, env *testenv.Env, sourcePartitions int32) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	name := env.Name("p")
	r := &rig{TB: t, Env: env, ctx: ctx, name: name, in: name + "-in", out: name + "-out", want: map[string]int{}}
	r.kafka = r.pool()
	r.fetcher = fetch.NewFetcher(r.kafka)
	env.CreateTopic(r.in, sourcePartitions)
	return r
}

func (r *rig) pool(options ...kgo.Opt) *broker.Pool {
	pool, err := broker.NewPool(append(options, kgo.SeedBrokers(r.Brokers...), kgo.DisableClientMetrics()))
	r.check(err)
	r.Cleanup(pool.Close)
	return pool
}

func newRig(t *testing.T, partitions int32) *rig {
	t.Helper()
	r := bare(t, partitions)
	r.check(r.deploy(counting))
	return r
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) parse(text string) {
	r.Helper()
	text = strings.NewReplacer("${IN}", r.in, "${OUT}", r.out).Replace("name: " + r.name + "\n" + text)
	var err error
	r.plan, err = plan.Parse("test.yaml", []byte(text), func(string) (string, bool) { return "", false })
	r.check(err)
}

func (r *rig) admin() *kadm.Client {
	return kadm.NewClient(r.Client(kgo.MetadataMinAge(10 * time.Millisecond)))
}

func (r *rig) deploy(text string) (err error) {
	r.Helper()
	r.parse(text)
	r.n, err = EnsureTopics(r.ctx, r.admin(), r.plan, 0, nil)
	return err
}

func (r *rig) useSnapshots(location, endpoint string) {
	r.Helper()
	var err error
	r.snapshots, err = snapshot.Open(r.ctx, location, snapshot.Options{Endpoint: endpoint, AccessKey: r.AccessKey, SecretKey: r.SecretKey})
	r.check(err)
}

type option = func(*Config)

func inDir(dir string) option { return func(c *Config) { c.Dir = dir } }
func acceptLoss(c *Config)    { c.AcceptLoss = true }

func (r *rig) follow(partition int32, options ...option) *Partition {
	cfg := Config{
		Plan: r.plan, Partition: partition, Partitions: r.n, Dir: r.TempDir(), Snapshots: r.snapshots,
		Kafka: r.kafka, Fetcher: r.fetcher, CommitInterval: 10 * time.Millisecond,
		Log: slog.New(slog.NewTextHandler(r.Output(), nil)),
	}
	for _, o := range options {
		o(&cfg)
	}
	p := Start(cfg)
	r.Cleanup(func() { kill(p) })
	return p
}

func (r *rig) own(partition int32, options ...option) *Partition {
	p := r.follow(partition, options...)
	p.Own(false)
	return p
}

// kill ends p without a last commit or snapshot.
func kill(p *Partition) {
	p.cancel()
	_ = p.Close(context.Background()) // it reports the commit that it could not make
}

func (r *rig) events(n int) []*kgo.Record {
	var records []*kgo.Record
	for range n {
		records = append(records, testenv.Record(fmt.Sprint(r.fed), fmt.Sprintf(`{"k":"k%d"}`, r.fed%37)))
		r.want[fmt.Sprint("k", r.fed%37)]++
		r.fed++
	}
	return records
}

func (r *rig) feed(n int) { r.Produce(r.in, r.events(n)...) }

func (r *rig) ends(topics ...string) Offsets {
	r.Helper()
	var listed kadm.ListedOffsets
	r.eventually("end offsets", func() bool {
		var err error
		listed, err = r.Admin().ListEndOffsets(r.ctx, topics...)
		return err == nil && listed.Error() == nil
	})
	ends := Offsets{}
	listed.Each(func(o kadm.ListedOffset) { ends.Set(o.Topic, o.Partition, o.Offset) })
	return ends
}

// sync waits as a fresh query does.
func (r *rig) sync(owners ...*Partition) {
	r.Helper()
	for stage := range engine.Stages(r.plan) + 1 {
		topics := r.plan.Topics()
		if stage > 0 {
			topics = []string{r.plan.Shuffle()}
		}
		ends := r.ends(topics...)
		for _, p := range owners {
			r.check(p.Await(r.ctx, ends))
		}
	}
}

func (r *rig) counts(stale bool, copies ...*Partition) (map[string]int, error) {
	counts := map[string]int{}
	for _, p := range copies {
		err := p.Read(stale, func(s *sqlitestore.Store) error {
			rows, err := s.Scan("counts", state.First, state.End, 1<<20)
			for _, row := range rows {
				var v struct{ N int }
				r.check(json.Unmarshal([]byte(row.Value), &v))
				counts[row.Key] += v.N
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return counts, nil
}

// counted checks the table against the tally.
func (r *rig) counted(owners ...*Partition) {
	r.Helper()
	r.sync(owners...)
	var got map[string]int
	r.eventually("an answer", func() bool {
		var err error
		got, err = r.counts(false, owners...)
		return err == nil
	})
	if diff := cmp.Diff(r.want, got); diff != "" {
		r.Fatalf("counts (-want +got):\n%s", diff)
	}
}

// exact also checks that the output has each record once.
func (r *rig) exact(owners ...*Partition) {
	r.Helper()
	r.counted(owners...)
	records, keys := r.ConsumeAll(r.out), map[string]bool{}
	for _, record := range records {
		keys[string(record.Key)] = true
	}
	if len(records) != r.fed || len(keys) != r.fed {
		r.Fatalf("the output has %d records with %d keys, want %d", len(records), len(keys), r.fed)
	}
}

func (r *rig) eventually(what string, ok func() bool) {
	r.Helper()
	for !ok() {
		broker.Sleep(r.ctx, 5*time.Millisecond)
		if r.ctx.Err() != nil {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (r *rig) reaches(p *Partition, want State) Status {
	r.Helper()
	var s Status
	r.eventually(string(want), func() bool { s = p.Status(); return s.State == want || s.State == Stopped })
	if s.State != want {
		r.Fatalf("stopped: %v", s.Err)
	}
	return s
}

func (r *rig) stops(p *Partition, words ...string) {
	r.Helper()
	r.mentions(r.reaches(p, Stopped).Err, words...)
	_, err := r.counts(true, p)
	r.mentions(err, words...)
}

func (r *rig) mentions(err error, words ...string) {
	r.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			r.Fatalf("got error %v, want one with %q", err, word)
		}
	}
}

func (r *rig) trim(topic string, before int64) {
	r.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	deleted, err := r.Admin().DeleteRecords(r.ctx, offsets)
	r.check(err)
	r.check(deleted.Error())
}

func (r *rig) drop(topics ...string) {
	r.Helper()
	deleted, err := r.Admin().DeleteTopics(r.ctx, topics...)
	r.check(err)
	r.check(deleted.Error())
	adm := r.admin()
	r.eventually("the deletion", func() bool {
		left, err := adm.ListTopics(r.ctx)
		return err == nil && !left.Has(topics[len(topics)-1])
	})
}

// trap acts once at a step, after it is armed.
type trap struct {
	step   Step
	armed  atomic.Bool
	sprung chan struct{}
	resume func()
	wait   chan struct{}
	err    error
}

func failAt(step Step) *trap {
	t := pauseAt(step)
	t.err = fmt.Errorf("injected at %s", step)
	t.resume()
	return t
}

func pauseAt(step Step) *trap {
	t := &trap{step: step, sprung: make(chan struct{}), wait: make(chan struct{})}
	t.resume = sync.OnceFunc(func() { close(t.wait) })
	return t
}

func (t *trap) set(c *Config) {
	others := c.withDefaults().AtStep
	c.AtStep = func(step Step) error {
		if step != t.step || !t.armed.CompareAndSwap(true, false) {
			return others(step)
		}
		close(t.sprung)
		<-t.wait
		return t.err
	}
}

func (r *rig) springs(t *trap) {
	r.Helper()
	r.Cleanup(t.resume)
	select {
	case <-t.sprung:
	case <-r.ctx.Done():
		r.Fatalf("step %s was never reached", t.step)
	}
}
