package partition

import (
	"time"

	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/state"
)

// State is what a copy of a partition is doing.
type State string

// The states.
const (
	Running   State = "running"   // the owner, answering and processing
	Restoring State = "restoring" // catching up, as a standby or to own
	Standby   State = "standby"   // warm, and following the changelog
	// Disconnected is what an instance that is cut off from Kafka says of its copies.
	Disconnected State = "disconnected"
	Stopped      State = "stopped" // closed, or ended by Status.Err
)

// Status is a moment's view of a partition. Callers must not modify its maps.
type Status struct {
	Partition int32
	State     State
	// Err is why the partition stopped or, in another state, why it is reopening.
	Err     error
	Edition Edition
	// Refused says that the state can't switch to the instance's file. Err says why.
	Refused bool
	// Lag counts the source records that an owner has yet to commit, repartitioned ones too,
	// or the changelog offsets that another copy has yet to read.
	Lag int64
	// InTransit counts records that it has just repartitioned, and that may not be in their receivers' Lag yet.
	InTransit  int64
	Restore    Restore
	Snapshot   SnapshotStatus
	Checkpoint state.Checkpoint
	// Offsets are an owner's committed source offsets, and any markers after them.
	// They outlast its Close.
	Offsets Offsets
	// Commits took CommitTime in all, and the latest took LastCommit.
	Commits                int64
	CommitTime, LastCommit time.Duration
	// LastPause is how long the latest cut stopped the sources.
	LastPause time.Duration
	// Reopens counts the errors that the partition has recovered from.
	Reopens  int64
	FileSize int64
}

// ShownLag is the lag that clients are told, which covers records in transit.
func (s Status) ShownLag() int64 { return max(s.Lag, s.InTransit) }

// Restore says how this copy came by its rows.
type Restore = restore.Progress

// The values of Restore.From.
const (
	FromDisk      = restore.FromDisk
	FromSnapshot  = restore.FromSnapshot
	FromChangelog = restore.FromChangelog
	FromEmpty     = restore.FromEmpty
)

// SnapshotStatus describes the newest snapshot known to this copy.
type SnapshotStatus struct {
	// Time is zero if there is none.
	Time time.Time
	// Offset is the changelog offset from which a restore would replay.
	Offset int64
	// CutOffset is the same for this copy's latest part of a cut.
	CutOffset int64
	// Saved and Failures count this copy's attempts. Err is set if the last one failed.
	Saved, Failures int64
	Err             error
}

// Status never waits for Kafka or the bucket.
func (p *Partition) Status() Status {
	p.mu.Lock()
	s, f := p.status, p.file
	s.InTransit = p.inTransit()
	p.mu.Unlock()
	if f != nil {
		s.FileSize = f.Store.Size()
	}
	return s
}

// Warm reports whether this copy could take over with next to no replay.
func (p *Partition) Warm() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.warm
}

// update changes what p.mu guards, derives the state, and announces a change of it.
func (p *Partition) update(change func(*Status)) {
	p.mu.Lock()
	was, wasWarm := p.status, p.warm
	change(&p.status)
	switch {
	case p.ended != nil:
		p.status.State, p.warm = Stopped, false
	case p.serving && !p.term.resigned.Load():
		p.status.State = Running
	case p.warm && p.role != roleOwner:
		p.status.State = Standby
	default:
		p.status.State = Restoring
	}
	changed := p.status.State != was.State || p.status.Edition != was.Edition || p.status.Refused != was.Refused || p.warm != wasWarm
	p.mu.Unlock()
	if changed {
		p.cfg.OnChange()
	}
}

// Offsets holds an offset by topic and partition.
type Offsets = broker.Offsets
