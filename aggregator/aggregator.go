package aggregator

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/edge/edge/internal/cluster/instance"
	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/kafka/kafkaconfig"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/snapshot"
)

// Aggregator is one running instance of a pipeline. It is safe for concurrent use.
type Aggregator struct {
	stopTracking *context.CancelFunc // a pointer keeps the type comparable
	instance     *instance.Instance
	api          *api.Server
	peers        *http.Client
	tempDir      string
}

// Start checks the bucket, the state directory, the brokers and the topics, and
// joins the pipeline's cluster. It creates the internal and output topics if they
// are missing. Restoring and processing go on in the background until
// [Aggregator.Close]; ctx bounds only the start.
func Start(ctx context.Context, p *Pipeline, c Config) (*Aggregator, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	c = c.withDefaults()
	cluster, err := c.kafka(c.Log)
	if err != nil {
		return nil, err
	}
	guard, err := access.New(access.Config(c.Access), c.Log)
	if err != nil {
		return nil, err
	}
	c.SchemaRegistry = c.SchemaRegistry.or(SchemaRegistry(cluster.Registry))
	formats, err := openFormats(p.plan, c)
	if err != nil {
		return nil, err
	}
	snapshots, err := openSnapshots(ctx, c)
	if err != nil {
		return nil, err
	}

	a := &Aggregator{peers: api.NewClient(guard)}
	if c.StateDir == "" {
		if a.tempDir, err = os.MkdirTemp("", "edge-"); err != nil {
			return nil, fmt.Errorf("making a state directory: %w", err)
		}
		c.StateDir = a.tempDir
	}
	a.instance, err = instance.Start(ctx, instance.Config{
		Plan: p.plan, URL: c.Advertise, StateDir: c.StateDir, Snapshots: snapshots,
		Brokers: cluster.Brokers, Kafka: append(cluster.Options, kafkaconfig.OptionsIn(ctx)...), Explain: cluster.Explain,
		Standbys: c.Standbys, Memory: int(c.Memory / 2), ReplicationFactor: c.ReplicationFactor,
		CommitInterval: c.CommitInterval, SnapshotInterval: c.SnapshotInterval,
		AcceptLoss: c.AcceptDataLoss, Formats: formats, Log: c.Log,
	})
	if err != nil {
		return nil, errors.Join(err, a.removeTempDir())
	}

	route := api.Redirect
	if c.Proxy {
		route = api.Proxy
	}
	a.api = api.New(a.instance, api.Options{Route: route, Ingest: c.Ingest, Formats: formats, Guard: guard, Client: a.peers, Memory: int(c.Memory), Log: c.Log})
	var tracking context.Context
	a.stopTracking = new(context.CancelFunc)
	tracking, *a.stopTracking = context.WithCancel(context.WithoutCancel(ctx))
	go a.api.TrackLag(tracking)
	return a, nil
}

func openSnapshots(ctx context.Context, c Config) (*snapshot.Repository, error) {
	if c.Snapshots == "" {
		return nil, nil
	}
	repository, err := snapshot.Open(ctx, c.Snapshots, c.S3)
	if errors.Is(err, snapshot.ErrUnreachable) {
		c.Log.Warn("starting without snapshots, which resume when their store answers", "error", err)
		return repository, nil
	}
	return repository, err
}

// Handler returns the HTTP API. Mount it at the path of [Config.Advertise], with
// or without [http.StripPrefix]. [Config.Access] says who may use it.
func (a *Aggregator) Handler() http.Handler { return a.api }

// Ready reports whether the instance is in the cluster and has taken up its share
// of the partitions. It is what GET /readyz answers.
func (a *Aggregator) Ready() bool { return a.instance.Ready() }

// Restored says how far the partitions that this instance is restoring have
// come, from 0 to 1. It is 1 if there are none.
func (a *Aggregator) Restored() float64 {
	var done, restoring float64
	for _, s := range a.instance.Status() {
		if s.State == partition.Restoring {
			done, restoring = done+float64(s.Restore.Done)/float64(max(s.Restore.Total, 1)), restoring+1
		}
	}
	if restoring == 0 {
		return 1
	}
	return done / restoring
}

// CatchUp returns once the whole cluster's stores reflect all that the source
// topics held at the call, and no backfill or rebuild is under way. It fails if a
// partition has stopped.
func (a *Aggregator) CatchUp(ctx context.Context) error {
	if err := a.instance.Admitted(ctx); err != nil {
		return err
	}
	for {
		changed, before := a.instance.Changed(), a.instance.Plan()
		if err := a.api.Fresh(ctx); err != nil || a.instance.Plan() == before && !a.instance.Computing() {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Snapshot returns once every partition in the cluster has a snapshot of its
// present state. It needs [Config.Snapshots].
func (a *Aggregator) Snapshot(ctx context.Context) error { return a.api.SnapshotAll(ctx) }

// Close hands each partition to another instance once that has a warm copy,
// commits, snapshots, and leaves the cluster. Keep serving the handler until it
// returns.
//
// It waits for successors for half of ctx's time, or 30 s without a deadline.
// Whatever ctx cuts short, nothing is lost or counted twice.
func (a *Aggregator) Close(ctx context.Context) error {
	defer a.peers.CloseIdleConnections()
	defer (*a.stopTracking)()
	a.api.EndWatches()
	return errors.Join(a.instance.Close(ctx), a.removeTempDir())
}

func (a *Aggregator) removeTempDir() error {
	if a.tempDir == "" {
		return nil
	}
	return os.RemoveAll(a.tempDir)
}
