package instance

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/testenv"
)

func TestAPartitionLeavesAFullDisk(t *testing.T) {
	f := newFixture(t)
	var full atomic.Bool
	config := f.config("a")
	config.atStep = func(step partition.Step) error {
		if full.Load() && step == partition.StepCommitted {
			return syscall.ENOSPC
		}
		return nil
	}
	a := f.start(config)
	b := f.start(f.config("b"))
	p := int32(slices.Index(b.Table().Owners, "a"))
	full.Store(true)
	for i := range 20 {
		f.env.Produce(f.topic, testenv.Record(strconv.Itoa(i), `{"x":1}`))
	}
	clustertest.Eventually(t, "b has both partitions, and a no files", func() bool { return serves(b, 0) && serves(b, 1) && !a.dir.holds(p) })
	full.Store(false) // At the end b stops first, and a takes its partitions.
	f.catchUp(b)
	var rows int64
	for _, s := range b.Status() {
		rows += s.Checkpoint.Rows["counts"]
	}
	if rows != 20 {
		t.Fatalf("%d rows of 20", rows)
	}
}

func TestAQuietPartitionLeavesADiskThatIsTooFullForASnapshot(t *testing.T) {
	f := newFixture(t)
	bucket, err := snapshot.Open(t.Context(), t.TempDir(), snapshot.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var full atomic.Bool
	first, second := f.config("a"), f.config("b")
	first.Snapshots, first.SnapshotInterval, second.Snapshots, second.SnapshotInterval = bucket, time.Hour, bucket, time.Hour
	first.atStep = func(step partition.Step) error {
		if full.Load() && step == partition.StepImaged {
			return sqlitestore.ErrDisk
		}
		return nil
	}
	a, b := f.start(first), f.start(second)
	p := int32(slices.Index(b.Table().Owners, "a"))
	full.Store(true)
	clustertest.Eventually(t, "a snapshot fails", func() bool { return errors.Is(a.Snapshot(t.Context(), p), sqlitestore.ErrDisk) })
	clustertest.Eventually(t, "b has both partitions", func() bool { return serves(b, 0) && serves(b, 1) })
	full.Store(false)
}

func TestAPipelineThatOutgrowsMemoryWhileEmptySaysSo(t *testing.T) {
	const plain, windowed = "{topic: t}", "{topic: t, time: at, grace: 1m, window: {tumbling: 1m}, aggregate: {n: count()}}"
	for _, c := range []struct {
		table        string
		memory, held int
		need         string
	}{{plain, 128, 64, "384MiB"}, {plain, 384, 64, ""}, {windowed, 128, 4, ""}, {windowed, 1024, 64, "1920MiB"}} {
		text := "name: wide\ntables:\n"
		for n := range 200 {
			text += fmt.Sprintf("  t%d: %s\n", n, c.table)
		}
		p, err := plan.Parse("wide.yaml", []byte(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		var log strings.Builder
		i := &Instance{config: Config{Plan: p, Memory: c.memory << 20 / 2, Log: slog.New(slog.NewTextHandler(&log, nil))}}
		for range 64 {
			i.slots = append(i.slots, &slot{})
		}
		for _, s := range i.slots[:c.held] {
			s.role = owner
		}
		i.checkMemory()
		if got := log.String(); (got == "") != (c.need == "") || got != "" && !strings.Contains(got, "64 partitions of a pipeline with 200 streams and tables need about "+c.need) {
			t.Errorf("%+v: the log is %q", c, got)
		}
	}
}
