package oracle

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

// Start is about when generated records begin: 2024-01-01, in epoch milliseconds.
const Start = 1_704_067_200_000

// Shape says how much to generate.
type Shape struct {
	Partitions int
	Records    int // in all
	Keys       int
}

// Generate returns the partitions of a topic. The same seed gives the same ones.
//
// Kafka keys are "0", "1" and so on, or now and then none. Each has one
// partition, which is not the one that Java's partitioner picks. A partition's
// times move on by about a second a record, in round steps so that they meet
// each other and the bounds of windows, and some are up to 20 s out of order.
// Values are JSON objects:
//
//	t      event time in epoch milliseconds; rarely a day ahead, or unusable
//	id     the Kafka key, as a number or as text
//	ref    another key, likewise; or null
//	event  an id that repeats, within one partition only
//	g      "a", "b" or "c"; or null
//	v      a number, as an integer, a decimal or text; or null, or a wrong type
//	ok     a boolean; or null, or a wrong type
//	items  a list of numbers; or null, or a wrong type
//
// Some values are null, and some are not JSON.
func Generate(seed uint64, s Shape) [][]Record {
	g := generator{rand.New(rand.NewPCG(seed, 1))}
	partitions := make([][]Record, s.Partitions)
	clocks := make([]int64, s.Partitions)
	for range s.Records {
		key := g.IntN(s.Keys)
		p := key % s.Partitions
		clocks[p] += g.step()
		r := Record{Offset: int64(len(partitions[p])), Timestamp: Start + clocks[p], Key: strconv.AppendInt(nil, int64(key), 10)}
		switch n := g.IntN(100); {
		case n < 3:
			r.Value = []byte(g.pick(`{"t":`, "not json", `{"v":1}}`))
		case n >= 11:
			r.Value = g.value(s, key, p, r.Timestamp)
		}
		if g.IntN(25) == 0 {
			r.Key = nil
		}
		partitions[p] = append(partitions[p], r)
	}
	return partitions
}

type generator struct{ *rand.Rand }

func (g generator) pick(among ...string) string { return among[g.IntN(len(among))] }

// mostly returns usual, and one time in n one of the others.
func (g generator) mostly(n int, usual string, others ...string) string {
	if g.IntN(n) == 0 {
		return g.pick(others...)
	}
	return usual
}

func (g generator) step() int64 {
	if g.IntN(30) == 0 {
		return 1000 * g.Int64N(30)
	}
	return 1000 * g.Int64N(3)
}

func (g generator) value(s Shape, key, partition int, t int64) []byte {
	switch n := g.IntN(100); {
	case n < 20:
		t -= 1000 * g.Int64N(6)
	case n < 30:
		t -= 1000 * g.Int64N(21)
	case n < 34:
		t += 1000 * g.Int64N(60) // ahead of its Kafka timestamp, but within max_ahead
	case n < 36:
		t += 86_400_000
	}
	if g.IntN(6) == 0 {
		t += g.Int64N(3) - 1
	}
	spell := func(key int) string { return fmt.Sprintf(g.pick("%d", "%d", `"%d"`, "%d.0"), key) }
	items := []string{"3", "1", "2", "1"}[g.IntN(3):][:g.IntN(3)]
	return fmt.Appendf(nil, `{"t":%s,"id":%s,"ref":%s,"event":"%d-%d","g":%s,"v":%s,"ok":%s,"items":%s}`,
		g.mostly(40, strconv.FormatInt(t, 10), "null", `"soon"`),
		spell(key),
		g.mostly(8, spell(g.IntN(s.Keys+1)), "null"),
		partition, g.IntN(6),
		g.mostly(12, g.pick(`"a"`, `"b"`, `"c"`), "null"),
		g.mostly(10, fmt.Sprintf(g.pick("%d", "%d", "%d.1", "-%d.25", `"%d"`), g.IntN(20)), "null", "null", `"many"`, "[1]", "true"),
		g.mostly(15, g.pick("true", "false"), "null", "7"),
		g.mostly(12, "["+strings.Join(items, ",")+"]", "null", `"none"`))
}
