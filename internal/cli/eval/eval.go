// Package eval runs a pipeline over input files, and prints its results.
package eval

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/lang/suggest"
	"github.com/edge/edge/internal/plan"
)

// Input is a file that stands for a topic.
type Input struct {
	Topic string
	Name  string // for messages
	Size  int64  // for a progress bar; -1 if unknown
	io.Reader
}

// Job is one run.
type Job struct {
	Plan     *plan.Plan
	Inputs   []Input
	Encoding inputfile.Encoding // of Inputs
	Formats  *format.Env
	// Now is the time of records that have no other, in epoch milliseconds.
	Now int64
	// Memory is about how many bytes to use, however large the state. Zero leaves each part its default.
	Memory int
	// Only names the one node to print, if not all.
	Only string
	// Format is table, jsonl, csv or parquet.
	Format string

	Results  io.Writer
	Rejected io.Writer // may be nil
	Summary  io.Writer
}

// Check reports a job that asks for the impossible.
func (j *Job) Check() error {
	topics := j.Plan.Subscriptions()
	for _, in := range j.Inputs {
		if j.Plan.SourceOf(in.Topic) == nil {
			return fmt.Errorf("the pipeline doesn't read the topic %q; %s", in.Topic, hint(in.Topic, topics))
		}
	}
	if len(j.Inputs) == 0 {
		return fmt.Errorf("there is nothing to read: add --input %s=PATH", append(j.Plan.Topics(), "TOPIC")[0])
	}
	var names []string
	for _, n := range j.Plan.Nodes {
		names = append(names, n.Name)
	}
	if j.Only != "" && !slices.Contains(names, j.Only) {
		return fmt.Errorf("--only: the pipeline has no node %q; %s", j.Only, hint(j.Only, names))
	}
	if n := j.Plan.Node(j.Only); n != nil && !n.Table && n.To == nil {
		return fmt.Errorf("--only: the stream %s sends its records nowhere; give it `to: TOPIC` to see them", n.Name)
	}
	file := map[string]string{"csv": "CSV", "parquet": "Parquet"}[j.Format]
	if shown := j.shown(); file != "" && len(shown) > 1 {
		return fmt.Errorf("a %s file holds one node, and this pipeline prints %d: pick one, as in --only %s", file, len(shown), shown[0].Name)
	}
	return nil
}

func hint(word string, among []string) string {
	if nearest, ok := suggest.Nearest(word, among); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	return "it has " + strings.Join(among, ", ")
}

// shown lists the nodes to print.
func (j *Job) shown() []*plan.Node {
	return slices.DeleteFunc(slices.Clone(j.Plan.Nodes), func(n *plan.Node) bool {
		if j.Only != "" {
			return n.Name != j.Only
		}
		return !n.Table && n.To == nil
	})
}

// Run does a job that has passed Check.
func (j *Job) Run(ctx context.Context) (err error) {
	results := newResults(j.shown())
	defer func() { err = errors.Join(err, results.close()) }()
	summary := &summary{job: j}
	cfg := engine.Config{Plan: j.Plan, Formats: j.Formats, Now: j.Now, Memory: j.Memory / 16, KeepExpired: true, Tap: results.tap}
	p, err := local.Open(cfg, summary.reject)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.Close()) }()

	if err := j.feed(ctx, p, summary); err != nil {
		return err
	}
	if err := p.Finish(); err != nil {
		return err
	}
	if err := results.print(j.Results, j.Format, p); err != nil {
		return err
	}
	return summary.print(p)
}

// feed reads the topics in the order that a cluster's start would: a table
// before the streams that join it.
func (j *Job) feed(ctx context.Context, p *local.Pipeline, summary *summary) error {
	var topics []string
	for _, in := range j.Inputs {
		topics = append(topics, in.Topic)
	}
	topics = j.Plan.TopicsAmong(topics)
	unread := func(subscription string) bool {
		return slices.ContainsFunc(topics, func(topic string) bool { return j.Plan.Covers(subscription, topic) })
	}
	for _, subscription := range j.Plan.Subscriptions() {
		if !unread(subscription) {
			topics = append(topics, subscription) // a pattern that no input matches
		}
	}
	for _, topic := range topics {
		p.AddPartition(topic, 0)
	}
	isTable := func(topic string) bool {
		return slices.ContainsFunc(j.Plan.Nodes, func(n *plan.Node) bool { return n.TakesRows() && n.Source != nil && n.Source.Reads(topic) })
	}
	round, _ := p.Loading()
	for len(topics) > 0 {
		next := slices.IndexFunc(topics, func(t string) bool { return !p.Waiting(t) && isTable(t) })
		if next < 0 {
			next = max(0, slices.IndexFunc(topics, func(t string) bool { return !p.Waiting(t) }))
		}
		topic := topics[next]
		topics = slices.Delete(slices.Clone(topics), next, next+1)
		if err := j.feedTopic(ctx, p, topic, summary); err != nil {
			return err
		}
		for _, subscription := range j.Plan.Subscriptions() {
			if !unread(subscription) {
				p.Loaded(subscription, round)
			}
		}
		p.AdvanceTo(topic, engine.Forever)
		if err := p.Settle(); err != nil {
			return err
		}
	}
	return nil
}

// unseen stands for the partitions that a dump may yet bring. Its clock never
// moves, so no window closes before they have been read.
const unseen = -1

func (j *Job) feedTopic(ctx context.Context, p *local.Pipeline, topic string, summary *summary) error {
	inputs := slices.DeleteFunc(slices.Clone(j.Inputs), func(in Input) bool { return in.Topic != topic })
	if len(inputs) == 0 {
		summary.warn(fmt.Sprintf("the topic %s has no --input, so it is taken as empty", topic))
		return nil
	}
	source, offsets := j.Plan.SourceOf(topic), map[int32]int64{}
	importer := format.NewImporter(source.KeyFormat, source.Format, j.Formats, topic)
	for _, in := range inputs {
		bar := progress.Bytes(j.Summary, topic, in.Size)
		file, err := inputfile.NewReader(io.TeeReader(in, bar), inputfile.Options{Format: source.Format.Name, Columns: source.Format.Columns, Encoding: j.Encoding, Reuse: true})
		if err == nil {
			if file.IsDump() || len(inputs) > 1 {
				p.AddPartition(topic, unseen)
			}
			err = feedFile(ctx, p, topic, file, importer, offsets)
		}
		bar.Close()
		if err != nil {
			return fmt.Errorf("%s: %w", in.Name, err)
		}
		for _, warning := range file.Warnings() {
			summary.warn(in.Name + ": " + warning)
		}
	}
	return nil
}

func feedFile(ctx context.Context, p *local.Pipeline, topic string, file *inputfile.Reader, importer *format.Importer, offsets map[int32]int64) error {
	in := engine.Input{Topic: topic}
	for ctx.Err() == nil {
		r, err := file.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if r.Key, r.Value, err = importer.Convert(r.Key, r.Value, file.IsDump()); err != nil {
			return fmt.Errorf("line %d: %w", r.Line, err)
		}
		in.Partition, in.Offset, in.Key, in.Value = r.Partition, offsets[r.Partition], r.Key, r.Value
		offsets[r.Partition]++
		in.Timestamp = engine.NoTime
		if r.HasTime {
			in.Timestamp = r.Time
		}
		in.Headers = in.Headers[:0]
		for _, h := range r.Headers {
			in.Headers = append(in.Headers, engine.Header(h))
		}
		if err := p.Send(&in); err != nil {
			return err
		}
	}
	return ctx.Err()
}
