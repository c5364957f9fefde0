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
//
// The plain load is COPY into a table with its key, or a SET for each row. The
// tuned one is COPY FREEZE with the key added afterwards, or an MSET for each 1,000.
func BenchmarkFirstCopy(b *testing.B) {
	postgres, redis := newPostgres(b), newRedis(b)
	c := acceptance.NewCluster(b, itemsPipeline)
	c.Config.Memory, c.Config.Snapshots = 512<<20, ""
	c.CreateTopic(c.Topic("items"), 4)
	var copyInput, setInput, msetInput bytes.Buffer
	var records []*kgo.Record
	for i := range *benchRows {
		key, n, name := fmt.Sprintf("customer-%08d", i), fmt.Sprintf("%d.%02d", i*7919%100_000, 1+i%99), fmt.Sprintf("the name of number %d", i)
		row := fmt.Sprintf(`{"n":%s,"name":%q}`, n, name)
		fmt.Fprintf(&copyInput, "%s\t%s\t%s\n", key, n, name)
		pair := fmt.Sprintf("$%d\r\n%s:%s\r\n$%d\r\n%s\r\n", len(redis.Store)+1+len(key), redis.Store, key, len(row), row)
		setInput.WriteString("*3\r\n$3\r\nSET\r\n" + pair)
		if i%1000 == 0 {
			fmt.Fprintf(&msetInput, "*%d\r\n$4\r\nMSET\r\n", 1+2*min(1000, *benchRows-i))
		}
		msetInput.WriteString(pair)
		records = append(records, &kgo.Record{Key: []byte(key), Value: []byte(row)})
		if len(records) == 50_000 || i == *benchRows-1 {
			c.Produce(c.Topic("items"), records...)
			records = nil
		}
	}
	member := c.Start()
	member.Settle()

	type load struct {
		input   []byte
		command []string
	}
	table, pipe := postgres.Store, []string{"redis-cli", "-u", redis.URL, "--pipe"}
	psql := func(statements ...string) []string {
		command := []string{"psql", postgres.URL, "--single-transaction"}
		for _, statement := range statements {
			command = append(command, "-c", statement)
		}
		return command
	}
	for _, test := range []struct {
		name string
		place
		clear        string
		plain, tuned load
	}{
		{
			"postgres", postgres, "DROP TABLE TABLE_",
			load{copyInput.Bytes(), psql("CREATE TABLE "+table+" (key text PRIMARY KEY, n numeric, name text)", "COPY "+table+" FROM STDIN")},
			load{copyInput.Bytes(), psql("CREATE TABLE "+table+" (key text, n numeric, name text)", "COPY "+table+" FROM STDIN (FREEZE)", "ALTER TABLE "+table+" ADD PRIMARY KEY (key)")},
		},
		{"redis", redis, "FLUSHALL", load{setInput.Bytes(), pipe}, load{msetInput.Bytes(), pipe}},
	} {
		b.Run(test.name, func(b *testing.B) {
			finish := func() {
				if got := test.count(); got != *benchRows {
					b.Fatalf("%d rows have arrived", got)
				}
				check(b, test.exec(test.clear))
			}
			timed := func(l load) float64 {
				defer finish()
				command := exec.Command(l.command[0], l.command[1:]...)
				command.Stdin = bytes.NewReader(l.input)
				start := time.Now()
				if out, err := command.CombinedOutput(); err != nil {
					b.Fatalf("%s: %v", out, err)
				}
				return time.Since(start).Seconds()
			}
			var plain, tuned, mirrored, peak float64
			for b.Loop() {
				plain += timed(test.plain)
				tuned += timed(test.tuned)

				var seconds float64
				out, err := job{Options: test.Options, Edge: member.URL, Once: true}.command(b).Output()
				check(b, err)
				_, err = fmt.Sscan(string(out), &seconds, &peak)
				check(b, err)
				mirrored += seconds
				finish()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N**benchRows)/mirrored, "mirror-rows/s")
			b.ReportMetric(plain/mirrored, "of-plain")
			b.ReportMetric(tuned/mirrored, "of-tuned")
			b.ReportMetric(peak/1024, "peak-MiB")
		})
	}
}
