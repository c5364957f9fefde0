package group

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/edge/edge/internal/cli/embedded"
	"github.com/edge/edge/internal/kafka/balancer"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

// peer is a member of a group of two partitions, which claims what it is given.
type peer struct {
	*Member
	url   string
	cable clustertest.Cable

	mu   sync.Mutex
	last Assignment
	lost int
}

func (p *peer) config(brokers []string, name, plan string) Config {
	return Config{
		Kafka: []kgo.Opt{kgo.SeedBrokers(brokers...), p.cable.Opt()},
		Name:  name, Plan: plan, Partitions: 2, Sources: map[string]int32{name: 3},
		Report: func() balancer.Member { return balancer.Member{URL: p.url, Owned: p.owned(), Warm: []int32{0, 1}} },
		Assigned: func(a Assignment) {
			p.mu.Lock()
			p.last = a
			p.mu.Unlock()
		},
		Lost: func() {
			p.mu.Lock()
			p.last = Assignment{}
			p.lost++
			p.mu.Unlock()
		},
		Renewed: func() {},
		Log:     slog.New(slog.DiscardHandler),
	}
}

func join(t *testing.T, brokers []string, name, url, plan string) *peer {
	t.Helper()
	p := &peer{url: url}
	var err error
	if p.Member, err = Join(t.Context(), p.config(brokers, name, plan)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Leave(context.Background()) })
	clustertest.Eventually(t, url+" has an assignment", func() bool { return p.assignment().Generation > 0 })
	return p
}

func (p *peer) assignment() Assignment {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

func (p *peer) owned() []int32 {
	var owned []int32
	a := p.assignment()
	for partition, owner := range a.Owners {
		if owner == p.url && a.Wait == nil {
			owned = append(owned, int32(partition))
		}
	}
	return owned
}

func TestLeaseLapsesBeforeAnotherTakesOver(t *testing.T) {
	t.Parallel()
	env := testenv.Services(t)
	name := env.Name("lease")
	a := join(t, env.Brokers, name, "a", "plan")
	b := join(t, env.Brokers, name, "b", "plan")
	clustertest.Eventually(t, "a is told to let one go", func() bool { return len(a.owned()) == 1 })
	a.Rejoin()
	clustertest.Eventually(t, "b owns it", func() bool { return len(b.owned()) == 1 && a.assignment().Generation == b.assignment().Generation })
	if !a.Confirm(t.Context()) || !a.Alive() {
		t.Fatal("a member in good standing is not confirmed")
	}

	a.cable.Cut()
	confirmed := make(chan bool)
	go func() { confirmed <- a.Confirm(t.Context()) }()
	// This rebalance waits a whole session timeout for a.
	b.Rejoin()
	clustertest.Eventually(t, "b owns both", func() bool {
		if !b.Alive() {
			t.Fatal("b's lease lapses while it waits for a rebalance")
		}
		return len(b.owned()) == 2
	})
	if a.Alive() {
		t.Fatal("a believes that it is a member after b has taken over")
	}

	a.cable.Mend()
	if <-confirmed {
		t.Error("a is confirmed after it was dropped")
	}
	clustertest.Eventually(t, "a is back", func() bool { return a.Alive() && a.assignment().Generation > 0 })
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.lost != 1 || slices.Contains(a.last.Owners, "a") {
		t.Errorf("a lost its place %d times and the owners are %q; want once, and none of them a", a.lost, a.last.Owners)
	}
}

func TestNewcomerWaitsForTheIncumbent(t *testing.T) {
	t.Parallel()
	for reason, newcomer := range map[Reason]struct{ url, plan string }{OtherPlan: {"b", "new"}, SameURL: {"a", "old"}} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			env := testenv.Services(t)
			name := env.Name("wait")
			first := join(t, env.Brokers, name, "a", "old")
			second := join(t, env.Brokers, name, newcomer.url, newcomer.plan)
			got := second.assignment()
			if got.Wait == nil || got.Wait.Reason != reason || !slices.Equal(got.Instances, []string{"a"}) || len(first.owned()) != 2 {
				t.Fatalf("the newcomer got %+v, and the incumbent owns %v", got, first.owned())
			}
			first.Leave(t.Context())
			clustertest.Eventually(t, "the newcomer owns both", func() bool { return len(second.owned()) == 2 })
		})
	}
}

