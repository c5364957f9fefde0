package main

import (
	"context"
	"time"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/show"
)

type statusCommand struct{ remoteFlags }

func (statusCommand) Help() string {
	return `It exits with 1 unless every partition is running. As jsonl it prints the answer of GET /status, and as csv the partitions.`
}

func (c statusCommand) Run(ctx context.Context, term *terminal) error {
	return c.ask(term, func(remote *client.Client, p show.Printer) error {
		status, err := remote.Status(ctx)
		if err != nil {
			return err
		}
		return p.Status(status, time.Now())
	})
}
