package main

import (
	"context"
	"fmt"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/plan"
)

type resizeCommand struct {
	rebuildFlags
	Partitions int `required:"" env:"-" placeholder:"N" help:"How many state partitions the pipeline is to have."`
	registryFlags
}

func (resizeCommand) Help() string {
	return `Every row moves to the partition that will own its key, with open windows, held records and timers. No record is read again, and no output is sent again. Stop every instance first. If it is interrupted, run it again.

Example:

  edge resize shop.yaml --partitions 32 --brokers kafka1:9092 --snapshots s3://backups/edge`
}

func (c resizeCommand) Run(ctx context.Context, term *terminal) error {
	p, err := plan.Load(c.File)
	switch {
	case err != nil:
		return wrongCall{err}
	case c.Partitions < 1 || c.Partitions > plan.MaxPartitions:
		return wrongCall{fmt.Errorf("--partitions must be from 1 to %d, not %d", plan.MaxPartitions, c.Partitions)}
	case p.Partitions != 0 && p.Partitions != c.Partitions:
		return wrongCall{fmt.Errorf("%s has `partitions: %d`, which must agree with --partitions: change it to %d, or remove it", c.File, p.Partitions, c.Partitions)}
	}
	job, err := c.job(ctx, term, p)
	if err != nil {
		return err
	}
	if job.Formats, err = c.formats(); err != nil {
		return wrongCall{err}
	}
	return job.Resize(ctx, int32(c.Partitions))
}

// formats takes the registry from the flags, or else from Kafka's settings.
func (c resizeCommand) formats() (*format.Env, error) {
	config := registry.Config(c.registry())
	if config.URL == "" {
		kafka, err := c.kafka(nil)
		if err != nil {
			return nil, err
		}
		config = registry.Config(kafka.Registry)
	}
	client, err := registry.New(config)
	return &format.Env{Registry: client}, err
}
