// Package balancer decides which instance should hold each partition. At each
// rebalance the leader of the Kafka group calls [Balance], and every member gets
// the same [routing.Table].
package balancer

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/routing"
)

// Member is what an instance tells the group about itself.
type Member struct {
	// URL is the advertised one. No two members of one [Balance] share it.
	URL string `json:"url"`
	// Leaving asks for its partitions to be handed over.
	Leaving bool `json:"leaving,omitempty"`
	// Generation is that of its last assignment. Of two members that claim one
	// partition, the later is believed.
	Generation int32 `json:"generation"`
	// Owned lists the partitions that it owns, or has not yet let go of.
	Owned []int32 `json:"owned,omitempty"`
	// Warm lists those that it follows closely enough to take over at once.
	Warm []int32 `json:"warm,omitempty"`
	// Held lists those of which it has some state, however old.
	Held []int32 `json:"held,omitempty"`
	// Full lists those that its disk has had no room for. While another member
	// has room, it gives these up, keeps the others that it owns, and gets no more.
	Full []int32 `json:"full,omitempty"`
}

// Placement is the outcome of one rebalance.
type Placement struct {
	routing.Table
	// Next holds, for each partition that is due to move, its next owner, and
	// otherwise "". That member joins again once it is warm.
	Next []string `json:"next"`
}

// Balance places partitions on members, and up to standbys further copies of
// each. It is one step towards loads that differ by at most one partition, and
// gets there with the fewest moves. Where state gives no reason to prefer a
// member, rendezvous hashing decides, so the order of members does not matter.
//
// A partition leaves a live owner in three rebalances. In the first, its next
// owner starts to follow it. Once that one is warm, the second leaves it
// without an owner, and the old one commits and lets go. The third gives it
// away. So no member is ever given a partition that another still claims.
//
// A partition that nobody claims goes at once to the member with the best copy,
// even if that overloads it. Generation is left for the caller to set.
func Balance(members []Member, partitions int32, standbys int) Placement {
	b := newBalancer(members, int(partitions))
	b.adoptOrphans()
	targets := b.targets()
	followers := b.followers(targets, standbys)

	out := Placement{
		Table: routing.Table{Owners: make([]string, partitions), Standbys: make([][]string, partitions)},
		Next:  make([]string, partitions),
	}
	for _, m := range b.all {
		out.Instances = append(out.Instances, m.URL)
	}
	for p, target := range targets {
		owner := b.ownerNow(p, target)
		if owner != nil {
			out.Owners[p] = owner.URL
		}
		if target != nil && target != owner {
			out.Next[p] = target.URL
			out.Standbys[p] = append(out.Standbys[p], target.URL)
		}
		for _, m := range followers[p] {
			if m != owner {
				out.Standbys[p] = append(out.Standbys[p], m.URL)
			}
		}
	}
	return out
}

// copyState ranks a member's copy of a partition by how soon it could serve.
type copyState int8

const (
	absent copyState = iota
	held
	warm
)

// candidate is a member during one Balance. Its slices are by partition.
type candidate struct {
	Member
	claims []bool
	copies []copyState
	scores []uint64
	load   int
}

type balancer struct {
	all, staying []*candidate // sorted by URL
	owners       []*candidate // by partition; nil if none
}

func newBalancer(members []Member, n int) *balancer {
	b := &balancer{owners: make([]*candidate, n)}
	for _, m := range members {
		b.all = append(b.all, newCandidate(m, n))
	}
	slices.SortFunc(b.all, func(x, y *candidate) int { return cmp.Compare(x.URL, y.URL) })
	for _, m := range b.all {
		if !m.Leaving {
			b.staying = append(b.staying, m)
		}
		for p, rival := range b.owners {
			if m.claims[p] && (rival == nil || m.Generation > rival.Generation) {
				b.owners[p] = m
			}
		}
	}
	full := func(m *candidate) bool { return len(m.Full) > 0 }
	if roomy := slices.DeleteFunc(slices.Clone(b.staying), full); len(roomy) > 0 {
		b.staying = roomy
	}
	for _, m := range b.owners {
		if m != nil {
			m.load++
		}
	}
	return b
}

// pinned reports whether p stays with an owner that takes no more.
func (b *balancer) pinned(p int) bool {
	m := b.owners[p]
	return m != nil && !m.Leaving && !slices.Contains(b.staying, m) && !slices.Contains(m.Full, int32(p))
}

