package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/edge/edge/internal/cli/targets"
	"github.com/edge/edge/internal/cli/windowfiles"
	"github.com/edge/edge/internal/cluster/s3client"
	"github.com/edge/edge/internal/serve/httpserver"
	"github.com/edge/edge/mirror"
)

type mirrorCommand struct {
	Store string `arg:"" help:"A table of the pipeline or, for a webhook, a stream that has \"to\"."`
	To    string `required:"" placeholder:"TARGET" help:"A URL that begins with postgres://, redis://, rediss://, cassandra://, https:// or s3://, or a directory. EDGE_TO keeps it out of the list of processes."`

	Table          string `group:"Databases" placeholder:"NAME" help:"For PostgreSQL, where it may be SCHEMA.NAME, and Cassandra. Default: the store's name."`
	Prefix         string `group:"Databases" placeholder:"TEXT" help:"Goes before each key in Redis. Default: the store's name and a colon."`
	TargetPassword string `group:"Databases" placeholder:"SECRET" help:"Replaces the URL's. Best given in the environment."`

	WebhookSecret string `group:"Webhooks" placeholder:"SECRET" help:"Signs each request: whsec_ and then Base64. Best given in the environment."`
	CursorFile    string `group:"Webhooks" placeholder:"PATH" help:"Remembers what has been sent. Default: a file in --state-dir."`
	StateDir      string `group:"Webhooks" default:"edge-state" help:"Where that file goes by default."`
	OnlyNew       bool   `group:"Webhooks" help:"On a stream's first run, skip the records that its topic already holds."`

	Format string `group:"Files" env:"EDGE_FILE_FORMAT" enum:"parquet,jsonl" default:"parquet" help:"Of the file for each closed window: parquet or jsonl."`
	s3Flags

	MetricsListen *httpserver.Address `placeholder:"HOST:PORT" help:"Serve /metrics there, for Prometheus."`
	connectFlags
	logFlags
}

func (mirrorCommand) Help() string {
	return `It copies all rows, and then every change until it is stopped. It can be killed at any time, and goes on from where the target is. Of two mirrors to one target, one writes and the other stands by.

Examples, against "edge dev":

  edge mirror revenue --to postgres://me@localhost/shop
  edge mirror products --to redis://localhost:6379
  edge mirror revenue --to cassandra://localhost:9042/shop
  edge mirror revenue --to ./lake --format jsonl
  EDGE_WEBHOOK_SECRET=whsec_… edge mirror products --to https://example.com/hook`
}

func (c mirrorCommand) Run(ctx context.Context, term *terminal) error {
	// The mirror waits for ever. A client that gives up soon lets it say that it does.
	remote, err := c.connectWithin(3 * time.Second)
	if err != nil {
		return wrongCall{err}
	}
	log := c.logger(term.err, slog.LevelInfo).With("store", c.Store)
	if windowfiles.IsLocation(c.To) {
		folder, err := windowfiles.Open(c.To, c.Store, s3client.Options{
			Endpoint: c.S3Endpoint, Region: c.S3Region, CAFile: c.S3CA, PathStyle: c.S3PathStyle, Encryption: c.S3Encryption, KMSKey: c.S3KMSKey,
			InstanceCredentials: c.S3InstanceCredentials, RoleARN: c.S3RoleARN, ExternalID: c.S3ExternalID,
		})
		if err == nil && c.Table+c.Prefix+c.CursorFile != "" {
			err = errors.New("--table, --prefix and --cursor-file don't apply to files: put a prefix in --to")
		}
		if err != nil {
			return wrongCall{err}
		}
		return c.run(ctx, &windowfiles.Job{Client: remote, Store: c.Store, Folder: folder, Format: c.Format, Log: log}, log)
	}
	to, name, err := targets.Open(targets.Options{
		URL: c.To, Store: c.Store, StateDir: c.StateDir, Table: c.Table, Prefix: c.Prefix, CursorFile: c.CursorFile,
		Password: c.TargetPassword, Secret: c.WebhookSecret,
	})
	if err != nil {
		return wrongCall{err}
	}
	defer to.Close()
	log = log.With("target", name)
	return c.run(ctx, mirror.New(mirror.Config{Client: remote, Store: c.Store, Target: to, OnlyNew: c.OnlyNew, Log: log}), log)
}

// copier is a mirror of either kind.
type copier interface {
	Run(context.Context) error
	Status() mirror.Status
}

func (c mirrorCommand) run(ctx context.Context, m copier, log *slog.Logger) error {
	if c.MetricsListen != nil {
		server, err := httpserver.Listen(*c.MetricsListen)
		if err != nil {
			return errors.New(strings.ReplaceAll(err.Error(), "--listen", "--metrics-listen"))
		}
		defer server.Close()
		server.Serve(targets.Metrics(c.Store, m.Status), log)
		log.Info("serving metrics", "url", server.URL()+"/metrics")
	}
	return explain(m.Run(ctx))
}
