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

	"github.com/cespare/xxhash/v2"
	"github.com/twmb/franz-go/pkg/kgo"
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

// digest reads all of a job's results, and checks that they count every input once.
func (j *job) digest(ctx context.Context) (d digest, err error) {
	want := j.sent * max(j.copies, 1)
	switch j.pipeline {
	case "join":
		err = j.b.kafka.consume(ctx, j.output(), func(r *kgo.Record) { d.add(slices.Concat(r.Key, r.Value), 1) })
	case "table":
		want = j.loaded
		d, err = j.digestStore(ctx, "key", "site", "amount")
	case "large_state":
		d, err = j.digestStore(ctx, "key", "n")
	default:
		d, err = j.digestStore(ctx, "key", "window_start", "window_end", "n", "total", "least", "most")
	}
	if err == nil && d.Counted != want {
		err = fmt.Errorf("%w: the results count %d records, not %d", errWrong, d.Counted, want)
	}
	return d, err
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
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return d, nil
		}
		counted := 1
		if err == nil && count >= 0 {
			counted, err = strconv.Atoi(cells[count])
		}
		if err != nil {
			return d, err
		}
		for _, place := range places {
			line = append(append(line, cells[place]...), ',')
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
	if a.from == "" {
		a.first, a.from = d, string(j.side)
	}
	if d != a.first {
		return fmt.Errorf("%w: %+v, where %s had %+v", errWrong, d, a.from, a.first)
	}
	j.logf("results %+v", d)
	return nil
}
