package main

import (
	"context"

	"github.com/edge/edge/internal/cli/archive"
)

type snapshotCommand struct {
	List   snapshotListCommand   `cmd:"" help:"List the snapshots."`
	Get    snapshotGetCommand    `cmd:"" help:"Write each partition's snapshot as a plain SQLite file."`
	Verify snapshotVerifyCommand `cmd:"" help:"Download the snapshots, and check every byte and row."`
}

func (snapshotCommand) Help() string {
	return `These need the bucket alone, and no Kafka or running instance.

Examples:

  edge snapshot list --snapshots s3://backups/edge
  edge snapshot get --snapshots s3://backups/edge --out shop --at -1h
  sqlite3 shop/0.sqlite 'SELECT * FROM revenue'`
}

// bucketFlags are shared by the commands that only read snapshots.
type bucketFlags struct {
	Snapshots string `required:"" placeholder:"URL" help:"s3://BUCKET/PREFIX or a directory, as \"edge run\" has it."`
	s3Flags
}

type archiveFlags struct {
	bucketFlags
	Name string `placeholder:"PIPELINE" help:"Which pipeline, if there are snapshots of several."`
}

func (f archiveFlags) open(ctx context.Context) (*archive.Archive, error) {
	return archive.Open(ctx, f.Snapshots, f.s3Options(), f.Name)
}

type snapshotListCommand struct {
	archiveFlags
	formatFlag
}

func (c snapshotListCommand) Run(ctx context.Context, term *terminal) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	return a.Print(ctx, term.out, term.err, c.formatFor(term.out))
}

type snapshotGetCommand struct {
	archiveFlags
	Out string  `required:"" placeholder:"DIR" help:"Where to write 0.sqlite, 1.sqlite and so on. Files of those names are replaced."`
	At  instant `placeholder:"TIME" help:"Take the newest from before this time: RFC 3339, epoch milliseconds, or relative, as -1h."`
}

func (c snapshotGetCommand) Run(ctx context.Context, term *terminal) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	return a.Get(ctx, c.Out, c.At.Time, term.out, term.err)
}

type snapshotVerifyCommand struct {
	archiveFlags
	Newest bool `help:"Check only each partition's newest snapshot."`
}

func (c snapshotVerifyCommand) Run(ctx context.Context, term *terminal) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	return a.Verify(ctx, c.Newest, term.out, term.err)
}
