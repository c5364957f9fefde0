package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

type side string

const (
	edge side = "edge"
	peer side = "Kafka Streams"

	bucket = "edge"
)

func (b *bench) sides() []side {
	if b.EdgeOnly {
		return []side{edge}
	}
	return []side{edge, peer}
}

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

// withJob creates a job's topics, calls f, and removes every trace of the job.
func (b *bench) withJob(ctx context.Context, s side, w workload, f func(*job) error) (err error) {
	b.jobs++
	if w.rows > 0 {
		w.rows = b.scaled(w.rows)
		w.keys = w.rows
	}
	w.span = b.scaled(w.span)
	j := &job{workload: w, b: b, side: s, id: fmt.Sprintf("job%d", b.jobs), commitInterval: b.CommitInterval}
	defer func() {
		j.end(syscall.SIGKILL)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		if err = errors.Join(err, b.kafka.drop(ctx, j), os.RemoveAll(j.dir())); err != nil {
			err = fmt.Errorf("%s: %w", s, err)
		}
	}()
	topics := j.sources()
	if j.pipeline == "join" {
		topics = append(topics, j.output())
	}
	created, err := b.kafka.admin.CreateTopics(ctx, partitions, 1, nil, topics...)
	if err = errors.Join(err, created.Error()); err != nil {
		return err
	}
	return f(j)
}

func (j *job) sources() []string { return []string{j.id + "-events", j.id + "-rows"} }
func (j *job) output() string    { return j.id + "-joined" }
func (j *job) dir() string       { return filepath.Join(j.b.dir, j.id) }

func (j *job) logf(format string, args ...any) {
	log.Printf("%s, %s: %s", j.name, j.side, fmt.Sprintf(format, args...))
}

// launch starts the process on an empty disk.
func (j *job) launch() error {
	address, err := freeAddress()
	if err = errors.Join(err, os.RemoveAll(j.dir()), os.MkdirAll(j.dir(), 0o700)); err != nil {
		return err
	}
	env, argv := []string{"JOB=" + j.id}, j.edgeCommand(address)
	if j.s3Endpoint != "" {
		env = append(env, "EDGE_S3_ENDPOINT="+j.s3Endpoint)
	}
	if j.side == peer {
		argv = j.peerCommand(address)
	} else if j.b.Profile != "" {
		env = append(env, "PROFILE_PREFIX="+filepath.Join(j.b.Profile, j.name))
		if j.profileFromStart {
			env = append(env, "PROFILE_FROM_START=1")
		}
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
	if j.side == peer {
		return j.await(ctx, "/readyz")
	}
	return j.await(ctx, "/status?fresh=true")
}

func (j *job) edgeCommand(address string) []string {
	argv := []string{
		filepath.Join(j.b.Home, "target", "edge"), "run", filepath.Join(j.b.Home, "pipelines", j.pipeline+".yaml"),
		"--listen", address, "--state-dir", j.dir(),
		"--memory", fmt.Sprintf("%dMiB", j.memory), "--log-level", "warn",
	}
	if j.serving {
		argv[1] = "serve"
	} else {
		argv = append(argv, "--brokers", j.b.kafka.brokers)
	}
	if !j.noSnapshots {
		argv = append(argv, "--snapshots", "s3://"+bucket+"/"+j.id)
	}
	if j.commitInterval > 0 && !j.serving {
		argv = append(argv, "--commit-interval", j.commitInterval.String())
	}
	return argv
}

func (j *job) peerCommand(address string) []string {
	_, port, _ := net.SplitHostPort(address)
	target := filepath.Join(j.b.Home, "streams", "target")
	heap, threads := cmp.Or(j.b.PeerHeap, j.memory), min(runtime.NumCPU(), partitions)
	if j.oneCore {
		threads = 1
	}
	argv := []string{
		"java", fmt.Sprintf("-Xmx%dm", heap), "-XX:+UseParallelGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError",
		"-Djava.io.tmpdir=" + j.dir(), "-Dsun.net.httpserver.nodelay=true", "-cp", target + "/classes:" + target + "/lib/*",
		"peer.Benchmark", j.pipeline, port,
		"application.id=" + j.id, "bootstrap.servers=" + j.b.kafka.brokers, "state.dir=" + j.dir(),
		fmt.Sprint("num.stream.threads=", threads),
		// An entry keeps its source record's bytes, so it takes six times the heap
		// that the cache counts for it. At an eighth, the collector never rests.
		fmt.Sprint("statestore.cache.max.bytes=", heap<<20/16),
	}
	if j.commitInterval > 0 {
		argv = append(argv, fmt.Sprint("commit.interval.ms=", j.commitInterval.Milliseconds()))
	}
	return argv
}

// stage makes n more events ready for release.
func (j *job) stage(ctx context.Context, n int) error {
	j.sent += n
	return j.b.kafka.stage(ctx, j.sources()[0], j.sent-n, j.sent, j.event)
}

// drain releases what is staged, and returns once queries can see all of it.
// For edge that means committed; Kafka Streams shows its state sooner.
func (j *job) drain(ctx context.Context) error {
	if err := j.b.kafka.release(ctx); err != nil {
		return err
	}
	path := "/status?fresh=true&timeout=" + j.b.Timeout.String()
	if j.side == peer {
		path = fmt.Sprint("/updates/", j.loaded+j.sent*max(j.copies, 1))
	}
	_, err := j.get(ctx, path)
	return err
}

// rest waits out the work that follows a drain: the last commit, and a moment
// for what it sets off. Both sides pay for the same time.
func (j *job) rest(ctx context.Context) error {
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
		if err := j.b.kafka.stage(ctx, j.sources()[1], 0, j.rows, j.row); err != nil {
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
	if j.side != peer {
		return 0, nil
	}
	text, err := j.get(ctx, "/gc")
	if err != nil {
		return 0, err
	}
	ms, err := strconv.ParseFloat(string(text), 64)
	return ms / 1000, err
}

// snapshot has edge take one, and returns all that it then keeps in S3, in MiB.
func (j *job) snapshot(ctx context.Context) (float64, error) {
	body, err := j.open(ctx, http.MethodPost, "/snapshots", "application/json")
	if err != nil {
		return 0, err
	}
	defer body.Close()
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
