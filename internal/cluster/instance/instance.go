// Package instance runs one member of a pipeline's cluster: it joins the group,
// and owns or follows the partitions that the group gives it.
//
// A rebalance only records what is wanted of each partition. A goroutine per
// partition then gets it there, so the group never waits for a restore, and a
// partition whose role is unchanged notices nothing.
package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/kafka/balancer"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/group"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
	"github.com/edge/edge/snapshot"
)

var errClosed = errors.New("the instance is closed")

// Config describes an instance.
type Config struct {
	// Plan is the instance's own file. Until all members have it, the stored plan runs.
	Plan *plan.Plan
	// URL is where the other instances reach this one, and its name among them.
	URL     string
	Brokers []string
	// Kafka is applied to every client.
	Kafka []kgo.Opt
	// Explain, if set, returns the mistake in Kafka that made a first request to brokers fail, or nil.
	Explain func(ctx context.Context, brokers []string, err error) error
	// StateDir gets a folder named after the pipeline.
	StateDir string
	// KeepMoved is how long the files of a partition that has moved away are kept,
	// in case it comes back. The default is ten minutes.
	KeepMoved time.Duration
	// Snapshots may be nil.
	Snapshots *snapshot.Repository
	Formats   *format.Env
	Standbys  int
	// Memory, in bytes, is shared among the partitions held.
	Memory                           int
	CommitInterval, SnapshotInterval time.Duration
	ReplicationFactor                int
	AcceptLoss                       bool
	Log                              *slog.Logger

	atStep func(partition.Step) error
}

// Instance is a running member. It is safe for concurrent use.
type Instance struct {
	config  Config
	kafka   []kgo.Opt
	pool    *broker.Pool
	fetcher *fetch.Fetcher
	admin   *kadm.Client
	dir     *stateDir
	member  *group.Member
	slots   []*slot

	plans       *partition.Plans
	fingerprint string // of config.Plan
	served      atomic.Pointer[plan.Plan]

	// life ends the background work; cleanup ends that of closing partitions.
	life, cleanup       context.Context
	endLife, abandon    context.CancelFunc
	running, publishing sync.WaitGroup
	stopPublishing      chan struct{}
	close               sync.Once
	closeErr            error

	appender appender
	unsure   atomic.Bool           // whether this may be a lost pipeline, started from nothing
	deleted  atomic.Pointer[error] // set while an internal topic is missing
	settled  atomic.Bool           // it has been ready once

	// mu guards what follows, and the slots' fields. It is never held during a
	// call to a partition or the group.
	mu         sync.RWMutex
	assignment group.Assignment
	edition    partition.Edition // the latest stored one that is known; zero if none is
	before     *plan.Plan
	leaving    bool
	changed    chan struct{}
}

// Start checks the state directory, the brokers and the topics, and joins the
// group. Partitions are restored in the background. ctx bounds only the start.
func Start(ctx context.Context, config Config) (_ *Instance, err error) {
	config = tapped(config)
	if config.KeepMoved == 0 {
		config.KeepMoved = 10 * time.Minute
	}
	i := &Instance{
		config:         config,
		kafka:          slices.Concat([]kgo.Opt{kgo.SeedBrokers(config.Brokers...), noTelemetry, kgo.ClientID("edge-" + config.Plan.Name)}, config.Kafka),
		plans:          partition.NewPlans(config.Plan),
		fingerprint:    config.Plan.Fingerprint(),
		changed:        make(chan struct{}),
		stopPublishing: make(chan struct{}),
		appender:       appender{turn: make(chan struct{}, 1)},
	}
	i.served.Store(config.Plan)
	if i.dir, err = lockStateDir(config.StateDir, config.Plan.Name); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			i.release()
		}
	}()
	if err := i.connect(ctx); err != nil {
		return nil, err
	}
	partitions, err := i.openTopics(ctx)
	if err != nil {
		return nil, err
	}
	if err := i.checkRights(ctx); err != nil {
		return nil, err
	}
	if err := i.checkFit(ctx); err != nil {
		return nil, err
	}
	sources, err := i.sourceSizes(ctx)
	if err != nil {
		return nil, err
	}

	i.assignment.Placement = balancer.Balance(nil, partitions, 0)
	for p := range partitions {
		i.slots = append(i.slots, &slot{number: p, onDisk: i.dir.holds(p), wake: make(chan struct{}, 1)})
	}
	i.member, err = group.Join(ctx, group.Config{
		Kafka: i.kafka, Name: config.Plan.Name, Plan: i.fingerprint, Running: i.inForce, Features: i.features(),
		Partitions: partitions, Standbys: config.Standbys, Sources: sources,
		Report: i.report, Assigned: i.assigned, Lost: i.lost, Renewed: i.announce, Log: config.Log,
	})
	if err != nil {
		return nil, err
	}

	i.life, i.endLife = context.WithCancel(context.WithoutCancel(ctx))
	i.cleanup, i.abandon = context.WithCancel(context.WithoutCancel(ctx))
	for _, s := range i.slots {
		i.running.Go(func() { i.tend(s) })
	}
	i.publishing.Go(func() { i.publishOffsets(i.stopPublishing) })
	i.running.Go(i.watchTopics)
	go i.settleDoubt()
	return i, nil
}

// Close hands each partition to a warm successor if another instance stays,
// commits and snapshots, and leaves the group. Waiting for successors takes at
// most half of ctx's time. Whatever ctx cuts short, nothing committed is lost.
func (i *Instance) Close(ctx context.Context) error {
	i.close.Do(func() {
		defer i.abandon()
		defer context.AfterFunc(ctx, i.abandon)()
		i.handOver(ctx)
		i.awaitSwitch(ctx)
		i.rest(ctx)
		i.endLife()
		i.running.Wait()
		close(i.stopPublishing)
		i.publishing.Wait()
		i.member.Leave(ctx)
		i.release()
		i.announce()
		for _, s := range i.slots {
			i.closeErr = errors.Join(i.closeErr, s.closeErr)
		}
	})
	return i.closeErr
}

func (i *Instance) release() {
	i.appender.close()
	if i.pool != nil {
		i.pool.Close()
	}
	i.dir.unlock()
}

// URL returns the instance's advertised address.
func (i *Instance) URL() string { return i.config.URL }

// Partitions returns how many the whole pipeline has.
func (i *Instance) Partitions() int32 { return int32(len(i.slots)) }

// Table returns the latest routing table. Before the first, nothing has an owner.
func (i *Instance) Table() routing.Table {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.assignment.Table
}

// Changed returns a channel that is closed at the next change of the table or
// of a partition's state. Take it before looking at either.
func (i *Instance) Changed() <-chan struct{} {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.changed
}

func (i *Instance) announce() {
	i.mu.Lock()
	defer i.mu.Unlock()
	close(i.changed)
	i.changed = make(chan struct{})
}

// Admitted waits until the group runs this instance's plan, with it as a member.
func (i *Instance) Admitted(ctx context.Context) error {
	for {
		i.mu.RLock()
		a, changed := i.assignment, i.changed
		i.mu.RUnlock()
		if a.Generation > 0 && a.Wait == nil && i.runsOwnFile() {
			return nil
		}
		for _, s := range i.Status() {
			if s.Refused {
				return s.Err
			}
		}
		select {
		case <-changed:
		case <-i.life.Done():
			return errClosed
		case <-ctx.Done():
			return fmt.Errorf("waiting for a place in the group: %w", context.Cause(ctx))
		}
	}
}
