package targets

import (
	"bytes"
	"flag"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/test/acceptance"
)

var benchRows = flag.Int("rows", 1_000_000, "how many rows BenchmarkFirstCopy copies")

// BenchmarkFirstCopy sets a mirror's first copy beside the server's own bulk load
// of the same rows, from a file that is ready. edge shares the cores with both.
func BenchmarkFirstCopy(b *testing.B) {
	postgres, redis := newPostgres(b), newRedis(b)
	c := acceptance.NewCluster(b, itemsPipeline)
	c.Config.Memory, c.Config.Snapshots = 512<<20, ""
	c.CreateTopic(c.Topic("items"), 4)
	var copyInput, pipeInput bytes.Buffer
	var records []*kgo.Record
	for i := range *benchRows {
		key, n, name := fmt.Sprintf("customer-%08d", i), fmt.Sprintf("%d.%02d", i*7919%100_000, 1+i%99), fmt.Sprintf("the name of number %d", i)
		row := fmt.Sprintf(`{"n":%s,"name":%q}`, n, name)
		fmt.Fprintf(&copyInput, "%s\t%s\t%s\n", key, n, name)
		fmt.Fprintf(&pipeInput, "*3\r\n$3\r\nSET\r\n$%d\r\n%s:%s\r\n$%d\r\n%s\r\n", len(redis.Store)+1+len(key), redis.Store, key, len(row), row)
		records = append(records, &kgo.Record{Key: []byte(key), Value: []byte(row)})
		if len(records) == 50_000 || i == *benchRows-1 {
			c.Produce(c.Topic("items"), records...)
			records = nil
		}
	}
	member := c.Start()
	member.Settle()

	for _, test := range []struct {
		name string
		place
		clear   string
		input   []byte
		command []string
	}{
		{"postgres", postgres, "DROP TABLE IF EXISTS TABLE_", copyInput.Bytes(), []string{
			"psql", postgres.URL, "-c", "CREATE TABLE " + postgres.Store + " (key text PRIMARY KEY, n numeric, name text)", "-c", "COPY " + postgres.Store + " FROM STDIN",
		}},
		{"redis", redis, "FLUSHALL", pipeInput.Bytes(), []string{"redis-cli", "-u", redis.URL, "--pipe"}},
	} {
		b.Run(test.name, func(b *testing.B) {
			var bulk, mirrored, peak float64
			for b.Loop() {
				load := exec.Command(test.command[0], test.command[1:]...)
				load.Stdin = bytes.NewReader(test.input)
				start := time.Now()
				if out, err := load.CombinedOutput(); err != nil || !bytes.Contains(out, fmt.Append(nil, *benchRows)) {
					b.Fatalf("%s: %v", out, err)
				}
				bulk += time.Since(start).Seconds()
				check(b, test.exec(test.clear))

				var seconds float64
				out, err := job{Options: test.Options, Edge: member.URL, Once: true}.command(b).Output()
				check(b, err)
				_, err = fmt.Sscan(string(out), &seconds, &peak)
				check(b, err)
				mirrored += seconds
				check(b, test.exec(test.clear))
			}
			rows := float64(b.N * *benchRows)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rows/bulk, "bulk-rows/s")
			b.ReportMetric(rows/mirrored, "mirror-rows/s")
			b.ReportMetric(bulk/mirrored, "ratio")
			b.ReportMetric(peak/1024, "peak-MiB")
		})
	}
}
