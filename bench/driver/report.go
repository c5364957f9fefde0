package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

type cost struct {
	name string
	outcome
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

func (r *results) note(label string, edge, peer sample) {
	r.notes = append(r.notes, note{label, edge, peer})
}

func (b *bench) publish() error {
	var tables bytes.Buffer
	fmt.Fprintln(&tables, b.machine())
	rows := b.writeComparison(&tables)

	var err error
	if b.Report != "" {
		chart := strings.TrimSuffix(b.Report, filepath.Ext(b.Report)) + ".svg"
		page := fmt.Appendf(nil, "![How many times better edge is, and the targets](%s)\n\n%s", filepath.Base(chart), &tables)
		err = errors.Join(os.MkdirAll(filepath.Dir(chart), 0o755), writePage(b.Report, page), os.WriteFile(chart, drawChart(rows), 0o644))
	}
	b.writeDetails(&tables)
	out := os.Stdout
	if b.JSON {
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

// machine names the hardware and the versions, as far as they can be found out.
func (b *bench) machine() string {
	find := func(pattern string, text []byte) string {
		if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
	version := func(module string) string {
		pom, _ := os.ReadFile(filepath.Join(b.Home, module, "pom.xml"))
		return find(`\.version>(.*)<`, pom)
	}
	cpus, _ := os.ReadFile("/proc/cpuinfo")
	java, _ := exec.Command("java", "-version").CombinedOutput()
	return fmt.Sprintf("%d cores (%s), %s; Kafka Streams %s and Flink %s on Java %s.",
		runtime.NumCPU(), find(`model name\s*: (.*)`, cpus), runtime.Version(), version(streams), version(flink), find(`version "(.*)"`, java))
}

// writeComparison writes a table, whose rows it returns, and then Nexmark's queries.
func (r *results) writeComparison(w io.Writer) (shown []row) {
	var table [][]any
	var queries []string
	for _, r := range r.sorted() {
		ratio, target := r.Ratio.String(), figure(r.Target)
		if r.Target == 0 {
			target = ""
		} else if r.missed() {
			target += ", missed"
		}
		if r.Error != "" {
			ratio, target = "failed", ""
		}
		if isQuery(r.Name) {
			queries = append(queries, strings.TrimPrefix(r.Name, "nexmark_")+" "+ratio)
			continue
		}
		shown = append(shown, r)
		table = append(table, []any{"`" + r.Name + "`", r.Unit, r.Edge, r.Peer, r.Against, ratio, target, r.Scale})
	}
	writeTable(w, table, "Name", "Unit", "edge", "Peer", "Against", "Times better", "Target", "Scale")
	if len(queries) > 0 {
		fmt.Fprintf(w, "\nTimes better in each of Nexmark's queries: %s.\n", strings.Join(queries, ", "))
	}
	return shown
}

// writeDetails writes the raw tables, which are printed but kept off the page.
func (r *results) writeDetails(w io.Writer) {
	var costs, notes [][]any
	for _, c := range r.costs {
		each := func(figure func(span) float64) sample { return of(c.spans, figure) }
		costs = append(costs, []any{
			"`" + c.name + "`", c.side, c.rate(), figure(float64(c.spans[0].records)),
			each(func(s span) float64 { return s.wall }), each(func(s span) float64 { return s.cpu }), figure(c.flush),
			each(func(s span) float64 { return s.broker }), each(func(s span) float64 { return s.gc }),
			c.peaks(), each(func(s span) float64 { return s.log }),
		})
	}
	for _, n := range r.notes {
		notes = append(notes, []any{n.label, n.edge, n.peer})
	}
	writeTable(w, costs, "Work", "By", "Per CPU-second", "A run's records", "Wall, s", "CPU, s", "Last flush, s", "Broker's CPU, s", "JVM pauses, s", "Peak, MiB", "To Kafka, MiB")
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
