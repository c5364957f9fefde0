package api_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/state"
)

const ndjson = "application/x-ndjson"

// randomFilter returns a query string, and the IDs that it should keep.
func randomFilter(random *rand.Rand, ids []state.ID) (url.Values, []state.ID) {
	query, ids := url.Values{}, slices.Clone(ids)
	sometimes := func(name string, keep func(state.ID) bool, values ...string) {
		if random.IntN(3) == 0 {
			query[name] = values
			ids = slices.DeleteFunc(ids, func(id state.ID) bool { return !keep(id) })
		}
	}
	item := func() string { return fmt.Sprint("item", random.IntN(32)) }
	var keys []string
	for range 1 + random.IntN(20) {
		keys = append(keys, item())
	}
	from, to := day0+random.Int64N(80)*hour/2, day0+(60+random.Int64N(80))*hour/2
	fromKey, toKey, prefix := min(item(), item()), max(item(), item()), item()[:5]
	sometimes("key", func(id state.ID) bool { return slices.Contains(keys, id.Key) }, keys...)
	sometimes("from", func(id state.ID) bool { return id.Window >= from }, fmt.Sprint(from))
	sometimes("to", func(id state.ID) bool { return id.Window <= to }, fmt.Sprint(to))
	sometimes("from_key", func(id state.ID) bool { return id.Key >= fromKey }, fromKey)
	sometimes("to_key", func(id state.ID) bool { return id.Key <= toKey }, toKey)
	sometimes("prefix", func(id state.ID) bool { return strings.HasPrefix(id.Key, prefix) }, prefix)
	return query, ids
}

func TestRowsAndCountEqualANaiveFilter(t *testing.T) {
	c := start(t, patient)
	all := c.sell()
	random := rand.New(rand.NewPCG(3, 4))
	rebalance := func() { c.assign(random.IntN(3), random.IntN(3), random.IntN(3), random.IntN(3)) }
	for i := range 30 {
		query, want := randomFilter(random, all)
		same := func(form string, rows []row) {
			t.Helper()
			if !slices.EqualFunc(rows, want, func(r row, id state.ID) bool { return r.id(t) == id }) {
				t.Fatalf("%s of %s: got %d rows, want %d others", form, query.Encode(), len(rows), len(want))
			}
		}
		n := c.nodes[i%3]
		n.get("/stores/hourly/count?"+query.Encode()).want(t, 200, fmt.Sprintf(`{"count":%d}`, len(want)))

		var streamed []row
		for line := range strings.Lines(n.get("/stores/hourly/rows?"+query.Encode(), "Accept", ndjson).want(t, 200).body) {
			streamed = append(streamed, row{})
			check(t, json.Unmarshal([]byte(line), &streamed[len(streamed)-1]))
		}
		same("the stream", streamed)

		query.Set("limit", fmt.Sprint(1+len(want)/(1+random.IntN(9))))
		same("the pages", c.pages("/stores/hourly/rows?"+query.Encode(), rebalance))
	}
	if p := decode[page](t, c.nodes[0].get("/stores/hourly/rows")); len(p.Rows) != 1000 || p.Next == nil {
		t.Errorf("the default page has %d rows, and next is %v", len(p.Rows), p.Next)
	}
}

func TestPlainRowsPageByKeyBytes(t *testing.T) {
	c := start(t, patient)
	keys := []string{"", "\x00", "B", "a", "a\x00", "a\x00\x00", "ab", "é", "\xfe", "\xff"}
	named := url.Values{"key": keys}.Encode()
	for _, table := range []string{"latest", "rates"} { // Every partition holds all of rates.
		for i, key := range keys {
			c.put(table, plain(key, fmt.Sprintf(`{"i":%d}`, i)))
		}
		for _, filter := range []string{"", named} {
			var got []any
			for _, r := range c.pages("/stores/"+table+"/rows?limit=1&"+filter, func() {}) {
				got = append(got, r.Value["i"])
			}
			if fmt.Sprint(got) != "[0 1 2 3 4 5 6 7 8 9]" {
				t.Errorf("%s?%s: got %v", table, filter, got)
			}
			c.nodes[1].get("/stores/"+table+"/count?"+filter).want(t, 200, `{"count":10}`)
		}
		c.nodes[1].get("/stores/"+table+"/count?to_key=").want(t, 200, `{"count":1}`)
	}
}

