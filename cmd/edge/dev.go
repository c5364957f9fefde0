package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/edge/edge/internal/cli/dev"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/httpserver"
)

type devCommand struct {
	File string `arg:"" optional:"" help:"The pipeline file. Default: a demo on generated shop orders."`

	Input       []string           `sep:"none" placeholder:"TOPIC=PATH" help:"Fill a topic from a file of JSON lines, a JSON array, CSV or a kcat dump; - is standard input. Repeatable."`
	Instances   int                `default:"3" help:"How many instances to run. 0 starts only Kafka, S3 and the topics."`
	Listen      httpserver.Address `default:"127.0.0.1:8080" help:"The first instance's address. The others take the next ports."`
	KafkaListen httpserver.Address `default:"127.0.0.1:9092" help:"The built-in broker's address."`
	S3Listen    httpserver.Address `name:"s3-listen" env:"EDGE_S3_LISTEN" default:"127.0.0.1:9000" help:"The built-in S3 server's address."`
	CORSOrigin  []string           `name:"cors-origin" env:"EDGE_CORS_ORIGIN" placeholder:"ORIGIN" help:"Let the web pages of this origin, such as http://localhost:5173, make requests. Repeatable."`
	JWTSecret   string             `name:"jwt-secret" env:"EDGE_JWT_SECRET" placeholder:"SECRET" help:"Accept JWTs signed with this secret. Other requests then need the token that is printed."`
	NoAuth      bool               `help:"Allow listening beyond loopback, open to anyone who can connect."`
	encodingFlag
	registryFlags
	logFlags
}

func (devCommand) Help() string {
	return `Everything runs in this process, and nothing outlives it. It prints queries to paste. Saving the file reloads it, and keeps the topics and the stores.

Examples:

  edge dev
  edge dev shop.yaml --input orders=orders.jsonl
  edge dev shop.yaml --instances 0    # then: edge run shop.yaml --brokers 127.0.0.1:9092`
}

func (c *devCommand) Run(ctx context.Context, term *terminal) error {
	config, err := c.config(term)
	if err != nil {
		return wrongCall{err}
	}
	return dev.Run(ctx, config)
}

func (c *devCommand) config(term *terminal) (config dev.Config, err error) {
	config = dev.Config{
		File: c.File, Instances: c.Instances, CORSOrigins: c.CORSOrigin, JWTSecret: c.JWTSecret,
		Listen: c.Listen, KafkaListen: c.KafkaListen.String(), S3Listen: c.S3Listen.String(),
		SchemaRegistry: c.registry(), Encoding: c.Encoding, Stdin: term.in, Out: term.out, Log: c.logger(term.err, slog.LevelWarn),
	}
	if c.Instances < 0 || c.Instances > 64 {
		return config, fmt.Errorf("--instances must be from 0 to 64, not %d", c.Instances)
	}
	if c.File == "" && len(c.Input) > 0 {
		return config, errors.New("--input needs a pipeline file, as in: edge dev shop.yaml --input orders=orders.jsonl")
	}
	if c.File != "" {
		if err := config.Load(); err != nil {
			return config, err
		}
	}
	for _, input := range c.Input {
		topics := config.Plan.Subscriptions()
		topic, path, _ := strings.Cut(input, "=")
		if path == "" || config.Plan.SourceOf(topic) == nil {
			return config, fmt.Errorf("--input %s must be TOPIC=PATH, with a topic that the pipeline reads: %s", input, strings.Join(topics, ", "))
		}
		config.Inputs = append(config.Inputs, dev.Input{Topic: topic, Path: path})
	}
	_, err = access.New(access.Config{CORSOrigins: c.CORSOrigin, JWTSecret: c.JWTSecret}, nil)
	return config, errors.Join(err,
		checkExposure("--listen", c.Listen, c.NoAuth),
		checkExposure("--kafka-listen", c.KafkaListen, c.NoAuth),
		checkExposure("--s3-listen", c.S3Listen, c.NoAuth))
}
