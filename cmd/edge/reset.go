package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/reset"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/snapshot"
)

type resetCommand struct {
	File string `arg:"" help:"The pipeline file."`
	// Neither has a variable: nothing is deleted because of what a shell happens to hold.
	Yes             bool   `env:"-" help:"Don't ask."`
	DeleteSnapshots bool   `env:"-" help:"Delete the pipeline's snapshots too."`
	Snapshots       string `placeholder:"URL" help:"Where they are: s3://BUCKET/PREFIX or a directory."`
	kafkaFlags
	s3Flags
}

func (resetCommand) Help() string {
	return `The next run starts from nothing, reads what the source topics still hold, and writes its output topics again.

Example:

  edge reset shop.yaml --brokers kafka1:9092`
}

func (c resetCommand) Run(ctx context.Context, term *terminal) error {
	p, err := plan.Load(c.File)
	if err != nil {
		return wrongCall{err}
	}
	if c.DeleteSnapshots && c.Snapshots == "" {
		return wrongCall{errors.New("--delete-snapshots needs --snapshots, to say where they are")}
	}
	kafka, err := c.kafka(logFlags{}.logger(term.err, slog.LevelWarn))
	if err != nil {
		return wrongCall{err}
	}
	if err := kafka.Check(ctx); err != nil {
		return err
	}
	client, err := kgo.NewClient(append(kafka.Options, kgo.SeedBrokers(kafka.Brokers...), reset.FreshMetadata)...)
	if err != nil {
		return err
	}
	defer client.Close()
	job := reset.Job{Plan: p, Admin: kadm.NewClient(client), Out: term.err}
	if !c.Yes {
		job.Answers = term.in
	}
	if c.DeleteSnapshots {
		if job.Snapshots, err = snapshot.Open(ctx, c.Snapshots, c.s3Options()); err != nil {
			return err
		}
	}
	return job.Run(ctx)
}
