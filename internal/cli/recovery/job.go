// Package recovery builds a stopped pipeline's internal topics anew from a cut
// in the bucket, with as many partitions as before or with another number.
//
// Both jobs go the same way, and either may be killed anywhere and run again:
//
//  1. Download the cut, check every row, and make the new partitions' files.
//     Nothing has been changed yet.
//  2. Replace the shuffle topic with a [safeguard.Lock], on which no instance starts.
//  3. Replace the changelog, and write each file to it and to the bucket.
//  4. Delete the lock. Only now is the job done.
//
// A second run finds the lock, keeps it, and does steps 1, 3 and 4 in full.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize/english"
	"github.com/gofrs/flock"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/stopped"
	"github.com/edge/edge/internal/cluster/safeguard"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

// Job is what a recovery and a resize both need.
type Job struct {
	Plan *plan.Plan
	// Kafka says how to reach the brokers: seeds, TLS and SASL.
	Kafka []kgo.Opt
	// Snapshots must prune nothing, since its retention is the instances' affair.
	Snapshots *snapshot.Repository
	// Formats is for a resize that has to run the pipeline.
	Formats *format.Env
	// StateDir gets a folder for the files while the job runs.
	StateDir string
	// Memory is about how many bytes rows and buffers may take.
	Memory int
	// ReplicationFactor is that of the new topics. The default is the old changelog's.
	ReplicationFactor int
	Out               io.Writer
	// Answers is where consent is read from. Without it, none is asked for.
	Answers io.Reader

	// AtStep, for tests, is called at each step, and may fail it.
	AtStep func(Step) error
}

// Step names a point between two effects, where a crash is worth testing.
type Step string

// The steps, in order.
const (
	StepVerified  Step = "verified"  // the new files are ready; nothing has changed
	StepUnguarded Step = "unguarded" // the shuffle topic is gone, and the lock isn't there yet
	StepLocked    Step = "locked"    // the old changelog is still there
	StepDeleted   Step = "deleted"   // there is no changelog
	StepCreated   Step = "created"   // the new changelog is empty
	StepWritten   Step = "written"   // one partition of it is whole
	StepStored    Step = "stored"    // all are, and the bucket has their cut
	StepUnlocked  Step = "unlocked"  // there is no shuffle topic
)

// run is a job under way.
type run struct {
	Job
	kind   safeguard.Job
	client broker.Client
	admin  *kadm.Client
	dir    string
	// found is the lock that an earlier run has left, if any.
	found safeguard.Lock
	// cuts are the pipeline's, newest first, and cut is the one to start from.
	cuts []snapshot.Cut
	cut  snapshot.Cut
}

// with connects, makes sure that the pipeline is stopped, and cleans up after do.
func (j Job) with(ctx context.Context, kind safeguard.Job, do func(*run) error) (err error) {
	r := &run{Job: j, kind: kind}
	if r.AtStep == nil {
		r.AtStep = func(Step) error { return nil }
	}
	if r.client, err = broker.Dial(j.Kafka); err != nil {
		return err
	}
	defer r.client.Close()
	r.admin = r.client.Admin()
	if err := r.checkStopped(ctx); err != nil {
		return err
	}
	release, err := r.takeDir()
	if err != nil {
		return err
	}
	defer release()
	if r.found, err = safeguard.ReadLock(ctx, r.client, j.Plan); err != nil {
		return err
	}
	return do(r)
}

func (r *run) checkStopped(ctx context.Context) error {
	return stopped.Check(ctx, r.admin, r.Plan.Name)
}

// takeDir empties the folder for the files, where a killed run has left its own.
func (r *run) takeDir() (release func(), err error) {
	folder := filepath.Join(r.StateDir, r.Plan.Name+"+recovery") // No pipeline has a + in its name.
	r.dir = filepath.Join(folder, "files")
	lock, locked := flock.New(filepath.Join(folder, "lock")), false
	if err = os.MkdirAll(folder, 0o700); err == nil {
		locked, err = lock.TryLock()
	}
	if err == nil && !locked {
		return nil, fmt.Errorf("another `edge recover` or `edge resize` of %q is running in %s: wait for it", r.Plan.Name, folder)
	}
	if err == nil {
		err = errors.Join(os.RemoveAll(r.dir), os.Mkdir(r.dir, 0o700))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w; name a writable directory with --state-dir", err), lock.Close())
	}
	return func() { _, _ = os.RemoveAll(folder), lock.Close() }, nil // The next run removes what stays.
}

// listCuts warns of those that are damaged.
func (r *run) listCuts(ctx context.Context) error {
	cuts, unusable, err := r.Snapshots.Cuts(ctx, r.Plan.Name)
	for _, fault := range unusable {
		if errors.Is(fault, snapshot.ErrNewerFormat) {
			return fault
		}
		r.say("Warning: skipping a cut: %v", fault)
	}
	r.cuts = cuts
	return err
}

func (r *run) say(format string, args ...any) { fmt.Fprintf(r.Out, format+"\n", args...) }

func when(c snapshot.Cut) string { return eventtime.Format(c.Time.UnixMilli()) }

func partitions[N int | int32](n N) string { return english.Plural(int(n), "partition", "") }
