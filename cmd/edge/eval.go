package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/edge/edge/internal/cli/eval"
	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/codec/registry"
	"github.com/edge/edge/internal/plan"
)

type evalCommand struct {
	File     string   `arg:"" help:"The pipeline file."`
	Input    []string `placeholder:"TOPIC=PATH" sep:"none" help:"A file that stands for a topic: JSON, CSV or a dump by kcat -J, also gzipped. - is standard input."`
	Only     string   `placeholder:"NODE" help:"Print this node alone."`
	Rejected string   `placeholder:"PATH" help:"Write rejected records to this file, as JSON lines."`
	Memory   byteSize `default:"256MiB" help:"About how much memory to use. More state than that goes to a temporary file."`
	encodingFlag
	formatFlag `set:"formats=table, jsonl, csv, parquet"`
	registryFlags
}

// encodingFlag is shared by the commands that read input files.
type encodingFlag struct {
	Encoding inputfile.Encoding `placeholder:"NAME" help:"The character encoding of the input files, such as windows-1251 or shift_jis. Default: UTF-8."`
}

// formatFlag is shared by the commands that print rows. Those that can write
// Parquet add it to the variable formats.
type formatFlag struct {
	Format string `enum:"${formats=table, jsonl, csv}," default:"" placeholder:"FORMAT" help:"One of ${formats=table, jsonl, csv}. Default: table on a terminal, else jsonl."`
}

func (f formatFlag) checkOutput(out io.Writer) error {
	if f.Format == "parquet" && progress.IsTerminal(out) {
		return wrongCall{errors.New("a terminal can't show Parquet: send it to a file, as with > rows.parquet")}
	}
	return nil
}

func (f formatFlag) formatFor(out io.Writer) string {
	switch {
	case f.Format != "":
		return f.Format
	case progress.IsTerminal(out):
		return "table"
	}
	return "jsonl"
}

func (evalCommand) Help() string {
	return `It prints all tables, and what streams would write to their "to" topics. At the end of the input every window closes, and "retain" is not applied.

Examples:

  edge eval shop.yaml --input orders=orders.csv
  kcat -C -b kafka:9092 -t orders -J -e | edge eval shop.yaml --input orders=- --only revenue`
}

func (c evalCommand) Run(ctx context.Context, term *terminal) (err error) {
	if err := c.checkOutput(term.out); err != nil {
		return err
	}
	p, err := plan.Load(c.File)
	if err != nil {
		return wrongCall{err}
	}
	client, err := registry.NewOneShot(registry.Config(c.registry()))
	if err != nil {
		return wrongCall{err}
	}
	job := eval.Job{
		Formats: &format.Env{Registry: client, Rehearsal: true},
		Plan:    p, Now: time.Now().UnixMilli(), Memory: int(c.Memory), Only: c.Only, Format: c.formatFor(term.out),
		Encoding: c.Encoding, Results: term.out, Summary: term.err,
	}
	for _, flag := range c.Input {
		topic, path, ok := strings.Cut(flag, "=")
		if !ok {
			return wrongCall{fmt.Errorf("--input takes TOPIC=PATH, as in --input %s=%s", append(p.Topics(), "TOPIC")[0], flag)}
		}
		input := eval.Input{Topic: topic, Name: "standard input", Reader: term.in, Size: -1}
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return wrongCall{fmt.Errorf("--input %s: %w", topic, err)}
			}
			defer file.Close()
			input.Name, input.Reader = path, file
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				input.Size = info.Size()
			}
		}
		job.Inputs = append(job.Inputs, input)
	}
	if err := job.Check(); err != nil {
		return wrongCall{err}
	}
	if c.Rejected != "" {
		if c.reads(c.Rejected, term.in) {
			return wrongCall{fmt.Errorf("--rejected would overwrite %s, which this run reads: name another file", c.Rejected)}
		}
		file, createErr := os.Create(c.Rejected)
		if createErr != nil {
			return wrongCall{fmt.Errorf("--rejected: %w", createErr)}
		}
		rejected := bufio.NewWriter(file)
		defer func() { err = errors.Join(err, rejected.Flush(), file.Close()) }()
		job.Rejected = rejected
	}
	return job.Run(ctx)
}

// reads reports whether path is, under any name, the pipeline file or an input.
func (c evalCommand) reads(path string, stdin io.Reader) bool {
	target, err := os.Stat(path)
	if err != nil || !target.Mode().IsRegular() {
		return false
	}
	same := func(info os.FileInfo, err error) bool { return err == nil && os.SameFile(target, info) }
	for _, flag := range c.Input {
		if _, input, _ := strings.Cut(flag, "="); same(os.Stat(input)) {
			return true
		}
	}
	file, redirected := stdin.(*os.File)
	return redirected && same(file.Stat()) || same(os.Stat(c.File))
}
