package balancer_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/internal/kafka/balancer"
)

// cluster plays the members' part, and checks each rebalance.
type cluster struct {
	t          *testing.T
	random     *rand.Rand
	partitions int32
	standbys   int
	members    []balancer.Member
	joined     int
	last       balancer.Placement
	handovers  int
}

func newCluster(t *testing.T, seed uint64) *cluster {
	random := rand.New(rand.NewPCG(seed, 0))
	return &cluster{t: t, random: random, partitions: 1 + random.Int32N(32), standbys: random.IntN(3)}
}

func (c *cluster) join() {
	c.joined++
	c.members = append(c.members, balancer.Member{URL: fmt.Sprintf("http://host%d", c.joined)})
}

// rebalance runs one round. Each follower is then warm with the given chance.
func (c *cluster) rebalance(chance float64) {
	c.t.Helper()
	got := balancer.Balance(c.members, c.partitions, c.standbys)
	c.random.Shuffle(len(c.members), func(i, j int) { c.members[i], c.members[j] = c.members[j], c.members[i] })
	if diff := cmp.Diff(got, balancer.Balance(c.members, c.partitions, c.standbys)); diff != "" {
		c.t.Fatalf("the order of members matters:\n%s", diff)
	}
	for p := range c.partitions {
		c.checkPartition(p, got)
	}
	for i, m := range c.members {
		next := balancer.Member{URL: m.URL, Leaving: m.Leaving, Held: slices.Concat(m.Held, m.Owned)}
		for p := range c.partitions {
			follows := slices.Contains(got.Standbys[p], m.URL)
			switch {
			case got.Owners[p] == m.URL:
				next.Owned = append(next.Owned, p)
			case slices.Contains(m.Owned, p), follows && (slices.Contains(m.Warm, p) || c.random.Float64() < chance):
				next.Warm = append(next.Warm, p)
			case follows:
				next.Held = append(next.Held, p)
			}
		}
		c.members[i] = next
	}
	c.last = got
}

func (c *cluster) checkPartition(p int32, got balancer.Placement) {
	c.t.Helper()
	var claimant string
	var warm []string
	staying := 0
	for _, m := range c.members {
		if slices.Contains(m.Owned, p) {
			claimant = m.URL
		}
		if !m.Leaving {
			staying++
			if slices.Contains(m.Warm, p) {
				warm = append(warm, m.URL)
			}
		}
	}
	switch owner := got.Owners[p]; {
	case claimant != "" && owner == "":
		c.handovers++
		if !slices.Contains(warm, got.Next[p]) {
			c.t.Fatalf("partition %d is taken from %s for %q, which is not warm", p, claimant, got.Next[p])
		}
	case claimant != "" && owner != claimant:
		c.t.Fatalf("partition %d is given to %s while %s claims it", p, owner, claimant)
	case claimant == "" && staying > 0 && owner == "":
		c.t.Fatalf("partition %d is left without an owner", p)
	case claimant == "" && len(warm) > 0 && !slices.Contains(warm, owner):
		c.t.Fatalf("partition %d goes to %s although %v are warm", p, owner, warm)
	case owner != "" && slices.Contains(got.Standbys[p], owner):
		c.t.Fatalf("partition %d has its owner as a standby", p)
	}
}

// settle rebalances until nothing is due to move, and checks the outcome.
func (c *cluster) settle() {
	c.t.Helper()
	for round := 0; ; round++ {
		c.rebalance(1)
		if !slices.ContainsFunc(c.last.Next, func(url string) bool { return url != "" }) {
			break
		}
		if round == 12 {
			c.t.Fatalf("still moving after %d rounds: %+v", round, c.last)
		}
	}
	var loads []int
	for _, m := range c.members {
		if !m.Leaving {
			loads = append(loads, len(m.Owned))
		} else if len(m.Owned) > 0 {
			c.t.Fatalf("%s is leaving and keeps %v", m.URL, m.Owned)
		}
	}
	if slices.Max(loads)-slices.Min(loads) > 1 {
		c.t.Fatalf("loads are %v", loads)
	}
	for p, standbys := range c.last.Standbys {
		if want := min(c.standbys, len(loads)-1); len(standbys) != want {
			c.t.Fatalf("partition %d has standbys %v, want %d", p, standbys, want)
		}
	}
	settled := c.last.Owners
	c.rebalance(1)
	if !slices.Equal(settled, c.last.Owners) {
		c.t.Fatalf("a rebalance with no cause changes owners from %v to %v", settled, c.last.Owners)
	}
}

