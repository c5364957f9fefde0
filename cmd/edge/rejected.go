package main

import (
	"context"
	"errors"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/show"
)

type rejectedCommand struct {
	Node     string `placeholder:"NAME" help:"Only those of this stream or table."`
	Reason   string `placeholder:"REASON" help:"Only those that are malformed, invalid, late or future."`
	Limit    uint16 `default:"100" help:"The latest so many, up to 10000."`
	Original bool   `help:"Print each whole source record instead, oldest first, in a form that POST /topics takes."`
	remoteFlags
}

func (rejectedCommand) Help() string {
	return `To fix records and send them again:

  edge rejected --node orders --original > fix.jsonl
  $EDITOR fix.jsonl    # change each "payload"
  curl --data-binary @fix.jsonl localhost:8080/topics/orders

Every node that reads the topic gets them, also one that had accepted them.`
}

func (c rejectedCommand) Run(ctx context.Context, term *terminal) error {
	if c.Limit == 0 {
		return wrongCall{errors.New("--limit must be at least 1")}
	}
	if c.Original && c.Format != "" && c.Format != "jsonl" {
		return wrongCall{errors.New("--original prints JSON lines: drop --format")}
	}
	return c.ask(term, func(remote *client.Client, p show.Printer) error {
		return p.Rejected(ctx, remote, client.Rejections{Node: c.Node, Reason: c.Reason, Limit: int(c.Limit), Originals: c.Original})
	})
}
