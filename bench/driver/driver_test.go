package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/plan"
)

func TestRecordsAreJSONOfOneSize(t *testing.T) {
	w := workload{rows: 5000, keys: 20_000_000, rate: 1000}
	keys := map[int]bool{}
	for i := range w.rows {
		keys[w.row(i).key] = true
		for _, r := range []record{w.row(i), w.event(i)} {
			if text := r.appendJSON(nil); len(text) != recordBytes || !json.Valid(text) {
				t.Fatalf("%d bytes: %s", len(text), text)
			}
		}
	}
	if len(keys) != w.rows {
		t.Errorf("%d rows have %d keys", w.rows, len(keys))
	}
}

func TestEventsCoverTheirKeys(t *testing.T) {
	keys, regrouped := map[int]bool{}, map[int]bool{}
	for i := range 200_000 {
		keys[keyed.event(i).key], regrouped[keyed.event(i).site] = true, true
	}
	if len(keys) != keyed.keys || len(regrouped) != sites {
		t.Errorf("%d keys and %d sites", len(keys), len(regrouped))
	}
}

func TestDigestSeesValuesButNotOrder(t *testing.T) {
	of := func(text string) digest {
		d, err := digestCSV(strings.NewReader(text), []string{"key", "total"})
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	d := of("key,n,total\na,2,10\nb,3,20\n")
	if d.Rows != 2 || d.Counted != 5 || d != of("total,other,key,n\n20,x,b,3\n10,y,a,2\n") {
		t.Errorf("the same rows give another digest than %+v", d)
	}
	if d == of("key,n,total\na,2,20\nb,3,10\n") {
		t.Error("swapped totals give the same digest")
	}
}

func TestResultsMustAgreeAndCountTheInput(t *testing.T) {
	const header, first = "key,window_start,window_end,n,total,least,most\n", "a,0,60,2,10,4,6\n"
	const right = first + "b,0,60,1,7,7,7\n"
	check := func(same *agreement, rows string) error {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, header+rows) }))
		defer server.Close()
		return same.check(t.Context(), &job{process: &process{address: server.Listener.Addr().String()}, workload: keyed, side: edge, sent: 3})
	}
	if err := check(new(agreement), first); !errors.Is(err, errWrong) {
		t.Errorf("a lost record gives %v", err)
	}
	var same agreement
	if err := errors.Join(check(&same, right), check(&same, right)); err != nil {
		t.Fatal(err)
	}
	for _, row := range []string{"c,0,60,1,7,7,7", "b,1,60,1,7,7,7", "b,0,61,1,7,7,7", "b,0,60,2,7,7,7", "b,0,60,1,8,7,7", "b,0,60,1,7,8,7", "b,0,60,1,7,7,8"} {
		if err := check(&same, first+row+"\n"); !errors.Is(err, errWrong) {
			t.Errorf("the row %s gives %v", row, err)
		}
	}
}

func TestARateCountsTheSlowSpanAndDeferredWork(t *testing.T) {
	o := outcome{spans: []span{{records: 100, cpu: 1, broker: 4}, {records: 100, cpu: 3}, {records: 100, cpu: 1}}, flush: 1}
	if got := o.rate().median(); got != 50 {
		t.Errorf("300 records in 6 CPU-seconds make %v a second", got)
	}
	if o.live = true; o.rate().median() != 30 {
		t.Errorf("with the broker's 4 they make %v", o.rate())
	}
	if got := (outcome{}).rate(); got != nil {
		t.Errorf("a side that did not run makes %v", got)
	}
}

func TestRatioIsAboveOneWhereEdgeIsBetter(t *testing.T) {
	for want, r := range map[string]row{
		`{"name":"rate","edge":8,"peer":2,"ratio":4}`:        compare("rate", "", 0, more, sample{9, 1, 8}, sample{1, 3}, ""),
		`{"name":"time","edge":2,"peer":5,"ratio":2.5}`:      compare("time", "", 0, less, sample{2}, sample{5}, ""),
		`{"name":"alone","edge":2,"peer":null,"ratio":null}`: compare("alone", "", 0, more, sample{2}, nil, ""),
	} {
		if got, err := json.Marshal(r); err != nil || string(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}

func TestARowIsAgainstThePeersBest(t *testing.T) {
	ran := func(s side, cpu float64, err error) outcome {
		return outcome{side: s, spans: []span{{records: 100, cpu: cpu}}, err: err}
	}
	var b bench
	ours, crash := ran(edge, 1, nil), errors.New("out of memory")
	err := b.addBest("keyed", "", 7, ours, []outcome{ran(streamsSmall, 1, crash), ran(streamsRocksDB, 9, nil), ran(streamsMemory, 5, nil), ran(flinkHeap, 1, errOutrun)})
	if want := "Kafka Streams, in memory (streams-small failed)"; err != nil || b.rows[0].Ratio != 5 || b.rows[0].Against != want {
		t.Errorf("got %+v (%v), want 5 against %s", b.rows, err, want)
	}
	if err := b.addBest("join", "", 3, ours, []outcome{ran(streamsRocksDB, 9, nil), ran(streamsMemory, 5, errWrong)}); !errors.Is(err, errWrong) {
		t.Errorf("a wrong result gives %v", err)
	}
	if err := b.addBest("join", "", 3, ours, []outcome{ran(streamsRocksDB, 9, crash)}); !errors.Is(err, crash) {
		t.Errorf("no setup that finishes gives %v", err)
	}
}

func TestAQuerysResultsAreComparedByMeaning(t *testing.T) {
	of := func(query string, records ...string) digest {
		results := queryResults{query: query, latest: map[string]weighted{}}
		for _, r := range records {
			var key, json []byte
			if k, v, keyed := strings.Cut(r, "="); !keyed {
				json = []byte(r)
			} else if key = []byte(k); v != "" {
				json = []byte(v)
			}
			results.add(key, json)
		}
		d, err := results.digest()
		if err != nil {
			t.Fatal(err)
		}
		return d
	}
	const row = `{"price":9.080,"window_end":"2025-01-01T00:00:10"}`
	d := of("q1", row)
	if d != of("q1", `a={"window_end":"x","price":1}`, "b="+row, "b=", `a={"window_end":"2025-01-01T00:00:10.000Z","price":9.08}`) {
		t.Error("a table with the same row differs")
	}
	for _, other := range [][]string{{row, row}, {strings.Replace(row, "80", "81", 1)}, {strings.Replace(row, "10", "10.001", 1)}} {
		if d == of("q1", other...) {
			t.Errorf("%s passes for %s", other, row)
		}
	}
	split := of("q12", `a={"bidder":1,"bids":2,"window_end":"x"}`, `b={"bidder":1,"bids":3,"window_end":"y"}`)
	if split != of("q12", `a={"bidder":1,"bids":5}`) || split == of("q12", `a={"bidder":1,"bids":4}`, `b={"bidder":2,"bids":1}`) {
		t.Error("q12 is not compared by each bidder's total")
	}
}

func TestPipelinesAreValid(t *testing.T) {
	t.Setenv("JOB", "job")
	files, err := filepath.Glob("../pipelines/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no pipelines: %v", err)
	}
	for _, file := range files {
		if _, err := plan.Load(file); err != nil {
			t.Error(err)
		}
	}
}
