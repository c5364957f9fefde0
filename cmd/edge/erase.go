package main

import (
	"context"
	"fmt"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/stopped"
)

type eraseCommand struct {
	Store string   `arg:"" help:"A table of the pipeline."`
	Key   []string `arg:"" sep:"none" help:"The key, or the parts of a composite one."`
	// It has no variable: nothing is deleted because of what a shell happens to hold.
	Yes   bool `env:"-" help:"Don't ask."`
	Fresh bool `help:"First wait until all that the topics hold is processed."`
	connectFlags
}

func (eraseCommand) Help() string {
	return `The key's rows go in all windows, with the table's own state for it. Derived tables and output topics see a deletion, and the bytes leave the SQLite files. They stay for a while in the changelog, the snapshots and the source topics. A later record brings the key back.

It needs an admin token, if the pipeline has tokens. Example:

  edge erase customers c-1042 --url http://edge-1:8080`
}

func (c eraseCommand) Run(ctx context.Context, term *terminal) error {
	remote, err := c.connect()
	if err != nil {
		return wrongCall{err}
	}
	if c.Fresh {
		remote = remote.Fresh()
	}
	store, key := remote.Store(c.Store), client.Key(c.Key...)
	if !c.Yes {
		rows, err := store.Count(ctx, client.Filter{Keys: []string{key}})
		if err != nil {
			return explain(err)
		}
		fmt.Fprintf(term.err, "This erases the key %q from %s, for good. It has %s.\n", key, c.Store, countRows(rows))
		if err := stopped.Confirm(ctx, term.err, term.in); err != nil {
			return err
		}
	}
	rows, err := store.Erase(ctx, key)
	if err != nil {
		return explain(err)
	}
	_, err = fmt.Fprintf(term.out, "Erased %s of %q from %s.\n", countRows(rows), key, c.Store)
	return err
}

func countRows(n int64) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}
