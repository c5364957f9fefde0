package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/test/oracle"
)

// Keys go from one source partition to another, as when a topic grows, and are rewritten or deleted there.
func TestTheLaterTimestampWinsBetweenSourcePartitions(t *testing.T) {
	p := parse(t, `
streams:
  changes: {topic: in}
  repeated: {from: changes, grace: 1000d, dedupe: {by: n, within: 1s}}
tables:
  plain: {topic: in, time: t}
  copied: {topic: in, global: true}
  by_field: {topic: in, key: id}
  filtered: {topic: in, where: n % 3 > 0}
  joined: {topic: in, join: {with: plain, by: id}, select: {n: n}}
  streamed: {from: changes, where: n % 3 > 0}
  shuffled: {from: repeated, key: id}
`)
	eachSeed(t, func(t *testing.T, rng *rand.Rand) {
		in, want := make([][]oracle.Record, 4), map[string]map[string]string{}
		for _, n := range p.Nodes {
			if n.Table {
				want[n.Name] = map[string]string{}
			}
		}
		for n := range 200 {
			key, partition := fmt.Sprint(rng.IntN(25)), rng.IntN(4)
			r := oracle.Record{Offset: int64(len(in[partition])), Timestamp: oracle.Start + int64(n), Key: []byte(key)}
			if rng.IntN(3) > 0 {
				r.Value = fmt.Appendf(nil, `{"id":%s,"n":%d,"t":%d}`, key, n, oracle.Start-n)
			}
			in[partition] = append(in[partition], r)
			for table, rows := range want {
				switch fromStream := table == "streamed" || table == "shuffled"; {
				case r.Value == nil && fromStream:
				case r.Value == nil, n%3 == 0 && (table == "filtered" || table == "streamed"):
					delete(rows, key)
				case table == "joined":
					rows[key] = fmt.Sprintf(`{"n":%d}`, n)
				default:
					rows[key] = string(r.Value)
				}
			}
		}
		c := newCluster(t, p, 1+rng.IntN(5), oneOf(rng, 1, 0), oracle.Topics{"in": in})
		c.resizes = rng.IntN(2)
		c.simulate(rng, false)
		for table, rows := range want {
			if got := c.rows(table); !maps.Equal(got, rows) {
				t.Errorf("%s:\n got %v\nwant %v", table, got, rows)
			}
		}
	})
}

func TestWithinASourcePartitionTheOffsetWins(t *testing.T) {
	c := start(t, "tables: {last: {topic: in}}")
	c.put("in", "a", `{"n":1}`)
	c.put("in", "b", "")
	c.now -= 5000
	c.put("in", "a", `{"n":2}`)
	c.put("in", "b", `{"n":3}`)
	c.wantRows("last", `a {"n":2}`, `b {"n":3}`)
}

func TestDeletionsAreForgotten(t *testing.T) {
	c := startWith(t, 1, 0, "tables: {last: {topic: in}}")
	notes := func() int64 { return c.members[0].store.checkpoint.Rows["last.deleted"] }
	c.put("in", "a", "")
	c.now += 23 * 3_600_000
	c.wait(1)
	equal(t, "notes within a day", notes(), 1)
	c.now += 3_600_000
	c.wait(1)
	equal(t, "notes after it", notes(), 0)
}

func TestATombstoneFindsItsRowWhateverItsKey(t *testing.T) {
	for _, form := range []string{
		`%d`, `"%d"`, `user-%d`, `{"id":%d}`, `{"ID":%d,"shard":1}`, `Struct{id=%d}`, "\x00\x00\xff%d",
		`{"schema":{"type":"struct","fields":[{"type":"int32","field":"id"}]},"payload":{"id":%d}}`,
	} {
		c := start(t, `
tables:
  by_id: {topic: in, key: id}
  by_name: {topic: in, set: {handle: 'name ?? "none"'}, key: upper(handle), global: true}
`)
		for id := range 4 {
			c.put("in", fmt.Sprintf(form, id), fmt.Sprintf(`{"id":%d,"name":"n%[1]d"}`, id))
		}
		c.put("in", fmt.Sprintf(form, 9), `{"id":9}`)
		c.restart()
		for _, id := range []int{0, 2, 3, 7} {
			c.put("in", fmt.Sprintf(form, id), "")
		}
		c.same(form, slices.Sorted(maps.Keys(c.rows("by_id"))), []string{"1", "9"})
		c.same(form, slices.Sorted(maps.Keys(c.rows("by_name"))), []string{"N1", "NONE"})
		c.wantRejected()
	}
}

