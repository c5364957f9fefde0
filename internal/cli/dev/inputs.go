package dev

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/codec/registry"
)

// Input is a file that fills a topic. The Path "-" is standard input.
type Input struct {
	Topic, Path string
}

// readInputs returns the records by topic, each in its topic's format. The broker
// keeps them all in memory anyway, and a bad file is found before anything starts.
func (c *Config) readInputs() (map[string][]inputfile.Record, error) {
	client, err := registry.NewOneShot(registry.Config(c.SchemaRegistry))
	if err != nil {
		return nil, err
	}
	records, env := map[string][]inputfile.Record{}, &format.Env{Registry: client}
	for _, input := range c.Inputs {
		read, err := c.readInput(input, env)
		if err != nil {
			return nil, fmt.Errorf("--input %s=%s: %w", input.Topic, input.Path, err)
		}
		records[input.Topic] = append(records[input.Topic], read...)
	}
	return records, nil
}

func (c *Config) readInput(input Input, env *format.Env) ([]inputfile.Record, error) {
	content := c.Stdin
	if input.Path != "-" {
		file, err := os.Open(input.Path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		content = file
	}
	source := c.Plan.SourceOf(input.Topic)
	reader, err := inputfile.NewReader(content, inputfile.Options{Format: source.Format.Name, Columns: source.Format.Columns, Encoding: c.Encoding})
	if err != nil {
		return nil, err
	}
	importer := format.NewImporter(source.KeyFormat, source.Format, env, input.Topic)
	var records []inputfile.Record
	for {
		r, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			for _, warning := range reader.Warnings() {
				c.Log.Warn(warning, "file", input.Path)
			}
			return records, nil
		case err != nil:
			return nil, err
		case r.Partition >= maxPartitions:
			return nil, fmt.Errorf("line %d names partition %d, and a topic here has at most %d", r.Line, r.Partition, maxPartitions)
		}
		if r.Key, r.Value, err = importer.Convert(r.Key, r.Value, reader.IsDump()); err != nil {
			return nil, fmt.Errorf("line %d: %w", r.Line, err)
		}
		records = append(records, r)
	}
}
