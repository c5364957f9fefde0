package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/testenv"
)

// fixture is a pipeline of two partitions that counts the records of one topic.
type fixture struct {
	*testing.T
	env   *testenv.Env
	topic string
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	env := testenv.Services(t)
	f := fixture{t, env, env.Name("counted")}
	env.CreateTopic(f.topic, 2)
	return f
}

func (f fixture) plan(where string) *plan.Plan {
	text := fmt.Sprintf("name: %s\ntables:\n  counts:\n    topic: %[1]s\n    where: %s\n    group_by: $key\n    aggregate:\n      n: count()\n", f.topic, where)
	p, err := plan.Parse("test.yaml", []byte(text), nil)
	if err != nil {
		f.Fatal(err)
	}
	return p
}

func (f fixture) config(url string) Config {
	return Config{
		Plan: f.plan("x > 0"), URL: url, Brokers: f.env.Brokers, StateDir: f.TempDir(), Memory: 32 << 20,
		CommitInterval: 20 * time.Millisecond, Log: slog.New(slog.NewTextHandler(f.Output(), nil)).With("instance", url),
	}
}

func (f fixture) start(config Config) *Instance {
	f.Helper()
	i, err := Start(f.Context(), config)
	if err != nil {
		f.Fatal(err)
	}
	f.Cleanup(func() {
		if err := i.Close(context.Background()); err != nil {
			f.Errorf("closing %s: %v", config.URL, err)
		}
	})
	clustertest.Eventually(f, config.URL+" is ready", i.Ready)
	return i
}

func read(i *Instance, p int32) error {
	return i.Read(p, false, func(store.View) error { return nil })
}

func serves(i *Instance, p int32) bool { return read(i, p) == nil }

// catchUp returns once i, which owns everything, has committed the whole topic.
func (f fixture) catchUp(i *Instance) {
	f.Helper()
	ends, err := i.Ends(f.Context(), f.topic)
	for p := range i.Partitions() {
		err = errors.Join(err, i.Await(f.Context(), p, ends))
	}
	if err != nil {
		f.Fatal(err)
	}
}

func TestAJoinDisturbsOnlyThePartitionThatMoves(t *testing.T) {
	f := newFixture(t)
	config := f.config("a")
	config.KeepMoved = time.Millisecond
	a := f.start(config)

	var interrupted [2]bool
	var watching sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Microsecond) {
			interrupted = [2]bool{interrupted[0] || !serves(a, 0), interrupted[1] || !serves(a, 1)}
		}
	})
	b := f.start(f.config("b"))
	moved := int32(slices.Index(b.Table().Owners, "b"))
	if moved < 0 || !serves(b, moved) || !errors.Is(read(a, moved), ErrNotHere) {
		t.Fatalf("b is ready, but the owners are %q", b.Table().Owners)
	}
	clustertest.Eventually(t, "a has removed the moved partition's files", func() bool { return !a.dir.holds(moved) })
	stop()
	watching.Wait()
	if interrupted[1-moved] || !a.dir.holds(1-moved) {
		t.Error("the partition that stayed was disturbed")
	}

	if err := b.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	if owners := b.Table().Owners; !slices.Equal(owners, []string{"a", "a"}) {
		t.Errorf("b left with the owners at %q", owners)
	}
}

func TestCutOffInstanceStopsAnsweringAndNeverFences(t *testing.T) {
	f := newFixture(t)
	var cable clustertest.Cable
	config := f.config("a")
	config.Kafka = []kgo.Opt{cable.Opt()}
	a := f.start(config)
	b := f.start(f.config("b"))
	p := int32(slices.Index(b.Table().Owners, "a"))

	cable.Cut()
	permitted := make(chan bool, 1)
	go func() { permitted <- a.stillOurs(t.Context(), a.slots[p]) }()
	clustertest.Eventually(t, "b is made the owner", func() bool { return b.Table().Owners[p] == "b" })
	if err := read(a, p); !errors.Is(err, ErrCutOff) || !errors.Is(err, ErrNotReady) || a.Ready() {
		t.Errorf("a's read gives %v and it is ready: %v", err, a.Ready())
	}
	cable.Mend()
	if <-permitted {
		t.Error("a may fence its successor")
	}
	clustertest.Eventually(t, "they share the partitions again", func() bool {
		return serves(a, 0) && serves(b, 1) || serves(a, 1) && serves(b, 0)
	})
}

