package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/internal/serve/httpserver"
)

type runCommand struct {
	File string `arg:"" help:"The pipeline file."`

	kafkaFlags
	ReplicationFactor int           `group:"Kafka" placeholder:"N" help:"Replicas of the topics that edge creates. Default: 3, or every broker if there are fewer."`
	CommitInterval    time.Duration `group:"Kafka" placeholder:"200ms" help:"How long results may wait to become visible."`
	AcceptDataLoss    bool          `group:"Kafka" help:"Continue when a source topic was recreated, or lost records before they were read."`

	Snapshots        string        `group:"State" placeholder:"URL" help:"s3://BUCKET/PREFIX or a directory. Without it, a lost disk is rebuilt from Kafka alone."`
	SnapshotInterval time.Duration `group:"State" default:"5m" help:"The longest that a change goes without a snapshot."`
	retentionFlags
	StateDir string   `group:"State" default:"edge-state" help:"Where the SQLite files are cached. Each instance needs its own."`
	Standbys int      `group:"State" default:"0" help:"Warm copies of each partition on other instances, for a quick failover."`
	Memory   byteSize `group:"State" default:"1GiB" help:"The process's memory budget, however large the state."`
	s3Flags

	Listen    httpserver.Address `group:"HTTP" default:"127.0.0.1:8080" help:"The address to serve queries on."`
	Advertise string             `group:"HTTP" placeholder:"URL" help:"Where other instances and clients reach this one. Default: the listen address."`
	Route     string             `group:"HTTP" enum:"redirect,proxy" default:"redirect" help:"How a key query reaches its owner: redirect, or proxy behind a load balancer."`
	Ingest    bool               `group:"HTTP" help:"Accept records at POST /topics/{topic}."`
	accessFlags

	UntilCaughtUp   bool          `help:"Process what the topics hold now, snapshot, and exit."`
	ShutdownTimeout time.Duration `default:"1m" help:"How long handing over and snapshotting may take after SIGTERM."`
	registryFlags
	logFlags
}

func (runCommand) Help() string {
	return `Instances with the same pipeline name share its partitions, and any of them answers any query. SIGTERM hands each partition over to another instance, once that has its state. SIGKILL is safe too.

On one machine:

  edge run shop.yaml --brokers localhost:9092

On each machine of a cluster:

  edge run shop.yaml --brokers kafka1:9092,kafka2:9092 --snapshots s3://backups/edge \
    --listen :8080 --advertise http://$(hostname):8080 --tokens-file tokens.yaml

From cron, leaving nothing running:

  edge run shop.yaml --brokers kafka1:9092 --snapshots s3://backups/edge --until-caught-up`
}

func (c *runCommand) Run(ctx context.Context, term *terminal) error {
	pipeline, err := aggregator.Load(c.File)
	if err != nil {
		return wrongCall{err}
	}
	log := c.logger(term.err, slog.LevelInfo)
	config, err := c.config(log)
	if err != nil {
		return wrongCall{err}
	}
	tuneRuntime(c.Memory)
	server, _, err := c.listen(c.Listen, c.Memory, log)
	if err != nil {
		return err
	}
	defer server.Close()
	server.AnswerProbes(log)
	config.Advertise = cmp.Or(c.Advertise, server.URL())
	running, err := aggregator.Start(ctx, pipeline, config)
	if err != nil {
		if ctx.Err() != nil && !c.UntilCaughtUp {
			return nil // It was asked to stop, and has.
		}
		return err
	}
	failed := server.Serve(running.Handler(), log)
	log.Info("started", "pipeline", pipeline.Name(), "url", config.Advertise)
	go progress.Follow(ctx, term.err, "restoring", running.Restored, running.Ready)

	if c.UntilCaughtUp {
		if err = c.catchUp(ctx, running); err == nil {
			log.Info("caught up")
		}
	} else {
		select {
		case <-ctx.Done():
		case err = <-failed:
		}
	}

	log.Info("stopping")
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.ShutdownTimeout)
	defer cancel()
	closeErr := running.Close(ctx)
	return cmp.Or(err, closeErr)
}

func (c *runCommand) config(log *slog.Logger) (aggregator.Config, error) {
	config := aggregator.Config{
		Advertise: c.advertised(c.Advertise, c.Listen), StateDir: c.StateDir,
		Snapshots: c.Snapshots, S3: c.s3Options(), SnapshotInterval: c.SnapshotInterval,
		Standbys: c.Standbys, CommitInterval: c.CommitInterval, Memory: int64(c.Memory),
		ReplicationFactor: c.ReplicationFactor, AcceptDataLoss: c.AcceptDataLoss, SchemaRegistry: c.registry(),
		Proxy: c.Route == "proxy", Ingest: c.Ingest, Access: aggregator.Access(c.accessConfig()), Log: log,
	}
	if err := c.keepIn(&config.S3); err != nil {
		return config, err
	}
	kafka := c.kafkaSource()
	config.Brokers, config.KafkaConfig, config.Kafka = kafka.Brokers, kafka.File, kafka.Properties
	if c.Listen.Wildcard() && c.Advertise == "" {
		return config, fmt.Errorf("--listen %s does not say where other instances and clients can reach this one; add --advertise http://HOST:%d with this machine's name or address",
			c.Listen, c.Listen.Port)
	}
	if c.ShutdownTimeout <= 0 {
		return config, errors.New("--shutdown-timeout must be positive")
	}
	return config, config.Validate()
}

func (c *runCommand) catchUp(ctx context.Context, running *aggregator.Aggregator) error {
	err := running.CatchUp(ctx)
	if err == nil && c.Snapshots != "" {
		err = running.Snapshot(ctx)
	}
	if err != nil && ctx.Err() != nil {
		return errors.New("stopped before it had caught up; the next run resumes from here")
	}
	return err
}