func TestBalanceIsSafeAndSettlesAfterAnyHistory(t *testing.T) {
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newCluster(t, seed)
			for range 15 {
				switch event := c.random.IntN(6); {
				case event < 2 || len(c.members) == 0:
					c.join()
				case event == 2:
					c.members = c.members[1:]
				case event == 3:
					c.members[0].Leaving = true
				}
				c.rebalance(0.5)
			}
			c.join()
			c.settle()
		})
	}
}

func TestJoinMovesOnlyTheNewcomersShare(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			c := newCluster(t, seed)
			c.standbys = 0
			c.join()
			c.settle()
			for range 6 {
				c.handovers = 0
				c.join()
				c.settle()
				if want := int(c.partitions) / len(c.members); c.handovers != want {
					t.Fatalf("%d of %d partitions moved to member %d, want %d", c.handovers, c.partitions, len(c.members), want)
				}
			}
		})
	}
}

func TestBalance(t *testing.T) {
	for name, test := range map[string]struct {
		members      []balancer.Member
		owners, next []string
	}{
		"nobody": {nil, []string{"", ""}, []string{"", ""}},
		"files on disk decide a cold start": {
			[]balancer.Member{{URL: "a", Held: []int32{1}}, {URL: "b", Held: []int32{0}}},
			[]string{"b", "a"}, []string{"", ""},
		},
		"a restarted member gets back what it has on disk": {
			[]balancer.Member{{URL: "a", Owned: []int32{0, 1}}, {URL: "b", Held: []int32{1}}},
			[]string{"a", "a"}, []string{"", "b"},
		},
		"the later claim wins": {
			[]balancer.Member{{URL: "a", Generation: 3, Owned: []int32{0, 1}}, {URL: "b", Generation: 4, Owned: []int32{0}}},
			[]string{"b", "a"}, []string{"", ""},
		},
		"when all leave, each keeps its own": {
			[]balancer.Member{{URL: "a", Leaving: true, Owned: []int32{0}, Warm: []int32{1}}, {URL: "b", Leaving: true, Owned: []int32{1}}},
			[]string{"a", "b"}, []string{"", ""},
		},
		"partitions that don't exist are ignored": {
			[]balancer.Member{{URL: "a", Owned: []int32{-1, 7}}},
			[]string{"a", "a"}, []string{"", ""},
		},
	} {
		got := balancer.Balance(test.members, 2, 0)
		if !slices.Equal(got.Owners, test.owners) || !slices.Equal(got.Next, test.next) {
			t.Errorf("%s: owners %q and next %q, want %q and %q", name, got.Owners, got.Next, test.owners, test.next)
		}
	}
}

func TestAFullMemberGivesUpOnlyWhatDoesNotFit(t *testing.T) {
	a := balancer.Member{URL: "a", Owned: []int32{0, 1, 2}, Full: []int32{1}}
	b := balancer.Member{URL: "b", Owned: []int32{3, 4, 5}}
	expect := func(want ...string) {
		t.Helper()
		if got := balancer.Balance([]balancer.Member{a, b}, 6, 0).Next; !slices.Equal(got, want) {
			t.Fatalf("the next owners are %q, want %q", got, want)
		}
	}
	expect("", "b", "", "", "", "")
	b.Full = []int32{1}
	expect("", "", "", "", "", "")
	a.Owned, b.Owned, b.Full = []int32{0, 2}, []int32{1, 3, 4, 5}, nil
	expect("", "", "", "", "", "")
}
