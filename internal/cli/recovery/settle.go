package recovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/edge/edge/internal/cluster/instance"
	"github.com/edge/edge/internal/cluster/partition"
)

// settleTries allows for a stop that gives up its cut, as one does on a slow Kafka.
const settleTries = 3

// settle runs the pipeline as its only instance, and stops it cleanly. That
// applies what was on its way between partitions, and stores a cut.
func (r *run) settle(ctx context.Context) error {
	dir := filepath.Join(r.dir, "run")
	defer os.RemoveAll(dir)
	for range settleTries {
		if err := r.checkStopped(ctx); err != nil {
			return err
		}
		r.say("Running the pipeline, to store a cut.")
		if err := r.runBriefly(ctx, dir); err != nil {
			return fmt.Errorf("nothing was resized, as the pipeline doesn't run: %w", err)
		}
		if err := r.listCuts(ctx); err != nil {
			return err
		}
		if current, err := r.findCurrentCut(ctx); current || err != nil {
			return err
		}
	}
	return errors.New("nothing was resized, as the pipeline stored no cut when it stopped; the log above says why")
}

func (r *run) runBriefly(ctx context.Context, dir string) error {
	p := *r.Plan
	p.Partitions = 0 // The file may have the new number already.
	i, err := instance.Start(ctx, instance.Config{
		Plan: &p, URL: "http://edge-resize.invalid", Kafka: r.Kafka, StateDir: dir, Snapshots: r.Snapshots, Formats: r.Formats,
		Memory: r.Memory, ReplicationFactor: r.ReplicationFactor, Log: slog.New(slog.NewTextHandler(r.Out, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	err = awaitRunning(ctx, i)
	return errors.Join(err, i.Close(ctx))
}

func awaitRunning(ctx context.Context, i *instance.Instance) error {
	for {
		changed := i.Changed()
		for _, s := range i.Status() {
			if s.State == partition.Stopped {
				return fmt.Errorf("partition %d: %w", s.Partition, s.Err)
			}
		}
		if i.Ready() {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(time.Second): // Nothing announces a renewed lease.
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