func TestATombstoneSparesTheRowThatAnotherKeyHasTakenOver(t *testing.T) {
	c := startWith(t, 1, 0, "tables: {seats: {topic: in, key: seat}}")
	c.put("in", "ann", `{"seat":1}`)
	c.put("in", "bob", `{"seat":1,"n":2}`)
	c.put("in", "ann", "")
	c.wantRows("seats", `1 {"seat":1,"n":2}`)
	equal(t, "rows in the index", c.members[0].store.checkpoint.Rows["seats.written"], 1)
}

// change produces a Debezium event to the topic `in`. ? stands for a column that it leaves out.
func (c *cluster) change(id int, op, before, after string) {
	after = strings.ReplaceAll(after, "?", `"__debezium_unavailable_value"`)
	c.put("in", fmt.Sprintf(`{"id":%d}`, id), fmt.Sprintf(`{"before":%s,"after":%s,"source":{"lsn":%d},"op":%q}`, before, after, 10*id, op))
	c.restart()
}

func TestAColumnThatAnUpdateLeavesOutKeepsItsValue(t *testing.T) {
	c := start(t, `
tables:
  whole: {topic: in, cdc: debezium}
  sized: {topic: in, cdc: debezium, where: n > 1, select: {size: len(text), lsn: $cdc.source.lsn}}
  by_n: {topic: in, cdc: debezium, key: n}
  joined: {topic: in, cdc: debezium, join: {with: whole}, select: {text: text, op: $cdc.op}}
`)
	c.change(1, "r", "null", `{"id":1,"n":1,"text":"long"}`)
	c.change(1, "u", "null", `{"id":1,"n":2,"text":?}`)
	c.change(1, "u", "null", `{"id":1,"n":3,"text":?}`)
	c.change(2, "u", "null", `{"id":2,"n":4,"text":?}`)
	c.wantRows("whole", `1 {"id":1,"n":3,"text":"long"}`, `2 {"id":2,"n":4,"text":null}`)
	c.wantRows("sized", `1 {"size":4,"lsn":10}`, `2 {"size":null,"lsn":20}`)
	c.wantRows("by_n", `3 {"id":1,"n":3,"text":"long"}`, `4 {"id":2,"n":4,"text":null}`)
	c.wantRows("joined", `1 {"text":"long","op":"u"}`, `2 {"text":null,"op":"u"}`)
	c.wantRejected()
}

func TestChangeEventsUnderAnotherKeyNeedNoOldRow(t *testing.T) {
	c := start(t, "tables: {desks: {topic: in, cdc: debezium, key: desk}}")
	c.change(1, "c", "null", `{"id":1,"desk":0}`)
	c.change(2, "c", "null", `{"id":2,"desk":5}`)
	c.change(3, "c", "null", `{"id":3,"desk":6}`)
	c.change(4, "c", "null", `{"id":4,"desk":4}`)
	c.resize(2)
	// Two rows swap their keys.
	c.change(2, "u", "null", `{"id":2,"desk":6}`)
	c.change(3, "u", "null", `{"id":3,"desk":5}`)
	c.change(4, "u", "null", `{"id":4,"desk":7}`)
	c.wantRows("desks", `0 {"id":1,"desk":0}`, `5 {"id":3,"desk":5}`, `6 {"id":2,"desk":6}`, `7 {"id":4,"desk":7}`)
	// PostgreSQL's connector fills the other columns of a deletion with zeros.
	c.change(3, "d", `{"id":3,"desk":0}`, "null")
	c.put("in", `{"id":4}`, "")
	c.wantRows("desks", `0 {"id":1,"desk":0}`, `6 {"id":2,"desk":6}`)
}

func TestMongoDBsDocumentsAndIDs(t *testing.T) {
	c := start(t, "tables: {docs: {topic: in, cdc: debezium}}")
	for _, id := range []string{`"a"`, `{"$numberLong": "7"}`, `{"$oid": "5f"}`} {
		c.put("in", fmt.Sprintf(`{"id":%q}`, id), fmt.Sprintf(`{"after":%q,"op":"c"}`, `{"_id": `+id+`}`))
	}
	c.wantRows("docs", `5f {"_id":"5f"}`, `7 {"_id":7}`, `a {"_id":"a"}`)
	c.restart()
	c.put("in", `{"id":"{\"$oid\": \"5f\"}"}`, "")
	c.put("in", `{"id":"\"a\""}`, `{"source":{"connector":"mongodb"},"op":"d"}`)
	c.wantRows("docs", `7 {"_id":7}`)
}
