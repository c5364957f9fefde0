package main

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"time"
)

const (
	partitions  = 6
	recordBytes = 200
	sites       = 10_000
	seed        = 7
	firstEvent  = 1_735_689_600_000 // 2025-01-01, in milliseconds
	disorder    = 2000              // the most that an event is behind, in milliseconds
	quickScale  = 0.3
)

// liveCommitInterval is edge's default, and twice that of Kafka Streams.
const liveCommitInterval = 200 * time.Millisecond

// workload is a pipeline with its input, at scale 1.
type workload struct {
	name, pipeline string
	target         float64
	file           string // the pipeline's, if not in bench/pipelines
	input          input  // if not the usual records
	keepsRows      bool   // the result is a table, whose changes go to a topic

	partitions int // if not the usual number
	rows       int // of the table that is loaded first
	keys       int // of the events
	rate       int // events in a second of event time
	pace       int // events in a second of real time; without it, they come as a backlog
	copies     int // windows that hold one event, if more than one

	warm int // events of the warm-up, if not as many as in a run
	span int // events in one run
	lead int // runs that are left out of the result, before those that count
	runs int // that count, if not --runs

	// memory, in MiB, is edge's whole budget, and the JVM's heap where memory is compared.
	memory int
}

// input makes a workload's records from their indexes.
type input struct {
	topics     []string
	row, event func(int) message
}

// message is a record for one of a job's topics. One with a key goes to the key's partition.
type message struct {
	topic      string
	partition  int32
	key, value []byte
}

var (
	keyed      = workload{name: "keyed", pipeline: "keyed", target: 7, keys: 10_000, rate: 10_000, span: 3_000_000, memory: 1024}
	frugal     = workload{name: "memory", pipeline: "keyed", target: 5, keys: keyed.keys, rate: keyed.rate, span: keyed.span, memory: 256}
	regroup    = workload{name: "regroup", pipeline: "regroup", target: 8, keys: 10_000, rate: 10_000, span: 2_000_000, memory: 1024}
	largeState = workload{
		name: "large_state", pipeline: "large_state", target: 2, keys: 100_000_000, rate: 10_000,
		warm: 50_000, span: 800_000, lead: 7, runs: 3, memory: 128,
	}
)

var workloads = []workload{
	keyed,
	regroup,
	{name: "many_keys", pipeline: "keyed", target: 5, keys: 1_000_000, rate: 10_000, span: 600_000, memory: 2048},
	{name: "hopping", pipeline: "hopping", target: 25, keys: 1000, rate: 1000, span: 60_000, copies: 60, memory: 1024},
	{name: "sessions", pipeline: "sessions", target: 10, keys: 100_000, rate: 5000, span: 400_000, memory: 1024},
	{name: "join", pipeline: "join", target: 3, rows: 1_000_000, keys: 1_000_000, rate: 10_000, span: 800_000, memory: 2048},
	{name: "paced", pipeline: "keyed", target: 3, keys: 10_000, rate: 20_000, pace: 20_000, warm: 500_000, span: 100_000, lead: 1, memory: 1024},
	{name: "trickle", pipeline: "regroup", target: 1, partitions: 16, keys: 10_000, rate: 10, pace: 10, warm: 20_000, span: 50, lead: 1, memory: 1024},
	largeState,
}

// sized applies --scale, and fills in the defaults. An input of its own has its size already.
func (b *bench) sized(w workload) workload {
	w.partitions, w.runs = cmp.Or(w.partitions, partitions), cmp.Or(w.runs, b.Runs)
	w.file = cmp.Or(w.file, filepath.Join(b.Home, "pipelines", w.pipeline+".yaml"))
	if w.input.topics != nil {
		return w
	}
	if w.rows > 0 {
		w.rows = b.scaled(w.rows)
		w.keys = w.rows
	}
	w.warm = b.scaled(cmp.Or(w.warm, w.span))
	if b.Quick && w.pace == 0 {
		w.warm *= 2 // It shortens less than the rest, for the JIT's sake.
	}
	if w.pace > 0 {
		w.span = max(int(float64(w.span)*b.Scale), w.pace)
	} else {
		w.span = b.scaled(w.span)
	}
	w.input = input{
		topics: []string{"events", "rows"},
		row:    func(i int) message { return w.row(i).to("rows") },
		event:  func(i int) message { return w.event(i).to("events") },
	}
	return w
}

// table is the workload of restores and queries.
func table(name string, rows int) workload {
	return workload{name: name, pipeline: "table", rows: rows, memory: 2048}
}

// record is one generated input. It depends on its index alone, so both sides
// get the same bytes, and any row can be checked without keeping it.
type record struct {
	key, site, amount int
	at                int64
	noise             uint64
}

func (w workload) event(i int) record {
	r := draw(seed, i)
	r.key %= w.keys
	r.at = firstEvent + disorder + int64(i)*1000/int64(w.rate) - int64(r.noise>>40%disorder)
	return r
}

// row is the table's i'th record. Each key comes once, and not in order.
func (w workload) row(i int) record {
	const prime = 2_147_483_647
	r := draw(seed+1, i)
	r.key, r.at = i*prime%w.rows, firstEvent
	return r
}

func draw(stream uint64, i int) record {
	var source rand.PCG
	source.Seed(stream, uint64(i)*0x9e3779b97f4a7c15)
	return record{
		key: int(source.Uint64() >> 1), site: int(source.Uint64() % sites), amount: int(source.Uint64() % 100_000),
		noise: source.Uint64(),
	}
}

func (r record) appendKey(dst []byte) []byte {
	return strconv.AppendInt(append(dst, "user-"...), int64(r.key), 10)
}

func (r record) to(topic string) message {
	key := r.appendKey(make([]byte, 0, recordBytes+24))
	return message{topic: topic, key: key, value: r.appendJSON(key[len(key):])}
}

func (r record) keyText() string { return string(r.appendKey(nil)) }

var (
	actions   = [...]string{"view", "click", "search", "buy"}
	countries = [...]string{"US", "DE", "BR", "IN", "JP", "FR", "NG", "GB"}
)

// appendJSON writes recordBytes bytes. The time comes last, so no reader can stop early.
func (r record) appendJSON(dst []byte) []byte {
	const agent = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
	const tail = len(`","at":1735689600000}`)
	start := len(dst)
	dst = strconv.AppendUint(append(dst, `{"id":"`...), r.noise, 16)
	dst = r.appendKey(append(dst, `","user":"`...))
	dst = append(append(dst, `","action":"`...), actions[r.noise%4]...)
	dst = strconv.AppendInt(append(dst, `","site":"site-`...), int64(r.site), 10)
	dst = strconv.AppendUint(append(dst, `","url":"/p/`...), r.noise>>8%50_000, 10)
	dst = strconv.AppendInt(append(dst, `","amount":`...), int64(r.amount), 10)
	dst = append(append(dst, `,"country":"`...), countries[r.noise>>4%8]...)
	dst = append(dst, `","agent":"`...)
	dst = append(dst, agent[:recordBytes-tail-(len(dst)-start)]...)
	return append(strconv.AppendInt(append(dst, `","at":`...), r.at, 10), '}')
}
