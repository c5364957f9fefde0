package main

import (
	"context"
	"errors"

	"github.com/edge/edge/internal/cli/reset"
	"github.com/edge/edge/internal/kafka/broker"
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
	kafka, err := c.checkedKafka(ctx, term)
	if err != nil {
		return err
	}
	client, err := broker.Dial(kafka)
	if err != nil {
		return err
	}
	defer client.Close()
	job := reset.Job{Plan: p, Kafka: client.Client, Out: term.err}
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
