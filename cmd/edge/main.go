// Command edge aggregates Kafka topics into tables that it serves over HTTP.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	kongcompletion "github.com/jotaen/kong-completion"
)

// cli lists the commands. Each has a method Run, which may take a
// context.Context and a *terminal, and a method Help for its examples.
type cli struct {
	Init       initCommand       `cmd:"" help:"Print a first pipeline file for a topic, guessed from its records."`
	Dev        devCommand        `cmd:"" help:"Try a pipeline, or a demo, with Kafka and S3 built in."`
	Run        runCommand        `cmd:"" help:"Run one production instance of a pipeline."`
	Eval       evalCommand       `cmd:"" help:"Run a pipeline over files, with no broker, and print its results."`
	Query      queryCommand      `cmd:"" help:"Print or watch a store of a running pipeline."`
	SQL        sqlCommand        `cmd:"" name:"sql" help:"Run a SELECT over a running pipeline's stores."`
	Status     statusCommand     `cmd:"" help:"Show a running pipeline's partitions, lag and watermarks."`
	Rejected   rejectedCommand   `cmd:"" help:"List a running pipeline's rejected records, or fetch them to be fixed."`
	Mirror     mirrorCommand     `cmd:"" help:"Keep a copy of a store in PostgreSQL, Redis, Cassandra, a webhook or files."`
	Check      checkCommand      `cmd:"" help:"Validate a pipeline file, and print what it will do."`
	Plan       planCommand       `cmd:"" help:"Show what an edited file would do to a running pipeline."`
	Snapshot   snapshotCommand   `cmd:"" help:"List, fetch and check the snapshots in a bucket."`
	Serve      serveCommand      `cmd:"" help:"Answer queries from the bucket, as of now or earlier, with no Kafka."`
	Erase      eraseCommand      `cmd:"" help:"Remove one key from a store of a running pipeline."`
	Recover    recoverCommand    `cmd:"" help:"Restart a stopped pipeline from a backup in the bucket, on the same Kafka or a new one."`
	Resize     resizeCommand     `cmd:"" help:"Change the number of partitions of a stopped pipeline."`
	Reset      resetCommand      `cmd:"" help:"Delete a stopped pipeline's state, to start over."`
	Ready      readyCommand      `cmd:"" help:"Exit with 0 if the instance on this machine is ready."`
	Schema     schemaCommand     `cmd:"" help:"Print the pipeline file's JSON Schema, for editors."`
	Completion completionCommand `cmd:"" help:"Print a shell's completion script."`
	Version    versionCommand    `cmd:"" help:"Print the version."`

	ShowVersion kong.VersionFlag `name:"version" env:"-" hidden:""`
}

const description = `edge aggregates Kafka topics into tables, and serves them over HTTP.

Start with "edge dev", which needs nothing installed. Flags can be set in the environment too, as EDGE_STATE_DIR for --state-dir.`

// terminal is a command's standard streams. Results go to out; logs and progress to err.
type terminal struct {
	in       io.Reader
	out, err io.Writer
}

const (
	exitFailure   = 1
	exitWrongCall = 2
)

// wrongCall marks an error as a mistake in the command line or the pipeline file.
type wrongCall struct{ error }

func (e wrongCall) Unwrap() error { return e.error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one kills, which is safe too.
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:], &terminal{os.Stdin, os.Stdout, os.Stderr}))
}

// execute runs one command line, and returns its exit code.
func execute(ctx context.Context, args []string, term *terminal) int {
	answered := false // by --help, --version or completion
	parser := kong.Must(&cli{},
		kong.Name("edge"), kong.Description(description), kong.DefaultEnvars("EDGE"),
		kong.Vars{"version": versionLine()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}),
		kong.Writers(term.out, term.err), kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(term))
	kongcompletion.Register(parser)
	if answered {
		return 0
	}

	if len(args) == 0 {
		args = []string{"help"}
	}
	if args[0] == "help" {
		args = append(args[1:], "--help")
	}
	call, err := parser.Parse(args)
	if answered {
		return 0
	}
	if err != nil {
		fmt.Fprintf(term.err, "edge: %v\nSee \"%s --help\".\n", err, commandOf(err))
		return exitWrongCall
	}
	if err := call.Run(); err != nil {
		fmt.Fprintf(term.err, "edge: %s\n", strings.TrimSpace(err.Error()))
		if _, ok := errors.AsType[wrongCall](err); ok {
			return exitWrongCall
		}
		return exitFailure
	}
	return 0
}

// commandOf returns as much of the command as was understood before err.
func commandOf(err error) string {
	if parse, ok := errors.AsType[*kong.ParseError](err); ok && parse.Context != nil && parse.Context.Selected() != nil {
		return parse.Context.Selected().FullPath()
	}
	return "edge"
}
