package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// better says which way a figure is good.
type better bool

const more, less better = true, false

// row is one line of the comparison.
type row struct {
	name, unit string
	target     float64
	better     better
	edge, peer sample
}

// ratio is above 1 where edge is better, and NaN if the peer wasn't measured.
func (r row) ratio() float64 {
	if r.better == less {
		return r.peer.median() / r.edge.median()
	}
	return r.edge.median() / r.peer.median()
}

// MarshalJSON writes null for what wasn't measured.
func (r row) MarshalJSON() ([]byte, error) {
	number := func(x float64) any {
		if math.IsNaN(x) {
			return nil
		}
		return math.Round(x*1000) / 1000
	}
	return json.Marshal(struct {
		Name  string `json:"name"`
		Edge  any    `json:"edge"`
		Peer  any    `json:"peer"`
		Ratio any    `json:"ratio"`
	}{r.name, number(r.edge.median()), number(r.peer.median()), number(r.ratio())})
}

type cost struct {
	name  string
	side  side
	spans []span
}

type note struct {
	label      string
	edge, peer sample
}

type results struct {
	rows  []row
	costs []cost
	notes []note
}

// add keeps a row if it was asked for. Memory comes after the throughputs, though it is measured with the first.
func (b *bench) add(r row) {
	if !b.wants(r.name) {
		return
	}
	at := slices.IndexFunc(b.rows, func(r row) bool { return r.name == "memory" })
	if at < 0 || !slices.ContainsFunc(workloads, func(w workload) bool { return w.name == r.name }) {
		at = len(b.rows)
	}
	b.rows = slices.Insert(b.rows, at, r)
}

func (r *results) note(label string, edge, peer sample) {
	r.notes = append(r.notes, note{label, edge, peer})
}

func (b *bench) publish() error {
	var tables bytes.Buffer
	fmt.Fprintf(&tables, "%s\nThroughput is over all runs. Any other figure is a median, with the least and greatest in brackets.\n", b.setting())
	b.writeComparison(&tables)

	var err error
	if b.Report != "" {
		chart := strings.TrimSuffix(b.Report, filepath.Ext(b.Report)) + ".svg"
		page := fmt.Appendf(nil, "![How many times better edge is, and the targets](%s)\n\n%s", filepath.Base(chart), &tables)
		err = errors.Join(writePage(b.Report, page), os.WriteFile(chart, drawChart(b.rows), 0o644))
	}
	b.writeDetails(&tables)
	out := os.Stdout
	if b.JSON {
		for _, r := range b.rows {
			err = errors.Join(err, json.NewEncoder(out).Encode(r))
		}
		out = os.Stderr
	}
	_, printErr := tables.WriteTo(out)
	return errors.Join(err, printErr)
}

// writePage puts the figures between a page's two marks, or makes them the whole page.
func writePage(path string, figures []byte) error {
	const begin, end = "<!-- figures -->\n", "<!-- end of figures -->\n"
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	before, rest, _ := bytes.Cut(old, []byte(begin))
	if _, after, marked := bytes.Cut(rest, []byte(end)); marked {
		figures = slices.Concat(before, []byte(begin), figures, []byte(end), after)
	}
	return os.WriteFile(path, figures, 0o644)
}

// setting names the machine and the options, as far as they can be found out.
func (b *bench) setting() string {
	find := func(pattern string, text []byte) string {
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	java, _ := exec.Command("java", "-version").CombinedOutput()
	pom, _ := os.ReadFile(filepath.Join(b.Home, "streams", "pom.xml"))
	return fmt.Sprintf("%d cores (%s), %s, Kafka Streams %s on Java %s; %d runs at scale %g, committing every %s.",
		runtime.NumCPU(), find(`model name\s*: (.*)`, cpus), runtime.Version(), find(`<kafka.version>(.*)<`, pom),
		find(`version "(.*)"`, java), b.Runs, b.Scale, b.CommitInterval)
}

func (r *results) writeComparison(w io.Writer) {
	var rows [][]any
	for _, r := range r.rows {
		verdict := ""
		if r.ratio() < r.target {
			verdict = ", missed"
		}
		rows = append(rows, []any{"`" + r.name + "`", r.unit, r.edge, r.peer, figure(r.ratio()), figure(r.target) + verdict})
	}
	writeTable(w, rows, "Name", "Unit", "edge", "Peer", "Times better", "Target")
}

// writeDetails writes the raw tables, which are printed but kept off the page.
func (r *results) writeDetails(w io.Writer) {
	var costs, notes [][]any
	for _, c := range r.costs {
		var pauses sample
		if c.side == peer {
			pauses = of(c.spans, func(s span) float64 { return s.gc })
		}
		costs = append(costs, []any{
			"`" + c.name + "`", c.side, figure(float64(c.spans[0].records)),
			of(c.spans, func(s span) float64 { return s.wall }), of(c.spans, func(s span) float64 { return s.cpu }),
			of(c.spans, func(s span) float64 { return s.broker }), pauses,
			of(c.spans, func(s span) float64 { return s.peak }), of(c.spans, func(s span) float64 { return s.log }),
		})
	}
	for _, n := range r.notes {
		notes = append(notes, []any{n.label, n.edge, n.peer})
	}
	writeTable(w, costs, "One run of", "By", "Records", "Wall, s", "CPU, s", "Broker's CPU, s", "JVM pauses, s", "Peak, MiB", "To Kafka, MiB")
	writeTable(w, notes, "Figure", "edge", "Peer")
}

func writeTable(w io.Writer, rows [][]any, header ...any) {
	if len(rows) == 0 {
		return
	}
	line := strings.Repeat("| %v ", len(header)) + "|\n"
	fmt.Fprintf(w, "\n"+line, header...)
	fmt.Fprintln(w, strings.Repeat("|---", len(header))+"|")
	for _, cells := range rows {
		fmt.Fprintf(w, line, cells...)
	}
}
