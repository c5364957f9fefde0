package instance

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
)

// releaseTimeout bounds an owner's last commit, during which its partition
// answers nowhere. It is as long as a transaction may take.
const releaseTimeout = 10 * time.Second

// role is what the group wants this instance to be for a partition.
type role uint8

const (
	bystander role = iota
	follower
	owner
)

// slot is this instance's dealings with one partition.
type slot struct {
	number int32
	wake   chan struct{}

	// The group sets these.
	role role
	// term counts the times that role has become owner. What an earlier term
	// knew may be out of date, since another instance can have owned it between.
	term int
	// claimed lasts from being made owner until the partition has let go.
	claimed bool
	// reportedWarm is what the group was last told.
	reportedWarm bool
	// hurry ends the wait for a closing partition when it is wanted again.
	hurry context.CancelFunc

	// full says that the partition has lately not fitted on the disk.
	full bool

	// Only tend sets these.
	open      *partition.Partition
	ownedTerm int // the term in which open was told to own; 0 while it follows
	onDisk    bool
	closeErr  error
	closedAt  partition.Offsets // of its last commit, if it was owned until the instance closed
}

// owned returns the partition if it is this instance's, as far as it knows.
func (s *slot) owned() *partition.Partition {
	if s.role == owner && s.ownedTerm == s.term {
		return s.open
	}
	return nil
}

// running must be called on a copy, without the instance's lock.
func (s *slot) running() bool {
	return s.owned() != nil && s.open.Status().State == partition.Running
}

func (s *slot) poke() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// tend moves a partition towards its role, one step at a time, until Close.
func (i *Instance) tend(s *slot) {
	var expiry <-chan time.Time
	for i.life.Err() == nil {
		if s.open != nil {
			i.watchEdition(s.open)
		}
		i.mu.RLock()
		now := *s
		ownedElsewhere := s.role == bystander && i.assignment.Wait == nil && i.assignment.Owners[s.number] != ""
		isNext := s.role == follower && i.assignment.Next[s.number] == i.config.URL
		// An old owner stays warm until the new one is named, which may yet fail.
		unwanted := s.role == bystander && (ownedElsewhere || i.assignment.Wait != nil)
		i.mu.RUnlock()

		if !ownedElsewhere {
			expiry = nil
		}
		switch {
		case now.ownedTerm != 0 && now.owned() == nil, now.claimed && now.role != owner:
			i.letGo(s)
		case now.open == nil && now.role != bystander:
			i.openPartition(s)
		case now.role == owner && now.ownedTerm == 0:
			// The old owner has let go or left, so there is nobody to spare by
			// catching up first, and its open transaction may block inboxes.
			now.open.Own(true)
			i.update(func() { s.ownedTerm = now.term })
		case now.open != nil && unwanted:
			if err := i.closePartition(s); err != nil {
				i.config.Log.Warn("a partition that has moved away did not close cleanly", "error", err)
			}
		case ownedElsewhere && now.onDisk && now.full:
			i.removeFiles(s)
		default:
			if isNext && !now.reportedWarm && now.open.Warm() {
				i.member.Rejoin()
			}
			if ownedElsewhere && now.onDisk && expiry == nil {
				expiry = time.After(i.config.KeepMoved)
			}
			select {
			case <-s.wake:
			case <-i.life.Done():
			case <-expiry:
				expiry = nil
				i.removeFiles(s)
			}
		}
	}
	if open := s.open; open != nil {
		err := i.closePartition(s)
		offsets := open.Status().Offsets
		i.update(func() { s.closeErr, s.closedAt = err, offsets })
	}
}

// update changes slots under the lock, and tells whoever waits.
func (i *Instance) update(change func()) {
	i.mu.Lock()
	change()
	i.mu.Unlock()
	i.announce()
}

func (i *Instance) openPartition(s *slot) {
	c := i.config
	open := partition.Start(partition.Config{
		Plan: c.Plan, Plans: i.plans, Terms: i.terms, SilentBucket: i.unsure.Load, Partition: s.number, Partitions: i.Partitions(), Dir: i.dir.of(s.number),
		Checkpoints: i.latestCheckpoints, Kafka: i.pool, Fetcher: i.fetcher, Snapshots: c.Snapshots, Formats: c.Formats, Memory: i.memoryShare(),
		CommitInterval: c.CommitInterval, SnapshotInterval: c.SnapshotInterval, AcceptLoss: c.AcceptLoss,
		StillOurs: func(ctx context.Context) bool { return i.stillOurs(ctx, s) },
		OnChange: func() {
			s.poke()
			i.announce()
		},
		OnFailure: func(err error) { i.noteFailure(s, err) },
		Log:       c.Log, AtStep: c.atStep,
	})
	i.update(func() { s.open, s.onDisk = open, true })
	i.shareMemory()
}

// stillOurs is the permission to fence. It needs the group's word from after the
// question, or a member that was paused could fence its own successor.
func (i *Instance) stillOurs(ctx context.Context, s *slot) bool {
	term := func() int {
		i.mu.RLock()
		defer i.mu.RUnlock()
		if s.role != owner {
			return 0
		}
		return s.term
	}
	before := term()
	return before != 0 && i.member.Confirm(ctx) && term() == before
}

// letGo commits and stops owning, and then tells the group.
func (i *Instance) letGo(s *slot) {
	if s.ownedTerm != 0 {
		ctx, cancel := context.WithTimeout(i.cleanup, releaseTimeout)
		defer cancel()
		if err := s.open.Follow(ctx); err != nil {
			i.config.Log.Warn("the last commit before a handover failed; the next owner repeats that work", "partition", s.number, "error", err)
		}
	}
	var released bool
	i.update(func() {
		released = s.claimed && s.role != owner
		s.ownedTerm, s.claimed = 0, s.role == owner
	})
	if released {
		i.member.Rejoin()
	}
}

func (i *Instance) closePartition(s *slot) error {
	ctx, cancel := context.WithCancel(i.cleanup)
	defer cancel()
	open := s.open
	i.update(func() { s.open, s.ownedTerm, s.hurry = nil, 0, cancel })
	err := open.Close(ctx)
	i.shareMemory()
	if err != nil {
		return fmt.Errorf("closing partition %d: %w", s.number, err)
	}
	return nil
}

func (i *Instance) removeFiles(s *slot) {
	i.update(func() { s.onDisk = false })
	if err := os.RemoveAll(i.dir.of(s.number)); err != nil {
		i.config.Log.Warn("cannot remove the files of a partition that has moved away", "partition", s.number, "error", err)
	}
}

// view copies the slots, so that their partitions can be asked without the lock.
func (i *Instance) view() []slot {
	i.mu.RLock()
	defer i.mu.RUnlock()
	view := make([]slot, len(i.slots))
	for p, s := range i.slots {
		view[p] = *s
	}
	return view
}
