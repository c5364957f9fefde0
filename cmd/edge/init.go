package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/scaffold"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/registry"
)

type initCommand struct {
	Topic string `xor:"sample" placeholder:"NAME" help:"Sample this topic's latest records."`
	Input string `xor:"sample" placeholder:"TOPIC=PATH" help:"Sample a file that stands for a topic: JSON, CSV or a dump by kcat -J. - is standard input."`
	encodingFlag
	kafkaFlags
	registryFlags
}

func (initCommand) Help() string {
	return `It guesses the format, the event time, a key and a window, and prints a commented file. It only reads, and joins no consumer group.

Examples:

  edge init --topic orders --brokers kafka1:9092 > shop.yaml
  edge init --input orders=orders.csv > shop.yaml`
}

func (c initCommand) Run(ctx context.Context, term *terminal) (err error) {
	var sample *scaffold.Sample
	schemas := registry.Config(c.registry())
	switch {
	case c.Input != "":
		sample, err = c.sampleFile(term.in)
	case c.Topic != "":
		sample, err = c.sampleTopic(ctx, &schemas, logFlags{}.logger(term.err, slog.LevelWarn))
	default:
		err = wrongCall{errors.New("say what to sample: --topic NAME --brokers HOST:PORT, or --input TOPIC=PATH")}
	}
	if err != nil {
		return err
	}
	for _, warning := range sample.Warnings {
		fmt.Fprintln(term.err, "Warning:", warning)
	}
	client, err := registry.NewOneShot(schemas)
	if err != nil {
		return wrongCall{err}
	}
	file, err := scaffold.Pipeline(sample, &format.Env{Registry: client})
	if err == nil {
		_, err = io.WriteString(term.out, file)
	}
	return err
}

func (c initCommand) sampleFile(content io.Reader) (*scaffold.Sample, error) {
	topic, path, _ := strings.Cut(c.Input, "=")
	if topic == "" || path == "" {
		return nil, wrongCall{errors.New("--input takes TOPIC=PATH, as in --input orders=orders.csv")}
	}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, wrongCall{fmt.Errorf("--input %s: %w", topic, err)}
		}
		defer file.Close()
		content = file
	}
	sample, err := scaffold.FromFile(topic, content, c.Encoding)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return sample, nil
}

// sampleTopic takes the registry from Kafka's settings if no flag names one, as a run does.
func (c initCommand) sampleTopic(ctx context.Context, schemas *registry.Config, log *slog.Logger) (*scaffold.Sample, error) {
	kafka, err := c.kafka(log)
	if err != nil {
		return nil, wrongCall{err}
	}
	if err := kafka.Check(ctx); err != nil {
		return nil, err
	}
	if *schemas == (registry.Config{}) {
		*schemas = registry.Config(kafka.Registry)
	}
	return scaffold.FromKafka(ctx, c.Topic, append(kafka.Options, kgo.SeedBrokers(kafka.Brokers...))...)
}
