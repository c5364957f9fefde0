package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/edge/edge/internal/cli/archive"
	"github.com/edge/edge/internal/cli/recovery"
	"github.com/edge/edge/internal/plan"
)

// rebuildFlags are shared by the commands that write the changelog anew from a cut.
type rebuildFlags struct {
	File string `arg:"" help:"The pipeline file."`
	bucketFlags
	Yes      bool     `env:"-" help:"Don't ask."`
	StateDir string   `default:"edge-state" help:"Where to keep the files meanwhile. It needs room for all the state, and twice that to resize."`
	Memory   byteSize `default:"1GiB" help:"The process's memory budget, however large the state."`
	kafkaFlags
	ReplicationFactor int `group:"Kafka" placeholder:"N" help:"Replicas of the new topics. Default: as the old ones, or else as for \"edge run\"."`
}

const leastMemory = 32 << 20

func (f rebuildFlags) job(ctx context.Context, term *terminal, p *plan.Plan) (job recovery.Job, err error) {
	switch {
	case f.Memory < leastMemory:
		return job, wrongCall{fmt.Errorf("--memory must be at least 32MiB, not %d bytes", f.Memory)}
	case f.ReplicationFactor < 0 || f.ReplicationFactor > 1<<15-1:
		return job, wrongCall{fmt.Errorf("--replication-factor must be a number of brokers, not %d", f.ReplicationFactor)}
	}
	tuneRuntime(f.Memory)
	job = recovery.Job{Plan: p, StateDir: f.StateDir, Memory: int(f.Memory / 2), ReplicationFactor: f.ReplicationFactor, Out: term.err}
	if !f.Yes {
		job.Answers = term.in
	}
	if job.Kafka, err = f.checkedKafka(ctx, term); err != nil {
		return job, err
	}
	bucket := f.s3Options()
	bucket.Keep = math.MaxInt32
	job.Snapshots, err = archive.OpenExisting(ctx, f.Snapshots, bucket)
	return job, err
}

type recoverCommand struct {
	rebuildFlags
	// Neither has a variable: no state is lost because of what a shell happens to hold.
	At      instant `env:"-" placeholder:"TIME" help:"Take the newest cut from before this time: RFC 3339, epoch milliseconds, or relative, as -1h. Default: the newest."`
	Sources string  `env:"-" placeholder:"WHERE" help:"Where to resume in a source topic that was recreated or is on a new Kafka: earliest, latest, same-offsets or a time."`
}

func (recoverCommand) Help() string {
	return `A cut is a snapshot of all partitions at one moment, with its source offsets. This replaces the changelog and shuffle topics with that state. It first says what it will delete and which outputs will be sent again, and asks. If it is interrupted, run it again.

Go back an hour:

  edge recover shop.yaml --brokers kafka1:9092 --snapshots s3://backups/edge --at -1h

Move to a new Kafka, whose source topics hold only new records:

  edge recover shop.yaml --brokers new1:9092 --snapshots s3://backups/edge --sources earliest`
}

func (c recoverCommand) Run(ctx context.Context, term *terminal) error {
	p, err := plan.Load(c.File)
	if err != nil {
		return wrongCall{err}
	}
	var choice recovery.Choice
	if c.Sources != "" {
		if choice, err = recovery.ParseChoice(c.Sources, time.Now()); err != nil {
			return wrongCall{fmt.Errorf("--sources: %w", err)}
		}
	}
	job, err := c.job(ctx, term, p)
	if err != nil {
		return err
	}
	return job.Recover(ctx, c.At.Time, choice)
}