func TestAKeysWindows(t *testing.T) {
	c := start(t, patient)
	for i := range int64(5) {
		c.put("hourly", state.Row{ID: state.ID{Window: day0 + i*hour, Key: "k"}, Time: day0 + (i+1)*hour, Value: fmt.Sprintf(`{"item":"k","n":%d}`, i)})
	}
	for query, want := range map[string]string{
		"": "[0 1 2 3 4]",
		"from=2024-10-04T01:00:00Z&to=2024-10-04T03:00:00Z":           "[1 2 3]",
		"from=2024-10-04T01:00:00.0001Z&to=2024-10-04T05:00:00+02:00": "[2 3]",
		fmt.Sprint("to=", day0):                                       "[0]",
		"from=-9223372036854775808&to=9223372036854775807":            "[0 1 2 3 4]",
		"from=-15m":               "[]",
		"from=-36500d&to=now":     "[0 1 2 3 4]",
		"from=9&to=1":             "[]",
		"to=-9223372036854775808": "[]",
	} {
		var got []any
		for _, r := range c.pages("/stores/hourly/key/k?limit=2&"+query, func() {}) {
			got = append(got, r.Value["n"])
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", query, got, want)
		}
	}
}

func TestBoundsInAnotherUnit(t *testing.T) {
	c := start(t, patient)
	c.put("hourly", state.Row{ID: state.ID{Window: day0, Key: "k"}, Time: day0 + hour, Value: `{"item":"k"}`})
	n := c.nodes[0]
	for _, route := range []string{"key/k?", "key/k?rollup=all&", "rows?", "count?"} {
		n.get("/stores/hourly/"+route+"from=1728000000").want(t, 400, "epoch seconds")
		n.get("/stores/hourly/"+route+"to=1728000000").want(t, 400, "epoch seconds")
		n.get("/stores/hourly/"+route+"from=1728000000000000").want(t, 400, "epoch microseconds")
	}
	n.get("/stores/hourly/count?from=1000&to=2000000000000000").want(t, 200, `{"count":1}`)

	// Here time counts from zero.
	c.put("hourly", state.Row{ID: state.ID{Window: 1728000000, Key: "k"}, Time: 1728000000 + hour, Value: `{"item":"k"}`})
	n.get("/stores/hourly/count?from=1728000000&to=1728000000").want(t, 200, `{"count":1}`)
}

func TestAMissingPartitionIsAnError(t *testing.T) {
	c := start(t, impatient)
	c.sell()
	for state, want := range map[partition.State]string{partition.Restoring: "Try again", partition.Stopped: errDisk.Error()} {
		c.change(func() { c.nodes[1].states[1], c.nodes[1].stopped = state, errDisk })
		for _, n := range c.nodes {
			n.get("/stores/hourly/count").want(t, 503, "partition 1", want)
			n.get("/stores/hourly/rows").want(t, 503, "partition 1", want)
			n.get("/stores/hourly/rows", "Accept", "text/csv").want(t, 503, want)
			n.get("/stores/totals/key/"+keyIn(1)).want(t, 503, want)
			n.get("/stores/hourly/key/"+keyIn(1)+"?rollup=all").want(t, 503, want)
			n.get("/stores/hourly/count?key="+keyIn(2)).want(t, 200)
		}
	}
}

