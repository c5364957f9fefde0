package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/show"
)

type sqlCommand struct {
	Statement string `arg:"" help:"One SELECT in SQLite's dialect. - is standard input."`
	Stale     bool   `help:"Let a standby answer while an owner is away, and a store while it is backfilled."`
	lagFlag
	remoteFlags `set:"formats=table, jsonl, csv, parquet"`
}

func (sqlCommand) Help() string {
	return `Each store is a table with the column "key" and its fields. Against "edge dev":

  edge sql 'SELECT country, sum(revenue) AS revenue FROM revenue GROUP BY 1 ORDER BY 2 DESC'`
}

func (c sqlCommand) Run(ctx context.Context, term *terminal) error {
	if c.Stale && (c.Fresh || len(c.AfterOffset) > 0) {
		return wrongCall{errors.New("--stale contradicts --fresh and --after-offset: use one of them")}
	}
	if c.Statement == "-" {
		text, err := io.ReadAll(term.in)
		if err != nil {
			return fmt.Errorf("reading the statement: %w", err)
		}
		c.Statement = string(text)
	}
	return c.ask(term, func(remote *client.Client, p show.Printer) error {
		if c.Stale {
			remote = remote.Stale()
		}
		result, err := c.bound(remote).SQL(ctx, c.Statement)
		if err != nil {
			return err
		}
		return p.Result(result)
	})
}
