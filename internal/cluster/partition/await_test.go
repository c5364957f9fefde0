package partition

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkAwait times what fresh=true does on a quiet pipeline of four partitions,
// just after a record that is repartitioned once.
func BenchmarkAwait(b *testing.B) {
	r := bare(b, 4)
	r.check(r.deploy(counting))
	owners := r.ownAll(func(c *Config) { c.CommitInterval, c.Log = 0, nil })
	r.sync(owners...)
	var waits []time.Duration
	for b.Loop() {
		r.feed(1)
		began := time.Now()
		r.sync(owners...)
		waits = append(waits, time.Since(began))
		time.Sleep(time.Duration(r.fed*37%300) * time.Millisecond) // any moment of a fetch or a commit interval
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "ms-median")
	b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "ms-max")
}
