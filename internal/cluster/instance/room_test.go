package instance

import (
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/edge/edge/internal/cluster/partition"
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
	f.catchUp(b)
	var rows int64
	for _, s := range b.Status() {
		rows += s.Checkpoint.Rows["counts"]
	}
	if rows != 20 {
		t.Fatalf("%d rows of 20", rows)
	}
}
