// Package partition runs one state partition on Kafka: it restores the
// partition's file, follows its changelog as a standby, and owns it.
package partition

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/cluster/restore"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/txn"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
)

// Partition is this instance's copy of one state partition. Its methods are
// safe for concurrent use.
//
// Exactly-once rests on these invariants:
//
//   - The changelog is the truth. A commit's outputs, shuffle frames, rows and
//     checkpoint are one Kafka transaction, and input resumes only from a checkpoint.
//   - The file holds committed state alone. A batch reaches it after Kafka has
//     committed, and it is served or snapshotted only at a checkpoint that is proven whole.
//   - The transactional id decides who owns. An owner fences first and then reads
//     the changelog to its end, so it has seen every commit but its own. It commits
//     only under the producer epoch that it fenced with, or that its last commit gave it.
//   - One goroutine owns the engine, and at most one transaction is in flight.
//   - There is one way to recover. Any error or doubt drops the engine and the
//     producer, and the partition opens again as it would in a takeover.
type Partition struct {
	cfg    Config
	log    *slog.Logger
	disk   *restore.Disk // run's own
	memory atomic.Int64
	series *snapshot.Series // nil without snapshots

	ctx        context.Context // ends all work at once
	cancel     context.CancelFunc
	unclosed   context.Context // ends at Close: the work that it need not wait for
	interrupt  context.CancelFunc
	wake       chan struct{} // the role or the waiters changed
	done       chan struct{} // run has returned
	background sync.WaitGroup
	saving     chan struct{} // held while a snapshot is saved
	ceiling    int           // on a batch's memory, or 0; see pace; run's own
	refusal    error         // why the state can't switch to cfg.Plan; run's own
	// lastProducer is the last term's, and knows how its transactions ended; run's own.
	lastProducer *txn.Producer

	mu         sync.Mutex
	role       role
	earlyFence chan struct{} // closed once Own's fencing is over
	term       *term         // set from fencing until the owner has let go
	serving    bool
	warm       bool
	ended      error
	file       *restore.File // written only by run
	waiters    map[*waiter]struct{}
	shipped    []shipment
	status     Status
}

// role is what the caller wants of the partition.
type role uint8

const (
	roleStandby role = iota
	roleOwner
	roleClosed
)

// term is one spell of ownership.
type term struct {
	over   chan struct{}
	err    error            // why it ended without a last commit; valid once over
	writer *snapshot.Writer // set by the term's first commit

	errands chan errand
	resting chan struct{} // closed at the last cut
	unsaved atomic.Bool   // the bucket's last cut may lack something
	uploads atomic.Int32  // of cuts, under way or waiting

	// resigned is final, even if the partition is given back before the term has
	// ended: another owner may have committed in between.
	resigned atomic.Bool
}

