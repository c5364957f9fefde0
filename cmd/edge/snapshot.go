package main

import (
	"context"
	"errors"

	"github.com/edge/edge/internal/cli/archive"
	"github.com/edge/edge/snapshot"
)

type snapshotCommand struct {
	List   snapshotListCommand   `cmd:"" help:"List the backups. Each is a cut: a snapshot of all partitions at one moment."`
	Get    snapshotGetCommand    `cmd:"" help:"Write a backup as plain SQLite files, one for each partition."`
	Verify snapshotVerifyCommand `cmd:"" help:"Download the backups, and check every byte and row."`
}

func (snapshotCommand) Help() string {
	return `These need the bucket alone, and no Kafka or running instance.

Examples:

  edge snapshot list --snapshots s3://backups/edge
  edge snapshot get --snapshots s3://backups/edge --out shop --at -1h
  sqlite3 shop/0.sqlite 'SELECT * FROM revenue'`
}

// retentionFlags say which cuts an instance leaves in the bucket.
type retentionFlags struct {
	SnapshotKeepLast   int `group:"State" default:"3" placeholder:"3" help:"Keep this many of the newest cuts, which are snapshots of all partitions at one moment."`
	SnapshotKeepHourly int `group:"State" default:"0" help:"Also keep the newest cut of each of the last so many hours that have one."`
	SnapshotKeepDaily  int `group:"State" default:"0" help:"Also keep the newest cut of each of the last so many days that have one, in UTC."`
}

func (f retentionFlags) keepIn(o *snapshot.Options) error {
	if f.SnapshotKeepLast < 1 {
		return errors.New("--snapshot-keep-last must be 1 or more, since restores start from the newest cut")
	}
	if f.SnapshotKeepHourly < 0 || f.SnapshotKeepDaily < 0 {
		return errors.New("--snapshot-keep-hourly and --snapshot-keep-daily must be 0 or more")
	}
	o.Keep, o.KeepHourly, o.KeepDaily = f.SnapshotKeepLast, f.SnapshotKeepHourly, f.SnapshotKeepDaily
	return nil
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
	At  instant `placeholder:"TIME" help:"Take the newest cut from before this time: RFC 3339, epoch milliseconds, or relative, as -1h."`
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
	Newest bool `help:"Check only the newest cut, and each partition's newest snapshot."`
}

func (c snapshotVerifyCommand) Run(ctx context.Context, term *terminal) error {
	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	return a.Verify(ctx, c.Newest, term.out, term.err)
}
