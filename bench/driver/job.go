package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/routing"
)

const bucket = "edge"

// job is one side running one workload, on topics of its own.
type job struct {
	*process // nil until started
	workload
	b    *bench
	side side
	id   string // the pipeline's name and the application id

	commitInterval   time.Duration // 0 for the side's default
	oneCore          bool
	noSnapshots      bool
	profileFromStart bool
	serving          bool   // edge serves the snapshots, and runs nothing
	s3Endpoint       string // if not the usual one

	loaded, sent int // rows and events so far
	updated      int // changes to the loaded rows
}

// withJob creates a job's topics, calls f under the deadline, and removes every trace of the job.
func (b *bench) withJob(ctx context.Context, s side, w workload, f func(context.Context, *job) error) (err error) {
	if err := b.compile(ctx, s); err != nil {
		return err
	}
	ctx, cancel := b.withDeadline(ctx)
	defer cancel()
	b.jobs++
	j := &job{workload: b.sized(w), b: b, side: s, id: fmt.Sprintf("job%d_%d", os.Getpid(), b.jobs), commitInterval: b.CommitInterval}
	if j.pace > 0 {
		j.commitInterval = liveCommitInterval
	}
	defer func() {
		j.end(syscall.SIGKILL)
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		if err = errors.Join(err, b.kafka.drop(ctx, j), os.RemoveAll(j.dir())); err != nil {
			err = fmt.Errorf("%s: %w", s, err)
		}
	}()
	if err := b.kafka.create(ctx, j.partitions, append(j.sources(), j.output())); err != nil {
		return err
	}
	return f(ctx, j)
}

func (j *job) topic(name string) string { return j.id + "-" + name }
func (j *job) output() string           { return j.topic("results") }
func (j *job) dir() string              { return filepath.Join(j.b.dir, j.id) }

func (j *job) sources() (topics []string) {
	for _, name := range j.input.topics {
		topics = append(topics, j.topic(name))
	}
	return topics
}

func (j *job) logf(format string, args ...any) {
	log.Printf("%s, %s: %s", j.name, j.side, fmt.Sprintf(format, args...))
}

// launch starts the process on an empty disk.
func (j *job) launch() error {
	address, err := freeAddress()
	if err = errors.Join(err, os.RemoveAll(j.dir()), os.MkdirAll(j.dir(), 0o700)); err != nil {
		return err
	}
	if j.side.engine == flink && j.b.spare != nil {
		j.process, j.b.spare = j.b.spare, nil
		return nil
	}
	env, argv := j.edgeEnv(), j.edgeCommand(address)
	if j.side != edge {
		env, argv = nil, j.peerCommand(address)
	}
	if j.oneCore {
		argv = append([]string{"taskset", "--cpu-list", "0"}, argv...)
	}
	j.process, err = launch(address, env, argv...)
	return err
}

// start launches the process, and waits until it runs all partitions.
func (j *job) start(ctx context.Context) error {
	if err := j.launch(); err != nil {
		return err
	}
	switch j.side.engine {
	case streams:
		return j.await(ctx, "/readyz")
	case flink:
		return j.await(ctx, "/start?"+j.flinkJob().Encode())
	}
	return j.await(ctx, "/status?fresh=true")
}

// records addresses messages to the job's topics.
func (j *job) records(from, to int, generate func(int) message) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for i := from; i < to; i++ {
			m := generate(i)
			if m.key != nil {
				m.partition = routing.PartitionOf(string(m.key), int32(j.partitions))
			}
			if !yield(&kgo.Record{Topic: j.topic(m.topic), Partition: m.partition, Key: m.key, Value: m.value}) {
				return
			}
		}
	}
}

// next returns n more events.
func (j *job) next(n int) iter.Seq[*kgo.Record] {
	j.sent += n
	return j.records(j.sent-n, j.sent, j.input.event)
}

// stage makes n more events ready for release.
func (j *job) stage(ctx context.Context, n int) error { return j.b.kafka.stage(ctx, j.next(n)) }

// drain releases what is staged, and returns once it is all processed. For edge
// and Flink that means committed; Kafka Streams shows its state sooner.
func (j *job) drain(ctx context.Context) (err error) {
	if err := j.b.kafka.release(ctx); err != nil {
		return err
	}
	switch j.side.engine {
	case streams:
		_, err = j.get(ctx, fmt.Sprint("/updates/", j.loaded+j.sent*max(j.copies, 1)))
	case flink:
		_, err = j.get(ctx, fmt.Sprint("/updates/", j.sent)) // It reads a table only once it needs a row.
	default:
		_, err = j.get(ctx, "/status?fresh=true&timeout="+j.b.Timeout.String())
	}
	return err
}