func TestNewPlanWaitsForAnOldOneWithStepsInGo(t *testing.T) {
	f := newFixture(t)
	config := f.config("a")
	spec := config.Plan.Spec()
	spec.Tables = slices.Clone(spec.Tables)
	spec.Tables[0].Where = plan.Expression{Ready: config.Plan.Nodes[0].Where}
	var err error
	if config.Plan, err = plan.Compile(&spec); err != nil {
		t.Fatal(err)
	}
	old := f.start(config)
	config = f.config("b")
	config.Plan = f.plan("x > 1")
	next := f.start(config)
	if len(next.Status()) > 0 || !slices.Equal(next.Table().Owners, []string{"a", "a"}) {
		t.Fatalf("the new plan holds %d partitions, and the owners are %q", len(next.Status()), next.Table().Owners)
	}
	if err := errors.Join(old.Close(t.Context()), next.Admitted(t.Context())); err != nil {
		t.Fatal(err)
	}
	clustertest.Eventually(t, "the new plan runs", func() bool { return serves(next, 0) && serves(next, 1) })
}

func TestAppendIsAllOrNothing(t *testing.T) {
	f := newFixture(t)
	i := f.start(f.config("a"))
	small := inputfile.Record{Key: []byte("lost"), Value: []byte(`{"x":1}`)}
	huge := inputfile.Record{Value: make([]byte, 2<<20)}
	if _, err := i.Append(t.Context(), f.topic, []inputfile.Record{small, huge}); err == nil {
		t.Fatal("a record over Kafka's limit is accepted")
	}
	records := []inputfile.Record{{Value: []byte(`"first"`)}, {Value: []byte(`"second"`)}}
	for n := range 8 {
		records = append(records, inputfile.Record{Key: fmt.Append(nil, n), Value: []byte(`{"x":1}`)})
	}
	if _, err := i.Append(t.Context(), f.topic, records); err != nil {
		t.Fatal(err)
	}
	got := f.env.ConsumeAll(f.topic)
	if len(got) != len(records) || string(got[0].Value) != `"first"` || string(got[1].Value) != `"second"` {
		t.Fatalf("the topic holds %d records, want %d that begin with the unkeyed ones", len(got), len(records))
	}
	for _, r := range got[2:] {
		if want := routing.PartitionOf(string(r.Key), 2); r.Partition != want {
			t.Errorf("key %s is in partition %d, want %d", r.Key, r.Partition, want)
		}
	}
}

func TestRejectedTailAndGroupOffsets(t *testing.T) {
	f := newFixture(t)
	i := f.start(f.config("a"))
	tail := func(limit int) (records []string, err error) {
		err = i.Rejected(t.Context(), limit, func(_ time.Time, record []byte) { records = append(records, string(record)) })
		return records, err
	}
	if got, err := tail(5); err != nil || len(got) != 0 {
		t.Fatalf("an empty topic gives %s, %v", got, err)
	}
	for _, broken := range []string{"{one", "{two", "{three"} {
		f.env.ProduceTo(f.topic, 1, testenv.Record("k", broken))
		f.catchUp(i)
	}
	// A dead owner's open transaction holds up no answer.
	dead := f.env.Client(kgo.TransactionalID(f.topic+"-dead"), kgo.TransactionTimeout(10*time.Minute))
	if err := errors.Join(dead.BeginTransaction(), dead.ProduceSync(t.Context(), &kgo.Record{Topic: i.Plan().Rejected()}).FirstErr()); err != nil {
		t.Fatal(err)
	}
	got, err := tail(2)
	if n := len(got); err != nil || n < 2 || !strings.Contains(got[n-2], "{two") || !strings.Contains(got[n-1], "{three") {
		t.Fatalf("got %s, %v; want it to end in the second and the third", got, err)
	}

	if err := i.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	offsets, err := f.env.Admin().FetchOffsets(t.Context(), f.topic)
	if committed, _ := offsets.Lookup(f.topic, 1); err != nil || committed.At != 3 {
		t.Errorf("the group's offset is %d, %v; want 3", committed.At, err)
	}
}

func TestStartNamesTheMistake(t *testing.T) {
	f := newFixture(t)
	running := f.config("a")
	f.start(running)
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Close()

	for want, mistake := range map[string]func(*Config){
		"its own --state-dir": func(c *Config) { c.StateDir = running.StateDir },
		"check --brokers":     func(c *Config) { c.Brokers = []string{closed.Addr().String()} },
		f.topic + "-absent":   func(c *Config) { c.Plan = fixture{t, f.env, f.topic + "-absent"}.plan("x > 0") },
		"advertised.listeners": func(c *Config) {
			c.Brokers = []string{"seed.invalid:9092"}
			c.Kafka = []kgo.Opt{kgo.Dialer(func(ctx context.Context, network, host string) (net.Conn, error) {
				if host != "seed.invalid:9092" {
					return nil, errors.New("no route")
				}
				return new(net.Dialer).DialContext(ctx, network, f.env.Brokers[0])
			})}
		},
	} {
		config := f.config("b")
		mistake(&config)
		if _, err := Start(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a mention of %q", err, want)
		}
	}
}
