package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/edge/edge/internal/cli/archive"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/internal/serve/httpserver"
)

type serveCommand struct {
	File string `arg:"" optional:"" help:"The pipeline file. Default: the one stored with each cut."`
	archiveFlags
	At        instant       `placeholder:"TIME" help:"Serve the newest cut from before this time, and stay there: RFC 3339, epoch milliseconds, or relative, as -1h."`
	Refresh   time.Duration `default:"10s" help:"How often to look for a newer cut."`
	StateDir  string        `placeholder:"DIR" help:"Where to keep the files while it runs. Default: the temporary directory."`
	CacheSize byteSize      `placeholder:"SIZE" help:"The most disk to use there, such as 10GiB. The rest is read from the bucket when a query needs it. Default: room for a whole cut."`
	Memory    byteSize      `default:"1GiB" help:"The process's memory budget, however large the state."`

	Listen    httpserver.Address `group:"HTTP" default:"127.0.0.1:8080" help:"The address to serve queries on."`
	Advertise string             `group:"HTTP" placeholder:"URL" help:"Where clients reach this instance. Default: the listen address."`
	accessFlags
	logFlags
}

func (serveCommand) Help() string {
	return `Each answer comes from one cut, whose time is in its header Edge-Cut. Any number of these may run, beside the pipeline or without it.

Examples:

  edge serve --snapshots s3://backups/edge
  edge serve --snapshots s3://backups/edge --at 2025-03-01T00:00:00Z`
}

// plan loads the file, if there is one, which then names the pipeline.
func (c *serveCommand) plan() (*plan.Plan, error) {
	if c.File == "" {
		return nil, nil
	}
	p, err := plan.Load(c.File)
	if err != nil {
		return nil, err
	}
	c.Name = p.Name
	return p, nil
}

func (c *serveCommand) Run(ctx context.Context, term *terminal) error {
	p, err := c.plan()
	if err != nil {
		return wrongCall{err}
	}
	if c.Refresh <= 0 {
		return wrongCall{errors.New("--refresh must be positive")}
	}
	if c.CacheSize != 0 && c.CacheSize < 1<<20 {
		return wrongCall{errors.New("--cache-size must hold one chunk of a snapshot: give 1MiB or more, as in 10GiB")}
	}
	log := c.logger(term.err, slog.LevelInfo)
	tuneRuntime(c.Memory)
	server, guard, err := c.listen(c.Listen, c.Memory, log)
	if err != nil {
		return err
	}
	defer server.Close()
	if c.Advertise == "" {
		c.Advertise = server.URL()
	}

	a, err := c.open(ctx)
	if err != nil {
		return err
	}
	replica, err := a.Follow(ctx, archive.ReplicaConfig{
		Plan: p, URL: c.Advertise, Dir: c.StateDir, Memory: int(c.Memory / 2), CacheSize: int64(c.CacheSize), At: c.At.Time, Refresh: c.Refresh,
		API: api.Options{Guard: guard, Memory: int(c.Memory), Log: log}, Log: log,
	})
	if err != nil {
		return err
	}
	failed := server.Serve(replica, log)
	log.Info("serving snapshots", "pipeline", a.Name(), "url", c.Advertise)
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	server.Close()
	return errors.Join(err, replica.Close())
}
