package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/cli/recovery"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/oracle"
	"github.com/edge/edge/snapshot"
	"github.com/edge/edge/testenv"
)

var writeCut = flag.String("write-cut", "", "store a cut in this new folder of cuts/")

// onOwnKafka returns the pipeline of a folder, under the names that it has there.
func onOwnKafka(t *testing.T, dir string) *acceptance.Cluster {
	c := acceptance.NewCluster(t, "")
	c.LoseKafka()
	c.Text = string(must(os.ReadFile(filepath.Join(dir, "pipeline.yaml"))))
	return c
}

// Each folder of cuts/ has a pipeline, a bucket with its cut, and the input before and after that.
func TestAStoredCutRecovers(t *testing.T) {
	if *writeCut != "" {
		storeCut(t, *writeCut)
	}
	dirs := must(filepath.Glob("cuts/*"))
	if len(dirs) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, dir := range dirs {
		c := onOwnKafka(t, dir)
		c.Config.Snapshots = t.TempDir()
		check(os.CopyFS(c.Config.Snapshots, os.DirFS(filepath.Join(dir, "bucket"))))
		var input oracle.Topics
		check(json.Unmarshal(gunzip(filepath.Join(dir, "input.json.gz")), &input))
		produce(c.Env, input, 1)

		cuts, unusable, err := c.Snapshots().Cuts(t.Context(), c.Plan().Name)
		check(errors.Join(append(unusable, err)...))
		if stored := must(plan.FromText(cuts[0].Plan)); stored.Fingerprint() != c.Plan().Fingerprint() {
			t.Errorf("%s: the stored plan is not that of the file", dir)
		}
		job := recovery.Job{
			Plan: c.Plan(), Kafka: []kgo.Opt{kgo.SeedBrokers(c.Brokers...)}, Snapshots: c.Snapshots(), StateDir: t.TempDir(), Memory: 16 << 20, Out: t.Output(),
		}
		check(job.Recover(t.Context(), time.Time{}, must(recovery.ParseChoice("same-offsets", time.Now()))))
		c.ExpectTables(c.Start())
	}
}

// A note is all in its name, which any release may have left beside a chunk.
func TestANoteOfDamageIsHeeded(t *testing.T) {
	const note = "every/0/chunks/79606fdb9ef16f60.v2/0000000000000000001-18f4cb51b486d8a9987e/591d3760d6236f263b9e83f5e2304b2f5c26b8146e31a6e407456ab44ebb8c0f.damaged"
	for _, noted := range []bool{false, true} {
		bucket, file := t.TempDir(), filepath.Join(t.TempDir(), "0.sqlite")
		check(os.CopyFS(bucket, os.DirFS("cuts/v1/bucket")))
		if noted {
			check(os.WriteFile(filepath.Join(bucket, note), []byte("{}"), 0o600))
		}
		series := must(snapshot.Open(t.Context(), bucket, snapshot.Options{})).Partition("every", 0)
		m := must(series.List(t.Context()))[0]
		check(series.Restore(t.Context(), m, file, nil))
		next := snapshot.Manifest{ChangelogID: m.ChangelogID, Offset: m.Offset + 1, Partitions: m.Partitions}
		next = must(series.Writer(2).SaveChanges(t.Context(), bytes.NewReader(must(os.ReadFile(file))), next))
		check(os.Remove(filepath.Join(bucket, strings.TrimSuffix(note, ".damaged"))))
		if err := series.Verify(t.Context(), next); (err == nil) != noted {
			t.Errorf("with a note: %v; the next snapshot without that chunk: %v", noted, err)
		}
	}
}

// produce creates the topics, and writes a share of each partition.
func produce(env *testenv.Env, input oracle.Topics, share float64) {
	for topic, partitions := range input {
		env.CreateTopic(topic, int32(len(partitions)))
		for p, all := range partitions {
			var records []*kgo.Record
			for _, r := range all[:int(share*float64(len(all)))] {
				records = append(records, &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: time.UnixMilli(r.Timestamp)})
			}
			env.ProduceTo(topic, int32(p), records...)
		}
	}
}

func storeCut(t *testing.T, dir string) {
	check(os.MkdirAll(dir, 0o755))
	check(os.WriteFile(filepath.Join(dir, "pipeline.yaml"), []byte(acceptance.EveryOperator), 0o644))
	c, input := onOwnKafka(t, dir), oracle.Topics{}
	for i, topic := range c.Plan().Topics() {
		input[topic] = oracle.Generate(uint64(i), oracle.Shape{Partitions: partitions, Records: 200, Keys: 8})
	}
	writeGzip(filepath.Join(dir, "input.json.gz"), bytes.NewReader(must(json.Marshal(input))))
	produce(c.Env, input, 0.5)
	c.Config.Snapshots, c.Config.S3.Keep = filepath.Join(dir, "bucket"), 1
	m := c.Start()
	m.Settle()
	m.Stop()
}
