package instance

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/clustertest"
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

func TestAPipelineThatOutgrowsMemoryWhileEmptySaysSo(t *testing.T) {
	text := "name: wide\ntables:\n"
	for n := range 200 {
		text += fmt.Sprintf("  t%d: {topic: t}\n", n)
	}
	p, err := plan.Parse("wide.yaml", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	var log strings.Builder
	i := &Instance{config: Config{Plan: p, Memory: 64 << 20, Log: slog.New(slog.NewTextHandler(&log, nil))}}
	for range 64 {
		i.slots = append(i.slots, &slot{})
	}
	for _, held := range []int{4, 64} {
		for _, s := range i.slots[:held] {
			s.role = owner
		}
		i.checkMemory()
	}
	if got := log.String(); strings.Count(got, "WARN") != 1 || !strings.Contains(got, "about 1792MiB") || !strings.Contains(got, "64 partitions") {
		t.Fatal(got)
	}
}