func TestABrokenStreamNeverLooksComplete(t *testing.T) {
	c := start(t, impatient)
	c.sell()
	c.nodes[0].get("/stores/hourly/rows").want(t, 200) // The very first scan begins with a few rows.
	for _, accept := range []string{ndjson, "text/csv"} {
		c.assign(0, 1, 2, 0)
		c.change(func() {
			owner := c.nodes[1]
			owner.reads = 0
			owner.onRead = func() {
				if owner.reads == 2 {
					delete(owner.states, 1)
				}
			}
		})
		// The first pages hold more than a chunk, so the failure comes after the header.
		if got := c.nodes[0].get("/stores/hourly/rows", "Accept", accept); got.status != 200 || got.err == nil || !strings.HasSuffix(got.body, "incomplete") {
			t.Errorf("%s: got status %d and %d bytes that ended well", accept, got.status, len(got.body))
		}
	}
}

func TestCSV(t *testing.T) {
	c := start(t, patient)
	c.put("totals",
		plain("-5", `{"item":"-5","n":1,"total":-2.5,"buyers":null,"median":-7,"newest":""}`),
		plain("=1+1", `{"item":"-2+3","n":9007199254740993,"total":"@x","buyers":" =x","median":"+1","newest":"\tx"}`),
		plain("a,b", `{"item":"say \"hi\"\n","n":true,"total":[1,2],"buyers":{"a":-1}}`),
	)
	c.put("hourly", state.Row{ID: state.ID{Window: day0, Key: "k"}, Time: day0 + hour, Value: `{"item":"k","n":1}`})
	c.put("latest", plain("k", `{"a":1}`), plain("n", `-3`))
	for table, want := range map[string]string{
		"totals": "key,item,n,total,buyers,median,newest\n" +
			"-5,-5,1,-2.5,,-7,\"\"\n" +
			"'=1+1,'-2+3,9007199254740993,'@x,' =x,'+1,\"'\tx\"\n" +
			`"a,b","say ""hi""` + "\n" + `",true,"[1,2]","{""a"":-1}",,` + "\n",
		"hourly": "key,item,window_start,window_end,n,total,buyers,median,newest\n" +
			"k,k,2024-10-04T00:00:00.000Z,2024-10-04T01:00:00.000Z,1,,0,,\n",
		"latest": "key,value\n" + `k,"{""a"":1}"` + "\nn,-3\n",
		"sizes":  "key,n,items\n",
	} {
		got := c.nodes[0].get("/stores/"+table+"/rows", "Accept", "application/json;q=0.5, text/csv").want(t, 200)
		if got.body != want || !strings.HasPrefix(got.header.Get("Content-Type"), "text/csv") {
			t.Errorf("%s: got %s\n%s\nwant\n%s", table, got.header.Get("Content-Type"), got.body, want)
		}
	}
}

// BenchmarkStream reports the most that one stream adds to the live heap of
// all three Servers. It should not grow with the rows.
func BenchmarkStream(b *testing.B) {
	for _, size := range []int{50_000, 500_000, 5_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c := start(b, patient)
			rows := make([]state.Row, 10_000)
			for at := 0; at < size; at += len(rows) {
				for i := range rows {
					rows[i] = plain(fmt.Sprintf("%09d", at+i), `{"item":"x","n":312,"total":1024.5}`)
				}
				c.put("latest", rows...)
			}
			for _, file := range c.files {
				check(b, file.Flush())
			}
			before, peak := liveHeap(), int64(0)
			for b.Loop() {
				peak = max(peak, peakHeapOfStream(b, c.nodes[0].url+"/stores/latest/rows", size))
			}
			b.ReportMetric(float64(peak-before)/(1<<20), "MiB-held")
		})
	}
}

func peakHeapOfStream(b *testing.B, url string, size int) (peak int64) {
	req, err := http.NewRequest(http.MethodGet, url, nil)
	check(b, err)
	req.Header.Set("Accept", ndjson)
	resp, err := http.DefaultClient.Do(req)
	check(b, err)
	defer resp.Body.Close()
	lines, count := bufio.NewScanner(resp.Body), 0
	for ; lines.Scan(); count++ {
		if count%(size/10) == 0 {
			peak = max(peak, liveHeap())
		}
	}
	check(b, lines.Err())
	if count != size {
		b.Fatalf("got %d rows of %d", count, size)
	}
	return peak
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