// Start begins to restore the partition, and to follow it as a standby.
func Start(cfg Config) *Partition {
	cfg = cfg.withDefaults()
	p := &Partition{
		cfg:     cfg,
		log:     cfg.Log.With("partition", cfg.Partition),
		wake:    make(chan struct{}, 1),
		done:    make(chan struct{}),
		saving:  make(chan struct{}, 1),
		waiters: map[*waiter]struct{}{},
		status:  Status{Partition: cfg.Partition, State: Restoring},
	}
	if cfg.Snapshots != nil {
		p.series = cfg.Snapshots.Partition(cfg.Plan.Name, cfg.Partition)
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.unclosed, p.interrupt = context.WithCancel(p.ctx)
	p.SetMemory(cfg.Memory)
	p.disk = restore.NewDisk(p.ctx, restore.Config{
		Path:   filepath.Join(cfg.Dir, fmt.Sprintf("%d.sqlite", cfg.Partition)),
		Memory: p.storeMemory,
		Series: p.series, Snapshots: p.listSnapshots, StallTimeout: cfg.stallTimeout, Lose: p.lose,
		OnFile: p.setFile, OnProgress: func(r Restore) { p.update(func(s *Status) { s.Restore = r }) },
		AtStep: p.atStep, Log: p.log,
	})
	go p.run()
	return p
}

// Own makes this copy the owner as soon as it has caught up. With fenceFirst,
// for an old owner that is gone, it also fences at once: that owner's open
// transaction blocks every inbox that it touched.
func (p *Partition) Own(fenceFirst bool) {
	p.update(func(*Status) {
		if p.role != roleStandby || p.ended != nil {
			return
		}
		p.role = roleOwner
		if fenceFirst && p.term == nil {
			earlier, done := p.earlyFence, make(chan struct{})
			p.earlyFence = done
			p.background.Go(func() {
				defer close(done)
				if earlier != nil {
					<-earlier
				}
				p.fenceEarly()
			})
		}
	})
	p.poke()
}

// Follow commits what is processed, and makes this copy a standby. The
// handover's snapshot goes on in the background. After an error the copy is
// no owner either, and the next one repeats the work of the last batch.
func (p *Partition) Follow(ctx context.Context) error {
	return p.resign(roleStandby).wait(ctx)
}

// Close commits and snapshots if this copy is the owner, waits for a snapshot
// that is under way, and releases everything. When ctx ends it drops what is
// left of that, which loses nothing.
func (p *Partition) Close(ctx context.Context) error {
	defer context.AfterFunc(ctx, p.cancel)()
	t := p.resign(roleClosed)
	p.interrupt()
	err := t.wait(ctx)
	<-p.done
	if err == nil && t != nil {
		err = p.Status().Snapshot.Err
	}
	return err
}

// resign leaves the owner's role, and returns the term that this ends, if any.
func (p *Partition) resign(to role) (t *term) {
	p.update(func(*Status) {
		if p.role != roleClosed {
			p.role = to
		}
		t = p.term
		if t != nil {
			t.resigned.Store(true)
		}
		p.dismissWaiters(ErrNotReady)
	})
	p.poke()
	return t
}

func (t *term) wait(ctx context.Context) error {
	if t == nil {
		return nil
	}
	select {
	case <-t.over:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Read calls f with the committed state, which f must not keep. It needs the
// running owner or, if stale, any copy at a checkpoint. It returns
// [ErrNotReady] otherwise, or the error that stopped the partition.
func (p *Partition) Read(stale bool, f func(*sqlitestore.Store) error) error {
	p.mu.Lock()
	ended, running, file := p.ended, p.status.State == Running, p.file
	p.mu.Unlock()
	switch {
	case ended != nil:
		return ended
	case file == nil || !running && !stale:
		return ErrNotReady
	}
	err := file.Read(f)
	if errors.Is(err, sqlitestore.ErrCorrupt) {
		p.poke()
	}
	return err
}

func (p *Partition) setFile(f *restore.File) {
	p.update(func(s *Status) {
		p.file = f
		if f == nil {
			p.warm = false
		} else {
			s.Checkpoint = f.Store.Checkpoint()
		}
	})
}

func (p *Partition) atStep(step string) error { return p.cfg.AtStep(Step(step)) }

// Reconsider says that [Config.Terms] may have changed.
func (p *Partition) Reconsider() { p.poke() }

func (p *Partition) poke() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (p *Partition) wanted() role {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.role
}

// maxDenials is how many opens in a row may be refused a right before the
// partition stops. A broker that is starting may refuse one by mistake.
const maxDenials = 5

// run opens the partition again and again, until it is closed or must stop.
func (p *Partition) run() {
	defer close(p.done)
	ended := ErrNotReady
	var failures, denials int
	for p.wanted() != roleClosed {
		began := time.Now()
		err := p.open()
		if p.wanted() == roleClosed {
			break
		}
		if err == nil {
			failures, denials = 0, 0
			continue
		}
		if time.Since(began) > time.Minute {
			failures, denials = 0, 0
		}
		denials++
		if !broker.Denied(err) {
			denials = 0
		}
		if mustStop(err) || denials >= maxDenials {
			ended = fmt.Errorf("partition %d stopped: %w", p.cfg.Partition, err)
			p.log.Error("partition stopped", "error", err)
			break
		}
		p.note(err)
		broker.Sleep(p.unclosed, broker.Backoff(failures))
		failures++
	}
	p.update(func(s *Status) {
		p.ended, s.Err = ended, ended
		if errors.Is(ended, ErrNotReady) {
			s.Err = nil
		}
		p.dismissWaiters(ended)
	})
	// The handover's snapshot needs the file. Other background work is brief.
	p.background.Wait()
	p.cancel()
	p.disk.Close()
}

// open follows the changelog until this copy has taken over, and then owns the
// partition until the role changes.
func (p *Partition) open() error {
	producer, logEnd, err := p.follow(p.unclosed)
	if err != nil {
		return err
	}
	defer producer.Close()

	t := &term{over: make(chan struct{}), errands: make(chan errand), resting: make(chan struct{})}
	t.unsaved.Store(true)
	p.update(func(*Status) {
		if p.role == roleOwner {
			p.term = t
		}
	})
	if p.term == nil {
		return nil
	}
	p.lastProducer = producer
	t.err = p.own(producer, logEnd, t)
	p.update(func(s *Status) {
		p.term, p.serving = nil, false
		if p.role != roleClosed {
			s.Offsets = nil
		}
	})
	close(t.over)
	return t.err
}

// note logs err, and lets go of a file that it casts doubt on.
func (p *Partition) note(err error) {
	if errors.Is(err, broker.ErrTopicsChanged) {
		p.log.Info("reopening the partition", "reason", err)
		return
	}
	p.log.Warn("reopening the partition", "error", err)
	p.update(func(s *Status) { p.warm, s.Err, s.Reopens = false, err, s.Reopens+1 })
	p.disk.Doubt(err)
	p.cfg.OnFailure(err)
}
