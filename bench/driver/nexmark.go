package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/bench/nexmark"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

const queryUnit = "records per CPU-second"

var (
	// growing are the queries whose state grows with the bids, where RocksDB may beat Flink's heap.
	growing = []string{"q18", "q19", "q20"}

	// uncompared are the fields that two right results may differ in.
	uncompared = map[string][]string{
		"q4":  {"mean"},                                          // floating point; its floor is compared
		"q12": {"window_start", "window_end", "bids"},            // the wall clock; a bidder's total is compared
		"q19": {"bidder", "channel", "url", "dateTime", "extra"}, // which of equal bids ranks first
	}
)

func queryNames() (names []string) {
	for q := range nexmark.Queries {
		names = append(names, fmt.Sprint("nexmark_q", q))
	}
	return names
}

func isQuery(name string) bool { return strings.HasPrefix(name, "nexmark_q") }

func (b *bench) nexmark(ctx context.Context) (err error) {
	defer func() {
		b.spare.end(syscall.SIGKILL)
		b.spare = nil
	}()
	for _, name := range queryNames() {
		if !b.wants(name) || ctx.Err() != nil {
			continue
		}
		if failure := b.nexmarkQuery(ctx, name); failure != nil {
			log.Printf("%s FAILED: %v", name, failure)
			b.fail(failure, name)
			err = errors.Join(err, fmt.Errorf("%s failed", name))
		}
	}
	if mean, ok := b.meanOfQueries(); ok {
		b.add(mean)
	}
	return errors.Join(err, ctx.Err())
}

func (b *bench) nexmarkQuery(ctx context.Context, name string) error {
	w, err := b.queryWorkload(name)
	if err != nil {
		return err
	}
	var same agreement
	ours := b.attempt(ctx, edge, w, &same)
	if ours.err != nil {
		return ours.err
	}
	setups := []side{flinkHeap}
	if slices.Contains(growing, w.pipeline) {
		setups = append(setups, flinkRocksDB)
	}
	if b.spare == nil { // A new JVM runs its first query twice, to warm up.
		setups = slices.Insert(setups, 0, flinkHeap)
	}
	return b.addBest(name, queryUnit, 1, ours, b.contest(ctx, setups, w, &same))
}

// queryWorkload has only the events that the query reads. They are a millisecond
// apart, so that none tie, and the last ones close every window.
func (b *bench) queryWorkload(name string) (workload, error) {
	w := workload{name: name, pipeline: strings.TrimPrefix(name, "nexmark_"), warm: b.scaled(200_000), span: b.scaled(600_000), runs: 1, memory: 2048}
	original := filepath.Join(b.Home, "nexmark", "queries", w.pipeline+".yaml")
	text, err := os.ReadFile(original)
	if err != nil {
		return w, err
	}
	p, err := plan.Parse(original, text, os.LookupEnv)
	if err != nil {
		return w, err
	}
	topics := p.Topics()
	if !slices.Contains(topics, "bid") { // Bids are 46 of every 50 events.
		w.warm, w.span = w.warm/2, w.span/2
	}
	var rows, events []message
	var last int64
	sent := map[string]int32{}
	for e := range nexmark.Generate(nexmark.Config{Seed: seed, Events: math.MaxInt32, Rate: 1000}) {
		if len(events) == w.warm+w.span {
			break
		}
		if !slices.Contains(topics, e.Topic) {
			continue
		}
		m := message{topic: e.Topic, partition: sent[e.Topic] % partitions, value: e.Value}
		sent[e.Topic]++
		if e.Topic == "side" {
			rows = append(rows, m)
		} else {
			events, last = append(events, m), e.Time
		}
	}
	for partition := range partitions {
		for _, e := range nexmark.Closing(last, partition) {
			if slices.Contains(topics, e.Topic) {
				events = append(events, message{topic: e.Topic, partition: int32(partition), value: e.Value})
			}
		}
	}
	w.rows, w.span, w.keepsRows = len(rows), len(events)-w.warm, p.Node("result").Table
	w.input = input{topics, func(i int) message { return rows[i] }, func(i int) message { return events[i] }}
	w.file = filepath.Join(b.dir, w.pipeline+".yaml")
	return w, os.WriteFile(w.file, []byte(onJobsTopics(string(text))), 0o600)
}

// onJobsTopics gives a query's file the name and the topics of whichever job runs it.
func onJobsTopics(text string) string {
	text = regexp.MustCompile(`(?m)^name: .*`).ReplaceAllString(text, "name: $${JOB}")
	text = regexp.MustCompile(`\btopic: (\w+)`).ReplaceAllString(text, `topic: "$${JOB}-$1"`)
	return regexp.MustCompile(`\bto: .*`).ReplaceAllString(text, "to: $${JOB}-results")
}

// digestQuery digests what a query has written: every record of a stream, or the last of each key of a table.
func (j *job) digestQuery(ctx context.Context) (digest, error) {
	results := queryResults{query: j.pipeline, latest: map[string]weighted{}}
	err := j.b.kafka.consume(ctx, j.output(), func(r *kgo.Record) {
		if j.side == edge && !j.keepsRows {
			r.Key = nil // Flink writes keys only where rows change.
		}
		results.add(r.Key, r.Value)
	})
	if err != nil {
		return digest{}, err
	}
	return results.digest()
}

type queryResults struct {
	query   string
	columns []string
	records []weighted
	latest  map[string]weighted
}

// weighted is a row's hash, and how many rows it stands for.
type weighted struct {
	hash   uint64
	weight int64
}

func (q *queryResults) add(key, json []byte) {
	if json == nil {
		delete(q.latest, string(key))
		return
	}
	row := value.Trusted(string(json))
	if q.columns == nil {
		for name := range row.Fields() {
			if !slices.Contains(uncompared[q.query], name) {
				q.columns = append(q.columns, name)
			}
		}
		slices.Sort(q.columns)
	}
	w := weighted{xxhash.Sum64(cells(row, q.columns)), 1}
	if q.query == "q12" {
		w.weight, _ = row.Field("bids").Int64()
	}
	if key == nil {
		q.records = append(q.records, w)
	} else {
		q.latest[string(key)] = w
	}
}

func (q *queryResults) digest() (d digest, err error) {
	for _, w := range slices.AppendSeq(q.records, maps.Values(q.latest)) {
		d.Rows += int(w.weight)
		d.Hash += w.hash * uint64(w.weight)
	}
	if d.Rows == 0 {
		err = fmt.Errorf("%w: there are no results", errWrong)
	}
	return d, err
}

// meanOfQueries is the row nexmark. It misses its target if a query is missing, or under its own.
func (r *results) meanOfQueries() (mean row, ok bool) {
	var ours, theirs, n float64
	for _, q := range r.rows {
		if isQuery(q.Name) && q.Ratio > 0 {
			ours, theirs, n = ours+math.Log(float64(q.Edge)), theirs+math.Log(float64(q.Peer)), n+1
			mean.flawed, mean.Scale = mean.flawed || q.missed(), q.Scale
		}
	}
	if n == 0 {
		return mean, false
	}
	all := compare("nexmark", fmt.Sprintf("%s, geometric mean of %g queries", queryUnit, n), 3, more, sample{math.Exp(ours / n)}, sample{math.Exp(theirs / n)}, "Flink SQL")
	all.flawed, all.Scale = mean.flawed || n < nexmark.Queries, mean.Scale
	return all, true
}
