package windowfiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cluster/s3client"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/internal/test/duckdb"
	"github.com/edge/edge/mirror"
	"github.com/edge/edge/testenv"
)

const pipeline = `
name: bids
partitions: 3
streams:
  bids:
    topic: bids
    time: at
    grace: 0s
tables:
  hourly:
    from: bids
    group_by: auction
    window: {tumbling: 1h}
    aggregate:
      total: sum(price)
    retain: 5h
  totals:
    from: bids
    aggregate:
      n: count()
`

type auction struct {
	*acceptance.Cluster
	t      *testing.T
	member *acceptance.Member
	client *client.Client
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newAuction(t *testing.T) *auction {
	a := &auction{Cluster: acceptance.NewCluster(t, pipeline), t: t}
	a.CreateTopic(a.Topic("bids"), 1)
	a.member = a.Start()
	var err error
	a.client, err = client.New(client.Config{URLs: []string{a.member.URL}})
	check(t, err)
	return a
}

// bid makes two bids on each of three auctions, in an hour of the day.
func (a *auction) bid(hour int, price string) {
	for i := range 6 {
		a.Produce(a.Topic("bids"), testenv.Record("", fmt.Sprintf(`{"at":"2025-03-01T%02d:30:00Z","auction":"a%d","price":%s}`, hour, i%3, price)))
	}
	a.member.Settle()
}

func (a *auction) job(store, format string, folder Folder) *Job {
	return &Job{Client: a.client, Store: store, Folder: folder, Format: format, Log: slog.New(slog.NewTextHandler(a.t.Output(), nil))}
}

// dying fails each call from the nth on, as if the process had been killed there.
type dying struct {
	Folder
	left *int
	puts map[string]int
}

func (d dying) put(ctx context.Context, name string, fill func(io.Writer) error) error {
	*d.left--
	err := d.Folder.put(ctx, name, func(w io.Writer) error {
		if err := fill(w); err != nil || *d.left >= 0 {
			return err
		}
		return io.ErrClosedPipe
	})
	if err == nil {
		d.puts[name]++
	}
	return err
}

func TestEachClosedWindowGetsOneFileThroughKills(t *testing.T) {
	a := newAuction(t)
	for hour := range 4 {
		a.bid(hour, fmt.Sprintf("%d.1", hour))
	}
	s3 := s3client.Options{Endpoint: a.S3Endpoint, AccessKey: a.AccessKey, SecretKey: a.SecretKey}
	for _, location := range []string{t.TempDir(), "s3://" + testenv.Bucket + "/" + a.Name("lake")} {
		folder, err := Open(location, "hourly", s3)
		check(t, err)
		puts, kills := map[string]int{}, 0
		for a.job("hourly", "jsonl", dying{folder, new(kills % 5), puts}).catchUp(t.Context()) != nil {
			kills++
			if kills > 20 {
				t.Fatal("it gets no further")
			}
		}
		delete(puts, cursorName)
		if got := fmt.Sprint(puts); kills < 4 || got != "map[20250301T000000.000Z.jsonl:1 20250301T010000.000Z.jsonl:1 20250301T020000.000Z.jsonl:1]" {
			t.Errorf("after %d kills, %s got %s", kills, location, got)
		}
		file, err := folder.open(t.Context(), "20250301T020000.000Z.jsonl")
		check(t, err)
		text, err := io.ReadAll(file)
		check(t, errors.Join(err, file.Close()))
		if want := a.member.Get("/stores/hourly/rows?from=2025-03-01T02:00:00Z&to=2025-03-01T02:00:00Z", "application/x-ndjson"); string(text) != want || !strings.Contains(want, `"total":4.2`) {
			t.Errorf("the file has\n%s\nwant\n%s", text, want)
		}
	}
}

func TestDuckDBAddsUpTheFilesOfTwoWriters(t *testing.T) {
	a, path := newAuction(t), t.TempDir()
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	for range 2 {
		running.Go(func() {
			if err := a.job("hourly", "parquet", directory(path)).Run(ctx); err != nil {
				t.Error(err)
			}
		})
	}
	defer running.Wait()
	defer stop()
	a.bid(0, "1")
	a.bid(1, "0.001")
	a.bid(3, "100")
	clustertest.Eventually(t, "the second window has its file", func() bool {
		_, err := os.Stat(filepath.Join(path, "20250301T010000.000Z.parquet"))
		return err == nil
	})
	if got := duckdb.Query(t, "SELECT count(*), count(DISTINCT window_start), sum(total) FROM '"+path+"/*.parquet'"); got != "6,2,6.006000000000000000" {
		t.Errorf("DuckDB reads %s", got)
	}
}

func TestWhatCannotBeWholeIsRefused(t *testing.T) {
	a, folder := newAuction(t), directory(t.TempDir())
	expectRefusal := func(j *Job, cause string) {
		t.Helper()
		if err := j.catchUp(t.Context()); !errors.As(err, new(mirror.Refusal)) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want a refusal with %q", err, cause)
		}
	}
	a.bid(0, "1")
	expectRefusal(a.job("totals", "jsonl", folder), "tumbling or hopping")
	check(t, a.job("hourly", "jsonl", folder).catchUp(t.Context()))
	expectRefusal(a.job("hourly", "parquet", folder), "has jsonl files")

	a.bid(4, "1")
	a.bid(8, "1")
	expectRefusal(a.job("hourly", "jsonl", folder), "`retain` may have deleted")
	check(t, os.Remove(filepath.Join(string(folder), cursorName)))
	check(t, a.job("hourly", "jsonl", folder).catchUp(t.Context()))
	if names, _ := filepath.Glob(filepath.Join(string(folder), "*")); len(names) != 2 || filepath.Base(names[0]) != "20250301T040000.000Z.jsonl" {
		t.Errorf("the folder has %q", names)
	}
}
