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

func TestOverallCountsTheSlowSpanAndDeferredWork(t *testing.T) {
	spans := []span{{records: 100, cpu: 1}, {records: 100, cpu: 3}, {records: 100, cpu: 1}}
	if got := overall(spans, 1).median(); got != 50 {
		t.Errorf("300 records in 6 CPU-seconds make %v a second", got)
	}
	if got := overall(nil, 0); got != nil {
		t.Errorf("a side that did not run makes %v", got)
	}
}

func TestRatioIsAboveOneWhereEdgeIsBetter(t *testing.T) {
	for want, r := range map[string]row{
		`{"name":"rate","edge":8,"peer":2,"ratio":4}`:        {name: "rate", better: more, edge: sample{9, 1, 8}, peer: sample{1, 3}},
		`{"name":"time","edge":2,"peer":5,"ratio":2.5}`:      {name: "time", better: less, edge: sample{2}, peer: sample{5}},
		`{"name":"alone","edge":2,"peer":null,"ratio":null}`: {name: "alone", edge: sample{2}},
	} {
		if got, err := json.Marshal(r); err != nil || string(got) != want {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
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
