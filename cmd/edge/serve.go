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
	File string `arg:"" help:"The pipeline file."`
	bucketFlags
	Refresh  time.Duration `default:"10s" help:"How often to look for newer snapshots."`
	StateDir string        `placeholder:"DIR" help:"Where to keep the files while it runs. Default: the temporary directory."`
	Memory   byteSize      `default:"1GiB" help:"The process's memory budget, however large the state."`

	Listen    httpserver.Address `group:"HTTP" default:"127.0.0.1:8080" help:"The address to serve queries on."`
	Advertise string             `group:"HTTP" placeholder:"URL" help:"Where clients reach this instance. Default: the listen address."`
	accessFlags
	logFlags
}

func (serveCommand) Help() string {
	return `Answers are as old as the snapshots. Any number of these may run, beside the pipeline or without it.

Example:

  edge serve shop.yaml --snapshots s3://backups/edge`
}

func (c *serveCommand) Run(ctx context.Context, term *terminal) error {
	p, err := plan.Load(c.File)
	if err != nil {
		return wrongCall{err}
	}
	if c.Refresh <= 0 {
		return wrongCall{errors.New("--refresh must be positive")}
	}
	log := c.logger(term.err, slog.LevelInfo)
	tuneRuntime(c.Memory)
	server, guard, err := c.listen(c.Listen, log)
	if err != nil {
		return err
	}
	defer server.Close()
	if c.Advertise == "" {
		c.Advertise = server.URL()
	}

	a, err := archive.Open(ctx, c.Snapshots, c.s3Options(), p.Name)
	if err != nil {
		return err
	}
	replica, err := a.Follow(ctx, archive.ReplicaConfig{
		Plan: p, URL: c.Advertise, Dir: c.StateDir, Memory: int(c.Memory / 2), Refresh: c.Refresh, Log: log,
	})
	if err != nil {
		return err
	}
	failed := server.Serve(api.New(replica, api.Options{Guard: guard, Log: log}), log)
	log.Info("serving snapshots", "pipeline", p.Name, "url", c.Advertise)
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	server.Close()
	return errors.Join(err, replica.Close())
}
