package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/lang/value"
)

// errWrong marks a result that no retry can mend.
var errWrong = errors.New("wrong result")

// digest stands for a set of rows, in any order.
type digest struct {
	Rows    int
	Counted int // input records that the rows account for
	Hash    uint64
}

func (d *digest) add(row []byte, counted int) {
	d.Rows++
	d.Counted += counted
	d.Hash += xxhash.Sum64(row)
}

var windowColumns = []string{"key", "window_start", "window_end", "n", "total", "least", "most"}

// digest reads all of a job's results, and checks that they count every input once.
func (j *job) digest(ctx context.Context) (d digest, err error) {
	want := j.sent * max(j.copies, 1)
	switch {
	case isQuery(j.name):
		return j.digestQuery(ctx)
	case j.side.engine == flink:
		err = j.b.kafka.consume(ctx, j.output(), func(r *kgo.Record) {
			row := value.Trusted(string(r.Value))
			n, _ := row.Field("n").Int64()
			d.add(cells(row, windowColumns), int(n))
		})
	case j.pipeline == "join":
		err = j.b.kafka.consume(ctx, j.output(), func(r *kgo.Record) { d.add(slices.Concat(r.Key, r.Value), 1) })
	case j.pipeline == "table":
		want = j.loaded
		d, err = j.digestStore(ctx, "key", "site", "amount")
	case j.pipeline == "large_state":
		d, err = j.digestStore(ctx, "key", "n", "total", "least", "most", "url", "agent")
	default:
		d, err = j.digestStore(ctx, windowColumns...)
	}
	if err == nil && d.Counted != want {
		err = fmt.Errorf("%w: the results count %d records, not %d", errWrong, d.Counted, want)
	}
	return d, err
}

// cells spells a row's columns as digestCSV finds them in edge's CSV, however a peer writes numbers and times.
func cells(row value.Value, columns []string) (line []byte) {
	for _, name := range columns {
		cell := row.Field(name)
		if strings.HasPrefix(name, "window_") {
			if t, err := time.Parse("2006-01-02T15:04:05", strings.TrimSuffix(cell.Text(), "Z")); err == nil {
				cell = value.Text(t.Format("2006-01-02T15:04:05.000Z"))
			}
		}
		line = append(cell.AppendKey(line), ',')
	}
	return line
}

func (j *job) digestStore(ctx context.Context, columns ...string) (digest, error) {
	body, err := j.open(ctx, http.MethodGet, "/stores/results/rows", "text/csv")
	if err != nil {
		return digest{}, err
	}
	defer body.Close()
	return digestCSV(body, columns)
}

// digestCSV digests the named columns. A row counts as many records as its column n says, or one.
func digestCSV(r io.Reader, columns []string) (d digest, err error) {
	rows := csv.NewReader(r)
	rows.ReuseRecord = true
	header, err := rows.Read()
	if err != nil {
		return d, err
	}
	places, count := make([]int, len(columns)), slices.Index(header, "n")
	for i, name := range columns {
		places[i] = slices.Index(header, name)
		if places[i] < 0 {
			return d, fmt.Errorf("%w: no column %s among %q", errWrong, name, header)
		}
	}
	for line := []byte(nil); ; line = line[:0] {
		texts, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return d, nil
		}
		counted := 1
		if err == nil && count >= 0 {
			counted, err = strconv.Atoi(texts[count])
		}
		if err != nil {
			return d, err
		}
		for _, place := range places {
			line = append(append(line, texts[place]...), ',')
		}
		d.add(line, counted)
	}
}

// agreement checks that all the digests that it is shown are the same.
type agreement struct {
	first digest
	from  string
}

func (a *agreement) check(ctx context.Context, j *job) error {
	d, err := j.digest(ctx)
	if err != nil {
		return err
	}
	j.logf("results %+v", d)
	return a.admit(d, j.side.String())
}

func (a *agreement) admit(d digest, from string) error {
	if a.from == "" {
		a.first, a.from = d, from
	}
	if d != a.first {
		return fmt.Errorf("%w: %+v, where %s had %+v", errWrong, d, a.from, a.first)
	}
	return nil
}
