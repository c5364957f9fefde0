// Command driver measures edge against Kafka Streams. bench/run starts it beside
// the servers that it needs, and docs/internals/performance.md explains the method.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	JSON   bool     `help:"Print one line of JSON for each row of the comparison, and measure nothing else."`
	Quick  bool     `help:"Smaller inputs, one restore of each kind, and the comparison alone."`
	Only   []string `placeholder:"NAME" help:"Measure only these: ${names}."`
	Runs   int      `default:"3" help:"Measured runs of each."`
	Scale  float64  `default:"1" help:"Multiplies the size of every input."`
	Report string   `placeholder:"FILE" type:"path" help:"Also write the comparison to this Markdown file, and a chart beside it as .svg."`

	EdgeOnly       bool          `help:"Leave out Kafka Streams."`
	Profile        string        `placeholder:"DIR" type:"path" help:"Write CPU and heap profiles of edge's measured spans here."`
	CommitInterval time.Duration `default:"1500ms" help:"Of both sides. Under 1.5s, edge lengthens it during a backlog and Kafka Streams doesn't."`
	PeerHeap       int           `placeholder:"MIB" help:"The JVM's heap, in place of each workload's own."`
	Timeout        time.Duration `default:"30m" help:"The longest that one measurement may take."`

	Home    string `hidden:""` // the directory bench
	Nothing string `hidden:""` // be the server that does nothing, on this address
}

// A measurement fills in the rows and notes that it is named for.
type measurement struct {
	names []string
	extra bool // not part of the comparison
	run   func(*bench, context.Context) error
}

func measurements() []measurement {
	var all []measurement
	for _, w := range workloads {
		m := measurement{names: []string{w.name}, run: func(b *bench, ctx context.Context) error { return b.throughput(ctx, w) }}
		if w.name == keyed.name {
			m.names = append(m.names, "memory")
		}
		all = append(all, m)
	}
	return append(all,
		measurement{[]string{"restore", "restore_vs_replay"}, false, (*bench).restore},
		measurement{[]string{"restore_with_tail"}, false, (*bench).restoreWithTail},
		measurement{[]string{"first_answer", "first_answer_serve"}, true, (*bench).firstAnswer},
		measurement{[]string{"query"}, false, (*bench).query},
		measurement{[]string{"idle"}, true, (*bench).idle},
		measurement{[]string{"latency"}, true, (*bench).latency},
		measurement{[]string{"cores"}, true, (*bench).cores},
		measurement{[]string{"large_windows"}, true, (*bench).largeWindows},
		measurement{[]string{"large_state"}, true, (*bench).largeState},
		measurement{[]string{"long_input"}, true, (*bench).longInput},
	)
}

// bench is one invocation.
type bench struct {
	options
	results
	kafka     *kafka
	brokerPID int
	dir       string // for state and logs
	jobs      int
}

func main() {
	log.SetFlags(log.Ltime)
	var names []string
	for _, m := range measurements() {
		names = append(names, m.names...)
	}
	var b bench
	cli := kong.Parse(&b.options, kong.Name("bench/run"), kong.Vars{"names": strings.Join(names, ", ")})
	if b.Nothing != "" {
		log.Fatal(serveNothing(b.Nothing))
	}
	for _, name := range b.Only {
		if !slices.Contains(names, name) {
			cli.Fatalf("--only: there is no %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	if b.Runs < 1 || b.Scale <= 0 || b.CommitInterval <= 0 {
		cli.Fatalf("--runs, --scale and --commit-interval must be positive")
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
	for _, dir := range []string{b.Profile, filepath.Dir(b.Report)} {
		if dir != "" {
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}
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
	for _, m := range measurements() {
		if !b.chosen(m) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		ctx, cancel := context.WithTimeout(ctx, b.Timeout)
		if failure := m.run(b, ctx); failure != nil {
			log.Printf("%s FAILED: %v", m.names[0], failure)
			err = errors.Join(err, fmt.Errorf("%s failed", m.names[0]))
		}
		cancel()
		log.Printf("%s took %s", m.names[0], time.Since(began).Round(time.Second))
	}
	return errors.Join(err, ctx.Err(), b.publish())
}

func (b *bench) chosen(m measurement) bool {
	if len(b.Only) > 0 {
		return slices.ContainsFunc(m.names, b.wants)
	}
	return !m.extra || !b.Quick && !b.JSON
}

func (b *bench) wants(name string) bool { return len(b.Only) == 0 || slices.Contains(b.Only, name) }

// scaled sizes an input. The floor gives every partition some records.
func (b *bench) scaled(n int) int { return max(int(float64(n)*b.Scale), 600) }
