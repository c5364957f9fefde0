package main

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// The peers that run on a JVM. Each is a Maven module in bench, with a class
// peer.Benchmark that takes its port as the first argument.
const streams, flink = "streams", "flink"

// side is edge, or one way to set a peer up.
type side struct{ engine, setup, words string }

var (
	edge = side{engine: "edge"}

	// streamsSmall has only the workload's memory. The other setups have --peer-heap.
	streamsSmall    = side{streams, "small", "Kafka Streams, RocksDB, small heap"}
	streamsRocksDB  = side{streams, "rocksdb", "Kafka Streams, RocksDB"}
	streamsMemory   = side{streams, "memory", "Kafka Streams, in memory"}
	flinkHeap       = side{flink, "heap", "Flink SQL, heap"}
	flinkRocksDB    = side{flink, "rocksdb", "Flink SQL, RocksDB"}
	flinkDataStream = side{flink, "datastream", "Flink DataStream, heap"}
)

func (s side) String() string { return strings.TrimSuffix(s.engine+"-"+s.setup, "-") }

func setupNames() string {
	return fmt.Sprintf("%s, %s, %s, %s, %s, %s", streamsSmall, streamsRocksDB, streamsMemory, flinkHeap, flinkRocksDB, flinkDataStream)
}

// allowed leaves out the sides that the options do.
func (b *bench) allowed(sides ...side) []side {
	return slices.DeleteFunc(slices.Clone(sides), func(s side) bool { return s != edge && b.EdgeOnly || slices.Contains(b.Without, s.String()) })
}

// compile builds a peer when it is first needed.
func (b *bench) compile(ctx context.Context, s side) error {
	if s == edge || slices.Contains(b.compiled, s.engine) {
		return nil
	}
	if out, err := exec.CommandContext(ctx, "mvn", "-B", "-q", "-f", filepath.Join(b.Home, s.engine, "pom.xml"), "compile").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build bench/%s: %w\n%s", s.engine, err, out)
	}
	b.compiled = append(b.compiled, s.engine)
	return nil
}

func (b *bench) edgeBinary() string { return filepath.Join(b.Home, "target", "edge") }

func (j *job) edgeEnv() []string {
	env := []string{"JOB=" + j.id}
	if j.s3Endpoint != "" {
		env = append(env, "EDGE_S3_ENDPOINT="+j.s3Endpoint)
	}
	if j.b.Profile != "" {
		env = append(env, "PROFILE_PREFIX="+filepath.Join(j.b.Profile, j.name))
		if j.profileFromStart {
			env = append(env, "PROFILE_FROM_START=1")
		}
	}
	return env
}

func (j *job) edgeCommand(address string) []string {
	argv := []string{
		j.b.edgeBinary(), "run", j.file, "--listen", address, "--state-dir", j.dir(),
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

func (j *job) threads() int { return min(runtime.NumCPU(), j.partitions) }

func (j *job) peerCommand(address string) []string {
	_, port, _ := net.SplitHostPort(address)
	target := filepath.Join(j.b.Home, j.side.engine, "target")
	heap := j.memory
	argv := []string{"java", "-XX:+UseParallelGC", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError", "-XX:-UseDynamicNumberOfCompilerThreads"}
	if j.side != streamsSmall {
		heap = j.b.PeerHeap
		if j.pipeline != "table" { // Its pages are then paid for before the runs. A restore counts the start.
			argv = append(argv, fmt.Sprintf("-Xms%dm", heap), "-XX:+AlwaysPreTouch")
		}
	}
	argv = append(argv, fmt.Sprintf("-Xmx%dm", heap), "-Djava.io.tmpdir="+j.b.dir, "-Dsun.net.httpserver.nodelay=true",
		"-cp", target+"/classes:"+target+"/lib/*", "peer.Benchmark", port)
	if j.side.engine == flink {
		return argv
	}
	argv = append(argv, j.pipeline, j.side.setup,
		"application.id="+j.id, "bootstrap.servers="+j.b.kafka.brokers, "state.dir="+j.dir(), fmt.Sprint("num.stream.threads=", j.threads()),
		// An entry keeps its source record's bytes, so it takes six times the heap
		// that the cache counts for it. At an eighth, the collector never rests.
		fmt.Sprint("statestore.cache.max.bytes=", heap<<20/16))
	if j.commitInterval > 0 {
		argv = append(argv, fmt.Sprint("commit.interval.ms=", j.commitInterval.Milliseconds()))
	}
	if j.name == largeState.name {
		argv = append(argv, "rocksdb.config.setter=peer.BoundedRocksDb", fmt.Sprint("rocksdb.memory=", j.memory<<20))
	}
	return argv
}

// flinkJob says what Flink shall start.
func (j *job) flinkJob() url.Values {
	backend := "hashmap"
	if j.side == flinkRocksDB {
		backend = "rocksdb"
	}
	return url.Values{
		"pipeline": {j.pipeline}, "setup": {j.side.setup}, "job": {j.id}, "brokers": {j.b.kafka.brokers},
		"parallelism.default": {fmt.Sprint(j.threads())}, "state.backend.type": {backend},
		"execution.checkpointing.interval": {fmt.Sprint(j.commitInterval.Milliseconds())},
		"execution.checkpointing.dir":      {"file://" + j.dir()},
	}
}
