//go:build linux

package faults

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/test/realkafka"
)

// A fault returns once it has provably struck, and has been undone.
type fault struct {
	name   string
	reach  reach
	inject func(scene) error
}

// reach says what a fault needs to itself.
type reach int

const (
	oneMember reach = iota
	broker
	brokerAlone // This one and the next take a round of their own.
	everyone
)

// scene is what a fault has to work with.
type scene struct {
	*cluster
	kafka *realkafka.Cluster
	rng   *rand.Rand
	// victim owns a partition. Nothing is done to witness.
	victim, witness *member
}

var faults = []fault{
	{"SIGKILL before a commit is sent", oneMember, killAt(partition.StepFrozen)},
	{"SIGKILL in an open transaction", oneMember, killAt(partition.StepProduced)},
	{"SIGKILL between Kafka's commit and the file's", oneMember, killAt(partition.StepCommitted)},
	{"SIGKILL after a commit", oneMember, killAt(partition.StepApplied)},
	{"SIGKILL between the rounds of a cut", oneMember, killAt(partition.StepMarked)},
	{"SIGKILL at the end of a cut", oneMember, killAt(partition.StepReached)},
	{"SIGKILL before an upload", oneMember, killAt(partition.StepImaged)},
	{"SIGKILL before pruning", oneMember, killAt(partition.StepSaved)},
	{"SIGKILL after a download", oneMember, killRestoreAt(partition.StepDownloaded, fair)},
	{"SIGKILL in a replay", oneMember, killRestoreAt(partition.StepLoaded, down)},
	{"SIGKILL after fencing", oneMember, killRestoreAt(partition.StepFenced, fair)},
	{"SIGKILL after a restore", oneMember, killRestoreAt(partition.StepRestored, fair)},
	{"SIGTERM", oneMember, func(s scene) error { s.victim.stop(); return s.victim.start() }},
	{"a join", oneMember, join},
	{"a wiped disk", oneMember, func(s scene) error { s.victim.kill(); return cmp.Or(s.victim.wipe(), s.victim.start()) }},
	{"corrupt files", oneMember, damage(scribble)},
	{"truncated files", oneMember, damage(func(rng *rand.Rand, data []byte) []byte { return data[:rng.IntN(len(data))] })},
	{"a full disk", oneMember, fillDisk},
	{"a zombie about to send", oneMember, zombieAt(partition.StepFrozen)},
	{"a zombie in an open transaction", oneMember, zombieAt(partition.StepProduced)},
	{"a lost answer to EndTxn", oneMember, befall(mishap{key: kmsg.EndTxn})},
	{"a lost answer to Produce", oneMember, befall(mishap{key: kmsg.Produce})},
	{"a refused Produce", oneMember, befall(mishap{key: kmsg.Produce, garble: true})},
	{"cut off from Kafka", oneMember, cutOff},
	{"S3 down", oneMember, restoreIn(down)},
	{"S3 slow", oneMember, restoreIn(slow)},
	{"S3 cutting responses", oneMember, restoreIn(cutting)},
	{"SIGKILL of the broker", broker, restartBroker((*realkafka.Node).Kill)},
	// As it stops, Kafka may drop a commit's markers. If the owner and its file go too, the partition rightly stops.
	{"SIGTERM to the broker", brokerAlone, restartBroker((*realkafka.Node).Stop)},
	{"SIGKILL before a switch is decided", everyone, killSwitchAt(partition.StepMarked)},
	{"SIGKILL after a switch is decided", everyone, killSwitchAt(partition.StepDecided)},
	{"SIGKILL of all", everyone, func(s scene) error { return s.restartAll(func() error { return nil }) }},
	{"a flipped byte in the newest snapshot, and all disks wiped", everyone, flipAndWipe},
}

func killAt(step partition.Step) func(scene) error {
	return func(s scene) error {
		if err := s.await("the step "+string(step), s.victim.at(step, s.victim.kill)); err != nil {
			return err
		}
		return s.victim.start()
	}
}

// restoreUntil has the victim restore onto an empty disk until met holds. The
// first restore may not do, as when compaction has left the changelog whole.
func (s scene) restoreUntil(what string, arm func() (met func() bool)) error {
	m := s.victim
	for range 10 {
		m.stop()
		met := arm()
		if err := cmp.Or(m.wipe(), m.start()); err != nil {
			return err
		}
		if err := s.await(m.name+" has restored", func() bool { return !m.up() && met() || s.get(m.url+"/readyz", nil) == nil }); err != nil || met() {
			return err
		}
		m.tap.trap.Store(nil)
	}
	return errors.New("no restore met " + what)
}

func killRestoreAt(step partition.Step, w weather) func(scene) error {
	return func(s scene) error {
		m := s.victim
		err := s.restoreUntil("the step "+string(step), func() func() bool {
			m.gateway.set(w)
			return m.at(step, m.kill)
		})
		m.gateway.set(fair)
		if err != nil {
			return err
		}
		return m.start()
	}
}

// restoreIn has the victim restore, and then process, with a bad bucket.
func restoreIn(w weather) func(scene) error {
	return func(s scene) error {
		m := s.victim
		defer func() { m.gateway.set(fair) }()
		if err := s.restoreUntil("the bad bucket", func() func() bool { return m.gateway.set(w) }); err != nil {
			return err
		}
		return s.await(m.name+" commits", m.at(partition.StepApplied, func() {}))
	}
}

func join(s scene) error {
	m := s.members[len(s.members)-1]
	if err := m.start(); err != nil {
		return err
	}
	defer m.stop()
	return s.await(m.name+" commits", m.at(partition.StepApplied, func() {}))
}