func TestKafkasToolsSeeAssignmentsAndOffsets(t *testing.T) {
	t.Parallel()
	env := testenv.Services(t)
	name := env.Name("tools")
	env.CreateTopic(name, 3)
	env.ProduceTo(name, 2, testenv.Record("", "1"), testenv.Record("", "2"), testenv.Record("", "3"))
	a := join(t, env.Brokers, name, "a", "plan")
	if err := a.Commit(t.Context(), map[string]map[int32]int64{name: {2: 1}}); err != nil {
		t.Fatal(err)
	}
	lags, err := env.Admin().Lag(t.Context(), name)
	if err != nil {
		t.Fatal(err)
	}
	if got := lags[name].Lag[name][2]; got.Lag != 2 || got.Member == nil {
		t.Errorf("partition 2 has %+v, want a member and a lag of 2", got)
	}
}

func TestSessionTimeoutFallsBack(t *testing.T) {
	t.Parallel()
	broker, err := embedded.StartBroker(embedded.BrokerOptions{Extra: []kfake.Opt{kfake.GroupMinSessionTimeout(15 * time.Second)}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(broker.Close)
	a := join(t, []string{broker.Addr()}, "slow", "a", "plan")
	a.Member.mu.Lock()
	defer a.Member.mu.Unlock()
	if a.lease.session != 20*time.Second {
		t.Errorf("the session timeout is %v, want 20s", a.lease.session)
	}
}

func TestAnotherApplicationsGroupIsRefused(t *testing.T) {
	t.Parallel()
	env := testenv.Services(t)
	name := env.Name("taken")
	env.CreateTopic(name, 1)
	env.Produce(name, testenv.Record("", "1"))
	env.Client(kgo.ConsumerGroup(name), kgo.ConsumeTopics(name)).PollFetches(t.Context())

	_, err := Join(t.Context(), (&peer{url: "a"}).config(env.Brokers, name, "plan"))
	if err == nil || !strings.Contains(err.Error(), "give the pipeline a different name") {
		t.Errorf("got %v", err)
	}
}

func TestNewerVersionsWait(t *testing.T) {
	current := application{Version: version, Member: balancer.Member{URL: "a"}, Partitions: 2}
	newer := application{Version: version + 1, Member: balancer.Member{URL: "b"}, Partitions: 2}
	out := lead([]kmsg.JoinGroupResponseMember{
		{MemberID: "1", ProtocolMetadata: current.encode(nil)},
		{MemberID: "2", ProtocolMetadata: newer.encode(nil)},
		{MemberID: "3", ProtocolMetadata: []byte("noise")},
	}, 7, nil)
	if got := decodeAssignment(out[0].MemberAssignment, 2); got.Wait != nil || !slices.Equal(got.Owners, []string{"a", "a"}) {
		t.Errorf("the current member got %+v", got)
	}
	fromNewer := Assignment{Version: version + 1, Placement: balancer.Balance([]balancer.Member{{URL: "a"}}, 2, 0)}
	for i, data := range [][]byte{out[1].MemberAssignment, out[2].MemberAssignment, fromNewer.encode("a", nil), nil} {
		if got := decodeAssignment(data, 2); got.Wait == nil || got.Wait.Reason != OtherVersion || len(got.Owners) != 2 {
			t.Errorf("assignment %d is read as %+v", i, got)
		}
	}
}

func TestLeaseEndsWithARebalanceThatGoesOnWithoutIt(t *testing.T) {
	now := time.Now()
	l := lease{session: 6 * time.Second, heard: now, settled: now.Add(-17 * time.Second)}
	if !l.holds(now) || l.holds(now.Add(time.Second)) {
		t.Error("heartbeats alone must keep the lease until the rebalance timeout, and no longer")
	}
}
