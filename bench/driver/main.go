// Command driver measures edge against its peers. bench/run starts it beside
// the servers that it needs, and docs/internals/performance.md explains the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	JSON   bool     `help:"Print a line of JSON as each row of the comparison is done, and measure nothing else."`
	Quick  bool     `help:"Smaller inputs, one restore of each kind, and the comparison alone."`
	Only   []string `placeholder:"NAME" help:"Measure only these, in this order: ${names}. nexmark_q0 to nexmark_q22 are single queries."`
	Runs   int      `default:"3" help:"Measured runs of each."`
	Scale  float64  `default:"1" help:"Multiplies the size of every input."`
	Report string   `placeholder:"FILE" type:"path" help:"Also write the comparison to this Markdown file, and a chart beside it as .svg."`
	From   []string `placeholder:"FILE" type:"path" help:"Measure nothing, and take the rows from what --json printed. Of two with one name, the later counts."`

	EdgeOnly       bool          `help:"Leave out the peers."`
	Without        []string      `placeholder:"SETUP" enum:"${setups}" help:"Leave out these ways to run a peer: ${setups}."`
	Profile        string        `placeholder:"DIR" type:"path" help:"Write CPU and heap profiles of edge's measured spans here."`
	CommitInterval time.Duration `default:"1500ms" help:"Of both sides in a backlog. Under 1.5s, edge lengthens it and the peers don't."`
	PeerHeap       int           `default:"4096" placeholder:"MIB" help:"The JVM's heap, where memory is not compared."`
	Timeout        time.Duration `default:"10m" help:"The longest that one side may take for one row."`

	Home    string `hidden:""` // the directory bench
	Nothing string `hidden:""` // be the server that does nothing, on this address
}

// A measurement fills in the rows and notes that it is named for.
type measurement struct {
	names []string
	kind  kind
	run   func(*bench, context.Context) error
}

type kind int

const (
	comparison kind = iota // has a row for each name
	extra                  // has only notes
	onRequest              // as extra, and runs only if --only names it
)

func measurements() []measurement {
	var all []measurement
	for _, w := range workloads {
		m := measurement{names: []string{w.name}, run: func(b *bench, ctx context.Context) error { return b.throughput(ctx, w) }}
		if w.name == keyed.name {
			m.names = append(m.names, "flink_keyed")
		}
		all = append(all, m)
	}
	return append(all,
		measurement{[]string{frugal.name}, comparison, (*bench).memory},
		measurement{[]string{"eval"}, comparison, (*bench).eval},
		measurement{[]string{"query"}, comparison, (*bench).query},
		measurement{[]string{"restore_with_tail", "restore_caught_up"}, comparison, (*bench).restoreWithTail},
		measurement{[]string{"restore", "restore_vs_replay"}, comparison, (*bench).restore},
		measurement{[]string{"first_answer", "first_answer_serve"}, comparison, (*bench).firstAnswer},
		measurement{append([]string{"nexmark"}, queryNames()...), comparison, (*bench).nexmark},
		measurement{[]string{"idle"}, extra, (*bench).idle},
		measurement{[]string{"latency"}, extra, (*bench).latency},
		measurement{[]string{"cores"}, extra, (*bench).cores},
		measurement{[]string{"large_windows"}, extra, (*bench).largeWindows},
		measurement{[]string{"long_input"}, extra, (*bench).longInput},
		measurement{[]string{"partitions"}, extra, (*bench).manyPartitions},
		measurement{[]string{"tables"}, extra, (*bench).manyTables},
		measurement{[]string{"training"}, onRequest, (*bench).training},
	)
}

// names are those of all measurements, in the order of the report.
func names() (all []string) {
	for _, m := range measurements() {
		all = append(all, m.names...)
	}
	return all
}

// bench is one invocation.
type bench struct {
	options
	results
	kafka     *kafka
	brokerPID int
	dir       string // for state and logs
	jobs      int
	compiled  []string // the peers' modules
	spare     *process // Flink's JVM, between two of Nexmark's queries
}

func main() {
	log.SetFlags(log.Ltime)
	var b bench
	choices := strings.Join(slices.DeleteFunc(names(), isQuery), ", ")
	cli := kong.Parse(&b.options, kong.Name("bench/run"), kong.Vars{"names": choices, "setups": setupNames()})
	if b.Nothing != "" {
		log.Fatal(serveNothing(b.Nothing))
	}
	for _, name := range b.Only {
		if !slices.Contains(names(), name) {
			cli.Fatalf("--only: there is no %q; choose from %s", name, choices)
		}
	}
	if b.Runs < 1 || b.Scale <= 0 || b.CommitInterval <= 0 {
		cli.Fatalf("--runs, --scale and --commit-interval must be positive")
	}
	if len(b.From) > 0 {
		cli.FatalIfErrorf(b.read(b.From))
		cli.FatalIfErrorf(b.publish())
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := b.run(ctx)
	stop()
	cli.FatalIfErrorf(err)
}

func (b *bench) run(ctx context.Context) (err error) {
	if b.brokerPID, err = strconv.Atoi(os.Getenv("EDGE_TEST_KAFKA_PID")); err != nil {
		return errors.New("there is no broker to measure: start this through bench/run")
	}
	if b.Quick {
		b.Scale *= quickScale
	}
	if b.Profile != "" {
		if err := os.MkdirAll(b.Profile, 0o755); err != nil {
			return err
		}
	}
	if b.kafka, err = dialKafka(os.Getenv("EDGE_BROKERS")); err != nil {
		return err
	}
	defer b.kafka.Close()
	if b.dir, err = os.MkdirTemp("", "edge-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)

	// One failure doesn't waste the other measurements, but it fails the run.
	for _, m := range b.chosen() {
		if ctx.Err() != nil {
			break
		}
		began := time.Now()
		if failure := m.run(b, ctx); failure != nil {
			log.Printf("%s FAILED: %v", m.names[0], failure)
			err = errors.Join(err, fmt.Errorf("%s failed", m.names[0]))
			if m.kind == comparison {
				b.fail(failure, m.names...)
			}
		}
		log.Printf("%s took %s", m.names[0], time.Since(began).Round(time.Second))
	}
	return errors.Join(err, ctx.Err(), b.publish())
}

// chosen is what to measure, in the order of --only.
func (b *bench) chosen() []measurement {
	if len(b.Only) == 0 {
		return slices.DeleteFunc(measurements(), func(m measurement) bool { return m.kind == onRequest || m.kind == extra && (b.Quick || b.JSON) })
	}
	place := func(m measurement) int {
		return slices.IndexFunc(b.Only, func(name string) bool { return slices.Contains(m.names, name) })
	}
	chosen := slices.DeleteFunc(measurements(), func(m measurement) bool { return place(m) < 0 })
	slices.SortFunc(chosen, func(x, y measurement) int { return place(x) - place(y) })
	return chosen
}

func (b *bench) wants(name string) bool {
	return len(b.Only) == 0 || slices.Contains(b.Only, name) || isQuery(name) && b.wants("nexmark")
}

func (b *bench) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, b.Timeout, fmt.Errorf("it took over %s; see --timeout", b.Timeout))
}

// scaled sizes an input. The floor gives every partition some records.
func (b *bench) scaled(n int) int { return max(int(float64(n)*b.Scale), 600) }
