package instance

import (
	"context"
	"slices"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/kafka/balancer"
	"github.com/edge/edge/internal/kafka/group"
)

// handoverTimeout bounds the wait for successors if Close has no deadline.
const handoverTimeout = 30 * time.Second

// report tells the group what this instance holds.
func (i *Instance) report() balancer.Member {
	me := balancer.Member{URL: i.config.URL}
	for _, s := range i.view() {
		if s.full {
			me.Full = append(me.Full, s.number)
		}
		switch {
		case s.claimed:
			me.Owned = append(me.Owned, s.number)
		case s.open != nil && s.open.Warm():
			me.Warm = append(me.Warm, s.number)
		case s.onDisk:
			me.Held = append(me.Held, s.number)
		}
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	me.Leaving = i.leaving
	for _, s := range i.slots {
		s.reportedWarm = slices.Contains(me.Warm, s.number)
	}
	return me
}

// assigned records the outcome of a rebalance.
func (i *Instance) assigned(a group.Assignment) {
	me := i.config.URL
	var before group.Assignment
	edition := i.editionIn(a)
	i.update(func() {
		before, i.assignment = i.assignment, a
		if a.Wait != nil {
			i.edition = partition.Edition{}
		}
		i.learn(edition)
		for p, s := range i.slots {
			switch {
			case a.Wait != nil:
				s.become(bystander)
			case a.Owners[p] == me:
				s.become(owner)
			case slices.Contains(a.Standbys[p], me):
				s.become(follower)
			default:
				s.become(bystander)
			}
		}
	})
	for _, s := range i.view() {
		if s.open != nil {
			s.open.Reconsider()
		}
	}
	if a.Wait == nil && a.File == "" && a.Running.Plan != i.fingerprint && (before.Generation == 0 || before.File != "") {
		i.config.Log.Info("other instances have another pipeline file; the running pipeline goes on until all have the same")
	}
	if a.Wait != nil {
		if before.Wait == nil || before.Wait.Reason != a.Wait.Reason {
			i.config.Log.Warn("waiting: " + a.Wait.Message)
		}
	} else if owned := ownedBy(a, me); !slices.Equal(owned, ownedBy(before, me)) {
		i.config.Log.Info("rebalanced", "owns", owned, "instances", len(a.Instances))
		i.checkMemory()
	}
}

func ownedBy(a group.Assignment, url string) []int {
	var owned []int
	for p, owner := range a.Owners {
		if owner == url && a.Wait == nil {
			owned = append(owned, p)
		}
	}
	return owned
}

// become needs the instance's lock.
func (s *slot) become(r role) {
	if r == owner && s.role != owner {
		s.term++
		s.claimed = true
	}
	if r != bystander && s.role == bystander && s.hurry != nil {
		s.hurry()
	}
	s.role = r
	s.poke()
}

// lost gives up every partition, and the table, which is out of date. The copies
// stay open, so they are warm if the group gives them back.
func (i *Instance) lost() {
	i.update(func() {
		i.assignment = group.Assignment{Placement: balancer.Balance(nil, i.Partitions(), 0)}
		for _, s := range i.slots {
			s.claimed = false
			s.become(min(s.role, follower))
		}
	})
}

// handOver asks the group to move this instance's partitions, and serves them
// until it has.
func (i *Instance) handOver(ctx context.Context) {
	i.update(func() { i.leaving = true })
	if len(i.Table().Instances) < 2 {
		return
	}
	limit := handoverTimeout
	if deadline, ok := ctx.Deadline(); ok {
		limit = time.Until(deadline) / 2
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	i.member.Rejoin()
	for i.member.Alive() {
		changed := i.Changed()
		if i.handedOver() {
			return
		}
		select {
		case <-changed:
		case <-time.After(time.Second): // nothing announces a lapsed lease
		case <-ctx.Done():
			i.config.Log.Warn("stopping before every new owner has restored its state; some partitions pause until theirs has")
			return
		}
	}
}

// handedOver reports whether staying any longer would serve no query.
func (i *Instance) handedOver() bool {
	i.mu.RLock()
	a := i.assignment
	i.mu.RUnlock()
	if a.Staying == 0 || a.Wait != nil {
		return true
	}
	// Queries that wait here need the table that names the successors.
	if slices.Contains(a.Owners, "") {
		return false
	}
	return !slices.ContainsFunc(i.view(), func(s slot) bool {
		return s.claimed && s.role != owner || s.running()
	})
}

// Ready reports whether the instance should get queries, and whether a rolling
// deploy may go on: it is in the group, and has taken up its share. Partitions
// that come later don't make it unready, or one failover would take every
// survivor out of a load balancer.
//
// An instance that waits with a new plan is ready. It passes queries on to the
// owners, and a deploy that waited for it would never stop them.
func (i *Instance) Ready() bool {
	i.mu.RLock()
	a, leaving := i.assignment, i.leaving
	i.mu.RUnlock()
	if leaving || a.Generation == 0 || !i.member.Alive() || i.deleted.Load() != nil {
		return false
	}
	if a.Wait != nil {
		return a.Wait.Reason == group.OtherPlan
	}
	pending := func(s slot) bool {
		return a.Next[s.number] == i.config.URL || s.role == owner && (!s.running() || !i.serves(s.open))
	}
	if !i.settled.Load() && !slices.ContainsFunc(i.view(), pending) {
		i.settled.Store(true)
	}
	return i.settled.Load()
}
