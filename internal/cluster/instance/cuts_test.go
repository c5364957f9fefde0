package instance

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/snapshot"
)

func TestLastInstanceStoresACutThoughItHasJustTakenOver(t *testing.T) {
	f := newFixture(t)
	bucket, err := snapshot.Open(t.Context(), t.TempDir(), snapshot.Options{})
	if err != nil {
		t.Fatal(err)
	}
	config := f.config("a")
	config.Snapshots, config.SnapshotInterval = bucket, time.Hour
	a := f.start(config)

	var slow atomic.Bool
	released := make(chan struct{})
	release := sync.OnceFunc(func() { close(released) })
	defer release()
	config.URL, config.StateDir = "b", t.TempDir()
	config.atStep = func(step partition.Step) error {
		if step == partition.StepFenced && slow.Load() {
			<-released
		}
		return nil
	}
	b := f.start(config)
	slow.Store(true)
	if err := a.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	clustertest.Eventually(t, "b is alone", func() bool { return len(b.Table().Instances) == 1 })

	stopped := time.Now()
	closed := make(chan error, 1)
	go func() { closed <- b.Close(t.Context()) }()
	clustertest.Eventually(t, "b is stopping", func() bool { return !b.Ready() })
	release()
	if err := <-closed; err != nil {
		t.Fatal(err)
	}
	cuts, _, err := bucket.Cuts(t.Context(), f.topic)
	if err != nil {
		t.Fatal(err)
	}
	for _, cut := range cuts {
		if cut.Time.After(stopped) {
			return
		}
	}
	t.Errorf("none of the %d cuts is from after the stop", len(cuts))
}
