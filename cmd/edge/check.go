package main

import (
	"bufio"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
)

type checkCommand struct {
	File string `arg:"" help:"The pipeline file."`
}

func (checkCommand) Help() string {
	return `It shows which nodes repartition their input, what state each stores and until when, and the topics and ACLs to set up. It contacts nothing.

Example:

  edge check shop.yaml`
}

func (c checkCommand) Run(term *terminal) error {
	p, err := plan.Load(c.File)
	if err != nil {
		return wrongCall{err}
	}
	out := bufio.NewWriter(term.out)
	engine.Describe(out, p)
	return out.Flush()
}
