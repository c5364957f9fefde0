// Package safeguard keeps an instance from starting on a Kafka that doesn't hold
// its pipeline's state: one that has lost it, or where a recovery is half done.
package safeguard

import (
	"context"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

// Job is a command that rewrites the changelog.
type Job int64

// The jobs. Their numbers are part of the stored format.
const (
	None Job = iota
	Recover
	Resize
)

func (j Job) String() string { return [...]string{"", "edge recover", "edge resize"}[j] }

// Lock says that a job has begun and not finished.
//
// It is a topic that stands in for the shuffle topic, with settings that every
// release of edge refuses to run on. Creating a topic is one step, which needs no
// right that the job doesn't need anyway, and is seen by instances that have no bucket.
type Lock struct {
	Job Job
	cut uint32
}

// A lock is spelt as its topic's retention.ms, in centuries that nobody would choose.
const (
	lockSetting = "retention.ms"
	lockBase    = 9_000_000_000_000
	lockStep    = 10_000_000_000
)

// NewLock returns the lock of a job that starts from a cut.
func NewLock(job Job, from snapshot.Cut) Lock {
	return Lock{job, crc32.ChecksumIEEE(fmt.Append(nil, from.ChangelogID, " ", from.Number))}
}

// From reports whether the job started from c.
func (l Lock) From(c snapshot.Cut) bool { return l == NewLock(l.Job, c) }

// Mark adds the lock to a topic's settings.
func (l Lock) Mark(s topics.Settings) {
	s[lockSetting] = strconv.FormatInt(lockBase+int64(l.Job)*lockStep+int64(l.cut), 10)
}

// Unmark removes any lock from a topic's settings.
func Unmark(s topics.Settings) { delete(s, lockSetting) }

// ReadLock returns the pipeline's lock, whose Job is [None] if there is none.
func ReadLock(ctx context.Context, c broker.Client, p *plan.Plan) (Lock, error) {
	if _, found, err := topics.Find(ctx, c, p.Shuffle()); !found {
		return Lock{}, err
	}
	s, err := topics.OwnSettings(ctx, c, p.Shuffle())
	n, _ := strconv.ParseInt(s[lockSetting], 10, 64) // What is no number is no lock.
	if job := Job((n - lockBase) / lockStep); job == Recover || job == Resize {
		return Lock{job, uint32(n % lockStep)}, err
	}
	return Lock{}, err
}

// CheckUnlocked fails if a job is half done.
func CheckUnlocked(ctx context.Context, c broker.Client, p *plan.Plan) error {
	lock, err := ReadLock(ctx, c, p)
	if err != nil || lock.Job == None {
		return err
	}
	return broker.Stopf("`%s` has begun on %q and has not finished, so Kafka holds only part of the state: wait for it, or run it again", lock.Job, p.Name)
}
