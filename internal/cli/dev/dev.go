// Package dev runs a whole cluster in one process: a broker, an S3 server and
// several instances, on a pipeline of the user's or on a demo.
package dev

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/cli/embedded"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/httpserver"
)

const stopTimeout = 10 * time.Second

// Config says what to run.
type Config struct {
	// File, if set, is where Pipeline is from, and is loaded again whenever it is saved.
	File string
	// Pipeline is nil for the demo.
	Pipeline *aggregator.Pipeline
	// Plan is the same pipeline, and tells the formats of Inputs.
	Plan           *plan.Plan
	SchemaRegistry aggregator.SchemaRegistry
	Inputs         []Input
	Encoding       inputfile.Encoding // of Inputs
	// Instances listen on consecutive ports from Listen, or on free ones if its
	// port is 0.
	Instances             int
	Listen                httpserver.Address
	KafkaListen, S3Listen string
	CORSOrigins           []string
	// JWTSecret, if set, makes every request need a token: a signed one, or one that is made up and printed.
	JWTSecret string
	Stdin     io.Reader
	// Out gets the addresses and the queries to try, in one write, and then a note on each reload.
	Out io.Writer
	Log *slog.Logger

	text         []byte        // of File, when it was last loaded
	trimInterval time.Duration // shorter in tests
}

// cluster is all that Run starts.
type cluster struct {
	Config
	topics    []string // that were made at the start
	token     string   // has every right, or is empty if none is needed
	demo      *shop
	broker    *embedded.Broker
	s3        *embedded.S3
	producer  *kgo.Client
	servers   []*httpserver.Server
	doors     []*door // of each server
	instances []*aggregator.Aggregator
}

// Run returns when ctx ends, and leaves nothing behind.
func Run(ctx context.Context, config Config) error {
	c := &cluster{Config: config}
	if c.JWTSecret != "" {
		c.token = rand.Text()
	}
	defer c.stop()
	err := c.run(ctx)
	if ctx.Err() != nil {
		return nil // Whatever was cut short, the user asked for it.
	}
	return err
}

func (c *cluster) run(ctx context.Context) error {
	records, err := c.readInputs()
	if err != nil {
		return err
	}
	if c.Pipeline == nil {
		if c.Pipeline, err = aggregator.Parse("shop.yaml", demoPipeline); err != nil {
			return err
		}
		c.demo = newShop(time.Now())
		records[demoTopic] = c.demo.ordersUntil(time.Now())
	}
	if err := c.listen(); err != nil {
		return err
	}
	c.topics = slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(c.Pipeline.Topics(), maps.Keys(records)))))
	for _, topic := range c.topics {
		if err := fillTopic(ctx, c.producer, topic, records[topic]); err != nil {
			return err
		}
	}
	if err := c.startInstances(ctx); err != nil {
		return err
	}
	if _, err := io.WriteString(c.Out, c.welcome(ctx)); err != nil {
		return err
	}
	if c.demo != nil {
		running, ctx := errgroup.WithContext(ctx)
		running.Go(func() error { return c.demo.trade(ctx, c.producer) })
		running.Go(func() error { c.keepTrimming(ctx); return nil })
		return running.Wait()
	}
	if c.File != "" {
		return c.followFile(ctx)
	}
	<-ctx.Done()
	return nil
}

// listen takes every port.
func (c *cluster) listen() (err error) {
	for n := range c.Instances {
		address := c.Listen
		if address.Port != 0 {
			address.Port += n
		}
		server, err := httpserver.Listen(address)
		if err != nil {
			return err
		}
		d := &door{changed: make(chan struct{})}
		server.Serve(d, c.Log.With("instance", server.URL()))
		c.servers, c.doors = append(c.servers, server), append(c.doors, d)
	}
	options := embedded.BrokerOptions{Listen: c.KafkaListen}
	if c.demo != nil {
		options.Extra = smallSegments
	}
	if c.broker, err = embedded.StartBroker(options); err != nil {
		return fmt.Errorf("%w; choose another address with --kafka-listen", err)
	}
	if c.s3, err = embedded.StartS3(c.S3Listen); err != nil {
		return fmt.Errorf("%w; choose another address with --s3-listen", err)
	}
	c.producer, err = kgo.NewClient(kgo.SeedBrokers(c.broker.Addr()), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return err
}

// startInstances returns once the first query will see all the input.
func (c *cluster) startInstances(ctx context.Context) error {
	for i, server := range c.servers {
		log := c.Log.With("instance", server.URL())
		running, err := aggregator.Start(ctx, c.Pipeline, aggregator.Config{
			Brokers: []string{c.broker.Addr()}, Advertise: server.URL(),
			Snapshots: "s3://" + embedded.Bucket,
			S3:        aggregator.S3{Endpoint: c.s3.Endpoint(), AccessKey: c.s3.AccessKey(), SecretKey: c.s3.SecretKey()},
			// Clients on other machines can't follow a redirect to loopback.
			Proxy:  c.Listen.Wildcard(),
			Access: aggregator.Access{CORSOrigins: c.CORSOrigins, JWTSecret: c.JWTSecret, Token: c.token},
			Ingest: true, SchemaRegistry: c.SchemaRegistry, Log: log,
		})
		if err != nil {
			return err
		}
		c.doors[i].set(running.Handler())
		c.instances = append(c.instances, running)
	}
	if len(c.instances) == 0 {
		return nil
	}
	if err := c.awaitReady(ctx); err != nil {
		return err
	}
	return c.instances[0].CatchUp(ctx)
}

// awaitReady waits until each instance has its share of the partitions, so that
// none moves under the user's first queries.
func (c *cluster) awaitReady(ctx context.Context) error {
	for _, running := range c.instances {
		// This reports a partition that has stopped, and would never be ready.
		if err := running.CatchUp(ctx); err != nil {
			return err
		}
		for !running.Ready() {
			select {
			case <-time.After(10 * time.Millisecond):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (c *cluster) stopInstances() {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	var closing sync.WaitGroup
	for _, running := range c.instances {
		closing.Go(func() {
			if err := running.Close(ctx); err != nil {
				c.Log.Warn("an instance did not stop cleanly", "error", err)
			}
		})
	}
	closing.Wait()
	for _, d := range c.doors {
		d.set(nil)
	}
	c.instances = nil
}

func (c *cluster) stop() {
	c.stopInstances()
	var closing sync.WaitGroup
	for _, server := range c.servers {
		closing.Go(server.Close)
	}
	closing.Wait()
	if c.producer != nil {
		c.producer.Close()
	}
	if c.s3 != nil {
		c.s3.Close()
	}
	if c.broker != nil {
		c.broker.Close()
	}
}