func newCandidate(m Member, n int) *candidate {
	c := &candidate{Member: m, claims: make([]bool, n), copies: make([]copyState, n), scores: make([]uint64, n)}
	for p := range n {
		c.scores[p] = xxhash.Sum64String(strconv.Itoa(p) + " " + m.URL)
		c.claims[p] = slices.Contains(m.Owned, int32(p))
		switch {
		case c.claims[p] || slices.Contains(m.Warm, int32(p)):
			c.copies[p] = warm
		case slices.Contains(m.Held, int32(p)):
			c.copies[p] = held
		}
	}
	return c
}

// adoptOrphans gives each unclaimed partition of which a copy exists to the
// member with the best one.
func (b *balancer) adoptOrphans() {
	if len(b.staying) == 0 {
		return
	}
	for p, owner := range b.owners {
		if owner != nil {
			continue
		}
		best := slices.MaxFunc(b.staying, func(x, y *candidate) int {
			return cmp.Or(cmp.Compare(x.copies[p], y.copies[p]), cmp.Compare(y.load, x.load), cmp.Compare(x.scores[p], y.scores[p]))
		})
		if best.copies[p] != absent {
			b.owners[p] = best
			best.load++
		}
	}
}

// targets returns where each partition should end up; nil if nobody stays.
func (b *balancer) targets() []*candidate {
	n := len(b.owners)
	if len(b.staying) == 0 {
		return make([]*candidate, n)
	}

	// room is a member's fair share less its load. The odd partitions go to
	// those that have most already, which saves a move each.
	room := map[*candidate]int{}
	for _, m := range b.all {
		room[m] = -m.load
	}
	byLoad := slices.Clone(b.staying)
	slices.SortStableFunc(byLoad, func(x, y *candidate) int { return cmp.Compare(y.load, x.load) })
	dealt := 0
	for p, owner := range b.owners {
		if b.pinned(p) {
			room[owner]++
		} else {
			room[byLoad[dealt%len(byLoad)]]++
			dealt++
		}
	}

	targets := slices.Clone(b.owners)
	for _, o := range b.offers() {
		from := targets[o.partition]
		if room[o.member] > 0 && (from == nil || room[from] < 0) && !b.pinned(o.partition) {
			targets[o.partition] = o.member
			room[o.member]--
			room[from]++
		}
	}
	return targets
}

// ownerNow returns who owns p until the next rebalance, on its way to target.
func (b *balancer) ownerNow(p int, target *candidate) *candidate {
	owner := b.owners[p]
	switch {
	case target == nil || target == owner:
		return owner
	case owner == nil:
		return target
	case !owner.claims[p] && target.copies[p] >= owner.copies[p]:
		return target // an orphan need not go by way of a copy that is no better
	case target.copies[p] == warm:
		return nil
	}
	return owner
}

// followers picks each partition's standbys among all but its target.
func (b *balancer) followers(targets []*candidate, standbys int) [][]*candidate {
	followers := make([][]*candidate, len(targets))
	standbys = min(standbys, len(b.staying)-1)
	if standbys <= 0 {
		return followers
	}
	fair := (len(targets)*standbys + len(b.staying) - 1) / len(b.staying)
	load := map[*candidate]int{}
	offers := b.offers()
	// The last partitions may find room only at their own target. A standby
	// matters more than an even load, so the bound gives way.
	for missing, bound := len(targets)*standbys, fair; missing > 0; bound++ {
		for _, o := range offers {
			p, m := o.partition, o.member
			if len(followers[p]) < standbys && load[m] < bound && m != targets[p] && !slices.Contains(followers[p], m) {
				followers[p] = append(followers[p], m)
				load[m]++
				missing--
			}
		}
	}
	return followers
}

type offer struct {
	partition int
	member    *candidate
}

// offers pairs every partition with every staying member, best pairs first.
func (b *balancer) offers() []offer {
	var offers []offer
	for p := range b.owners {
		for _, m := range b.staying {
			offers = append(offers, offer{p, m})
		}
	}
	slices.SortStableFunc(offers, func(x, y offer) int {
		return cmp.Or(
			cmp.Compare(y.member.copies[y.partition], x.member.copies[x.partition]),
			cmp.Compare(y.member.scores[y.partition], x.member.scores[x.partition]))
	})
	return offers
}