// damage changes each of a killed victim's files, logs included.
func damage(change func(*rand.Rand, []byte) []byte) func(scene) error {
	return func(s scene) error {
		s.victim.kill()
		files, err := filepath.Glob(filepath.Join(s.victim.dir, "*", "*", "*.sqlite*"))
		if len(files) == 0 {
			return cmp.Or(err, errors.New("no file to damage"))
		}
		for _, file := range files {
			data, err := os.ReadFile(file)
			if err == nil && len(data) > 0 {
				err = os.WriteFile(file, change(s.rng, data), 0o600)
			}
			if err != nil {
				return err
			}
		}
		return s.victim.start()
	}
}

func scribble(rng *rand.Rand, data []byte) []byte {
	for range 1 + rng.IntN(20) {
		data[rng.IntN(len(data))] ^= 1 << rng.IntN(8)
	}
	return data
}

// fillDisk lets the victim write to no file beyond its first page. A commit or a snapshot may be the first to fail.
func fillDisk(s scene) error {
	pid, failed := s.victim.current().Process.Pid, s.victim.logs("the disk has no room for a partition")
	var before unix.Rlimit
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &before); err != nil {
		return err
	}
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 4096, Max: before.Max}, nil); err != nil {
		return err
	}
	if err := errors.Join(s.await("the disk is found full", failed), unix.Prlimit(pid, unix.RLIMIT_FSIZE, &before, nil)); err != nil {
		return err
	}
	// It turns partitions down for ten minutes now, unless it is restarted.
	s.victim.stop()
	return s.victim.start()
}

// awaitSuccessors returns once the victim has lost its partitions, and every count
// that it holds has been outgrown in some answer. What it says from then on is judged by that.
func (s scene) awaitSuccessors() error {
	err := s.await(s.victim.name+" has successors", func() bool {
		status := s.witness.status()
		return status.Complete && len(owned(status, s.victim)) == 0
	})
	if err != nil {
		return err
	}
	return s.awaitFresh(s.witness)
}

func zombieAt(step partition.Step) func(scene) error {
	return func(s scene) error {
		m := s.victim
		if err := s.await("the step "+string(step), m.at(step, func() { m.signal(syscall.SIGSTOP) })); err != nil {
			return err
		}
		defer m.signal(syscall.SIGCONT)
		var before []int64
		if err := s.await("the inboxes' starts are known", func() bool { before = s.inboxStarts(); return before != nil }); err != nil {
			return err
		}
		if err := s.awaitSuccessors(); err != nil {
			return err
		}
		if err := s.await("an inbox is trimmed", func() bool { now := s.inboxStarts(); return now != nil && !slices.Equal(now, before) }); err != nil {
			return err
		}
		// These queries are waiting in its sockets when it wakes.
		dropped := m.logs("dropped from the group")
		time.AfterFunc(100*time.Millisecond, func() { m.signal(syscall.SIGCONT) })
		s.askAll(m, time.Second)
		return s.await("the zombie learns of its fate", dropped)
	}
}

func (c *cluster) inboxStarts() []int64 {
	listed, err := c.Admin().ListStartOffsets(c.ctx, c.plan.Shuffle())
	if err != nil || listed.Error() != nil {
		return nil
	}
	starts := make([]int64, c.plan.Partitions)
	for p, o := range listed[c.plan.Shuffle()] {
		starts[p] = o.Offset
	}
	return starts
}

func befall(what mishap) func(scene) error {
	return func(s scene) error {
		pending, reopens := &s.victim.tap.mishaps, s.victim.logs("reopening the partition")
		// A repeated Produce is harmless. The other mishaps leave a transaction in doubt.
		harmless := what.key == kmsg.Produce && !what.garble
		pending.Store(new(what))
		struck := false
		return s.await("the mishap is noticed", func() bool {
			struck = struck || pending.Load() == nil
			if struck && (harmless || reopens()) {
				pending.Store(nil)
				return true
			}
			// A broker may ask for a request again without having looked at its records.
			if what.garble && struck {
				pending.CompareAndSwap(nil, new(what))
			}
			return false
		})
	}
}

func cutOff(s scene) error {
	s.victim.tap.cut.Store(true)
	defer s.victim.tap.cut.Store(false)
	if err := s.awaitSuccessors(); err != nil {
		return err
	}
	s.askAll(s.victim, time.Second)
	return nil
}

func restartBroker(takeDown func(*realkafka.Node)) func(scene) error {
	return func(s scene) error {
		s.brokerUp.Lock()
		defer s.brokerUp.Unlock()
		takeDown(s.kafka.Nodes[0])
		s.kafka.Restart()
		return nil
	}
}

// restartAll kills every member, calls meanwhile, and starts them with or without standbys in turn.
func (s scene) restartAll(meanwhile func() error) error {
	_ = each(s.regulars(), func(m *member) error { m.kill(); return nil })
	if err := meanwhile(); err != nil {
		return err
	}
	s.standbys = 1 - s.standbys
	return each(s.regulars(), (*member).start)
}

func flipAndWipe(s scene) error {
	p := s.rng.Int32N(int32(s.plan.Partitions))
	err := s.await("there is a snapshot", func() bool {
		status := s.witness.status()
		return status.Complete && status.Partitions[p].Snapshot != nil && status.Partitions[p].Snapshot.Time != ""
	})
	if err != nil {
		return err
	}
	var noticed []func() bool
	for _, m := range s.regulars() {
		noticed = append(noticed, m.logs("cannot use a snapshot"))
	}
	if err := s.restartAll(func() error { return cmp.Or(each(s.members, (*member).wipe), s.flipByte(s.ctx, p)) }); err != nil {
		return err
	}
	return s.await("the damage is noticed", func() bool { return slices.ContainsFunc(noticed, func(f func() bool) bool { return f() }) })
}