// keepUp is drain for a live run. A fresh query would make edge commit in ways that the input doesn't.
func (j *job) keepUp(ctx context.Context) error {
	if j.side != edge {
		return j.drain(ctx)
	}
	return j.until(ctx, j.commitInterval, func() error {
		_, err := j.get(ctx, "/stores/results/count?max_lag=0")
		return err
	})
}

// rest waits out the work that follows a drain: the last commit, and a moment for
// what it sets off. Flink is let off, since it would write all its state again.
func (j *job) rest(ctx context.Context) error {
	if j.side.engine == flink {
		return nil
	}
	if err := sleep(ctx, j.commitInterval+300*time.Millisecond); err != nil || j.side == edge {
		return err
	}
	return j.until(ctx, 100*time.Millisecond, func() error { return j.b.kafka.committed(ctx, j.id, j.sources()...) })
}

// feed processes n events unmeasured.
func (j *job) feed(ctx context.Context, n int) error {
	if err := j.stage(ctx, n); err != nil {
		return err
	}
	return j.drain(ctx)
}

// warmUp starts the job, loads its table if it has one, and feeds it n events.
func (j *job) warmUp(ctx context.Context, n int) error {
	if err := j.start(ctx); err != nil {
		return err
	}
	j.loaded = j.rows
	if j.rows > 0 {
		if err := j.b.kafka.stage(ctx, j.records(0, j.rows, j.input.row)); err != nil {
			return err
		}
		if err := j.drain(ctx); err != nil {
			return err
		}
	}
	if n > 0 {
		if err := j.feed(ctx, n); err != nil {
			return err
		}
	}
	return j.rest(ctx)
}

// profile begins or ends a profile of edge, if profiles are wanted.
func (j *job) profile(begin bool) error {
	if j.side != edge || j.b.Profile == "" {
		return nil
	}
	if begin {
		return j.cmd.Process.Signal(syscall.SIGUSR1)
	}
	defer time.Sleep(time.Second) // for the files to be written
	return j.cmd.Process.Signal(syscall.SIGUSR2)
}

// collecting is how long the JVM has paused for its collector, in seconds.
func (j *job) collecting(ctx context.Context) (float64, error) {
	if j.side == edge {
		return 0, nil
	}
	text, err := j.get(ctx, "/gc")
	if err != nil {
		return 0, err
	}
	ms, err := strconv.ParseFloat(string(text), 64)
	return ms / 1000, err
}

// cpu is the CPU time of the process so far, in seconds. A JVM's compilers are left
// out: they are still busy after a warm-up, but would come to rest in a long life.
func (j *job) cpu(m *meter) float64 {
	if j.side == edge {
		return m.cpu(j.pid())
	}
	return m.cpu(j.pid()) - m.threadsCPU(j.pid(), "CompilerThre")
}

// flush has a side write what it has put off, and returns the CPU time of that. It ends Kafka Streams' work.
func (j *job) flush(ctx context.Context) (float64, error) {
	var m meter
	before := j.cpu(&m)
	switch j.side.engine {
	case streams:
		m.keep(j.post(ctx, "/stop"))
	case edge.engine:
		m.keep(j.profile(true))
		m.keep(j.post(ctx, "/snapshots"))
	}
	took := j.cpu(&m) - before
	return took, errors.Join(m.err, j.profile(false))
}

// stateSize is that of edge's files, in MiB.
func (j *job) stateSize(ctx context.Context) (size float64, err error) {
	var status struct{ Partitions []struct{ Bytes float64 } }
	answer, err := j.get(ctx, "/status")
	err = errors.Join(err, json.Unmarshal(answer, &status))
	for _, p := range status.Partitions {
		size += p.Bytes / (1 << 20)
	}
	return size, err
}

// stored is all that edge keeps in S3, in MiB.
func (j *job) stored(ctx context.Context) (float64, error) {
	s3, err := minio.New(os.Getenv("EDGE_S3_ENDPOINT")[len("http://"):], &minio.Options{Creds: credentials.NewEnvAWS(), Region: os.Getenv("AWS_REGION")})
	if err != nil {
		return 0, err
	}
	var size int64
	for object := range s3.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: j.id + "/", Recursive: true}) {
		if object.Err != nil {
			return 0, object.Err
		}
		size += object.Size
	}
	return float64(size) / (1 << 20), nil
}
