package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/kafka/browse"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/serve/api"
)

// memoryTopic stands for any topic. It has two partitions.
type memoryTopic struct {
	mu      sync.Mutex
	id      string
	start   int64
	records [2][]fetch.Record
}

type withTopic struct {
	watched
	topic *memoryTopic
}

func (w withTopic) Topics() browse.Reader { return w.topic }

func (m *memoryTopic) change(edit func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	edit()
}

func (m *memoryTopic) add(p int32, key, value string, headers ...fetch.Header) {
	m.change(func() {
		m.records[p] = append(m.records[p], fetch.Record{Partition: p, Offset: int64(len(m.records[p])), Timestamp: day0, Key: []byte(key), Value: []byte(value), Headers: headers})
	})
}

func (m *memoryTopic) Extent(context.Context, string) (e browse.Extent, _ error) {
	m.change(func() {
		e = browse.Extent{ID: m.id, Start: []int64{m.start, 0}, End: []int64{int64(len(m.records[0])), int64(len(m.records[1]))}}
	})
	return e, nil
}

func (m *memoryTopic) Read(ctx context.Context, topic, _ string, from map[int32]int64, v browse.Visitor) error {
	for ; ctx.Err() == nil && len(from) > 0; time.Sleep(time.Millisecond) {
		for p, next := range from {
			var records []fetch.Record
			m.change(func() { records = m.records[p][next:min(next+7, int64(len(m.records[p])))] })
			for _, r := range records {
				r.Topic = topic
				if err := v.Record(&r); err != nil {
					return err
				}
			}
			from[p] = v.Reached(p, next+int64(len(records)))
			switch from[p] {
			case browse.AllDone:
				return nil
			case browse.Done:
				delete(from, p)
			}
		}
	}
	return ctx.Err()
}

func startWithTopic(t *testing.T) (*node, *memoryTopic, string) {
	n, topic := startPipeline(t, customers, patient).nodes[0], &memoryTopic{}
	server := httptest.NewServer(api.New(withTopic{watched{n, make(scriptedLog)}, topic}, api.Options{Memory: 4 << 20, Ingest: true}))
	t.Cleanup(server.Close)
	return &node{cluster: n.cluster, url: server.URL}, topic, server.URL
}

func TestAStreamsWatchResumesWithEachRecordOnce(t *testing.T) {
	n, topic, url := startWithTopic(t)
	c, err := client.New(client.Config{URLs: []string{url}})
	check(t, err)
	sales, written := client.StreamOf[struct{ N int }](c, "sales"), 0
	write := func(records int) {
		for range records {
			topic.add(int32(written%2), fmt.Sprint("k", written), fmt.Sprintf(`{"n":%d,"pad":%q}`, written, strings.Repeat("x", 1000)))
			written++
		}
	}
	// until gives the events of one connection to each, until that returns false.
	until := func(w client.StreamWatch, each func(client.Record[struct{ N int }]) bool) (position string) {
		for r, err := range sales.Watch(t.Context(), w) {
			check(t, err)
			if !each(r) {
				return r.Position
			}
		}
		return ""
	}
	write(10)
	position, next := until(client.StreamWatch{}, func(r client.Record[struct{ N int }]) bool {
		if r.Kind != client.Ready {
			t.Errorf("a new watch begins with %+v", r)
		}
		return false
	}), []int{10, 11}

	// Each connection ends in mid-stretch, behind more than the shared reader keeps.
	for got := 10; got < 1000; {
		left := 90
		position = until(client.StreamWatch{After: position}, func(r client.Record[struct{ N int }]) bool {
			if written < 1000 && (left%30 == 0 || r.Kind == client.Ready) {
				write(110)
			}
			if r.Kind == client.Ready {
				return true
			}
			p := r.Value.N % 2
			if r.Kind != client.Put || r.Value.N != next[p] || r.Key != fmt.Sprint("k", r.Value.N) || r.ID != fmt.Sprintf("sold:%d:%d", p, r.Value.N/2) || r.Time.UnixMilli() != day0 {
				t.Fatalf("got %+v, want one of %v", r, next)
			}
			next[p], got, left = next[p]+2, got+1, left-1
			return left > 0
		})
	}

	first := until(client.StreamWatch{Earliest: true}, func(r client.Record[struct{ N int }]) bool { return r.Value.N < 2 })
	for name, lose := range map[string]func(){"trimmed": func() { topic.start = 100 }, "replaced": func() { topic.start, topic.id = 0, "new" }} {
		topic.change(lose)
		until(client.StreamWatch{After: first}, func(r client.Record[struct{ N int }]) bool {
			if r.Kind != client.Reset {
				t.Errorf("in a topic that was %s, the first event is %+v", name, r)
			}
			return false
		})
	}
	n.get("/streams/sales/watch?after="+first[1:]).want(t, 400, "no position")
	n.get("/streams/sale/watch").want(t, 404, `did you mean "sales"?`)
	n.get("/streams/latest/watch").want(t, 404, "/stores/latest/watch")
	n.edit(strings.Replace(customers, ", to: sold", "", 1))
	n.get("/streams/sales/watch").want(t, 400, "`to: TOPIC`")
	n.edit(strings.Replace(customers, "{topic: latest,", "{topic: latest, to: sold,", 1))
	n.get("/streams/sales/watch").want(t, 400, "shares its topic")
}

func TestOriginalsGoBackAsTheyCame(t *testing.T) {
	n, topic, _ := startWithTopic(t)
	values := []string{`{"gone":1}`, `{"a": 1.50, "b":"é"}`, "{\"a\":\n2}", `"text"`, `[1]`}
	for i, value := range values {
		topic.add(0, "k\n\"", value, fetch.Header{Name: "h", Value: []byte("\x00\xfe")}, fetch.Header{Name: "none"})
		n.change(func() {
			n.rejected = append(n.rejected, fmt.Appendf(nil, `{"topic":"sales","partition":0,"offset":%d,"node":"sales","reason":"late"}`, i))
		})
	}
	n.change(func() {
		n.rejected = append(n.rejected, []byte(`{"topic":"sold","partition":0,"offset":1,"node":"sales","reason":"late"}`))
	})
	topic.change(func() { topic.start = 1 })
	var dump string
	for _, r := range decode[struct {
		Rejected []struct{ Original json.RawMessage }
	}](t, n.get("/rejected?original=true")).Rejected {
		if r.Original != nil {
			dump += string(r.Original) + "\n"
		}
	}
	n.post("/topics/sales", dump).want(t, 200, `"accepted":4`)
	if !slices.EqualFunc(locked(n.cluster, func() []inputfile.Record { return n.appended }), topic.records[0][1:], func(got inputfile.Record, want fetch.Record) bool {
		return fmt.Sprintf("%q %q %d %#v", got.Key, got.Value, got.Time, got.Headers[1].Value) == fmt.Sprintf("%q %q %d %#v", want.Key, want.Value, want.Timestamp, want.Headers[1].Value) &&
			string(got.Headers[0].Value) == string(want.Headers[0].Value)
	}) {
		t.Errorf("sent back:\n%s", dump)
	}
}
