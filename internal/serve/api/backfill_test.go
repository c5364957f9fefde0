package api_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/state"
)

// The table `spare` stands for the next revision of `latest`.
const revised = "name: shop\ntables: {latest: {topic: latest}, spare: {topic: latest}}"

// show has all instances serve `latest` from the table of an identity.
func (c *cluster) show(id string, filling bool) {
	p, err := plan.Parse("shop.yaml", []byte(revised), nil)
	check(c.t, err)
	p.Node("spare").ID = "none"
	p.Node("latest").ID, p.Node("latest").Filling = id, filling
	c.change(func() { c.plan = p })
}

// commit gives a partition a checkpoint with the engine's state, and changes.
func (c *cluster) commit(p int, switched int64, engine string, changes ...state.Change) {
	checkpoint := c.files[p].Checkpoint()
	checkpoint.Number, checkpoint.Switch, checkpoint.Engine = checkpoint.Number+1, switched, json.RawMessage(engine)
	check(c.t, c.files[p].Apply(&state.Batch{Changes: changes, Checkpoint: checkpoint}))
}

func TestAStoreThatFillsRefusesOrSaysSo(t *testing.T) {
	c := startPipeline(t, revised, patient)
	c.put("latest", plain(keyIn(0), "1"))
	for p := range partitions {
		c.commit(p, 1, fmt.Sprintf(`{"version":1,"nodes":{"latest":{"watermarks":{},"fill":{"read":25,"total":100}}},"edit":{"began":%d,"stores":{"latest":{"id":"latest","filling":true}}}}`,
			time.Now().Add(-time.Hour).UnixMilli()))
	}
	c.show("latest", true)
	live := httptest.NewServer(api.New(watched{c.nodes[0], make(scriptedLog)}, patient))
	defer live.Close()
	const progress = `"read":100,"total":400,"seconds_left":10`
	for _, path := range []string{
		"/stores/latest/key/" + keyIn(0) + "?", "/stores/latest/rows?format=csv&", "/stores/latest/count?", "/sql?query=SELECT+*+FROM+latest&",
		"/api/v1/kv/latest/count?", "/api/v1/kv/latest?keySerde=" + stringSerde + "&valueSerde=" + stringSerde + "&", "/stores/latest/watch?",
	} {
		resp := openWatch(t, live.URL+path+"stale=true")
		resp.Body.Close()
		if resp.StatusCode != 200 || resp.Header.Get("Edge-Backfilling") != "latest" {
			t.Errorf("%sstale=true: %d %v", path, resp.StatusCode, resp.Header)
		}
		got := (&node{cluster: c, url: live.URL}).get(path).want(t, 503, "100 of 400", "stale=true")
		if !strings.Contains(got.body, `"code":"backfilling"`) || !strings.Contains(got.body, progress) {
			t.Errorf("%s: %s", path, got.body)
		}
	}
	for _, path := range []string{"/status", "/stores", "/stores/latest"} {
		c.nodes[1].get(path).want(t, 200, progress)
	}
	c.nodes[1].get("/metrics").want(t, 200, `edge_backfill_read_records{node="latest",partition="1",pipeline="shop"} 25`, "edge_backfill_left_seconds{")
}

func TestNoAnswerMixesTwoRevisions(t *testing.T) {
	const before, after = `{"version":1,"nodes":{"latest":{"watermarks":{}}}}`, `{"version":1,"nodes":{"spare":{"watermarks":{},"name":"latest"}}}`
	for _, ask := range []string{"/stores/latest/rows", "/stores/latest/key/" + keyIn(1) + "?route=proxy", "SELECT sum(value) FROM latest"} {
		c := startPipeline(t, revised, patient)
		for p := range int32(partitions) {
			c.put("latest", plain(keyIn(p), "1"))
			c.put("spare", plain(keyIn(p), "1000"))
		}
		switchOver := func(p int) {
			c.commit(p, 2, after, state.Change{Table: "latest", Rows: []state.Row{plain(keyIn(int32(p)), "")}})
		}
		for p := range partitions {
			c.commit(p, 1, before)
		}
		n := c.nodes[0]
		cursor := *decode[struct{ Next *string }](t, n.get("/stores/latest/rows?limit=1")).Next
		switchOver(1)
		c.nodes[1].afterReads(2, func() {
			c.show("spare", false)
			for _, p := range []int{0, 2, 3} {
				switchOver(p)
			}
		})
		if strings.HasPrefix(ask, "SELECT") {
			n.post("/sql", ask).want(t, 200, "[[4000]]")
		} else if got := n.get(ask).want(t, 200, `"value":1000`).body; strings.Contains(got, `"value":1}`) {
			t.Errorf("%s gave %s", ask, got)
		}
		n.get("/stores/latest/rows?after="+cursor).want(t, 410, "rebuilt")
		next := *decode[struct{ Next *string }](t, n.get("/stores/latest/rows?limit=3")).Next
		if rows := decode[struct{ Rows []any }](t, n.get("/stores/latest/rows?after="+next)).Rows; len(rows) != 1 {
			t.Errorf("the new cursors lead through %v", rows)
		}
	}
}

func TestAWatchShowsNoDeletionOfTheOldRevision(t *testing.T) {
	c := startPipeline(t, revised, patient)
	w := watched{c.nodes[0], make(scriptedLog)}
	server := httptest.NewServer(api.New(w, patient))
	t.Cleanup(server.Close)
	lines := bufio.NewScanner(openWatch(t, server.URL+"/stores/latest/watch").Body) //nolint:bodyclose // openWatch does.
	w.log <- partition.Stretch{Next: 3, Commits: []partition.Commit{{Number: 1, Next: 2, Tables: map[string]string{"latest": "spare"}, Rows: map[string][]state.Row{"latest": {plain(keyIn(0), "")}}}}}
	w.log <- partition.Stretch{Next: 4} // Once this is taken, the watcher has been woken for the first.
	var events []string
	for lines.Scan() && len(events) < 4 {
		if event, ok := strings.CutPrefix(lines.Text(), "event: "); ok {
			events = append(events, event)
			if len(events) == 2 {
				c.show("spare", false)
			}
		}
	}
	if got := strings.Join(events, " "); got != "reset ready reset ready" {
		t.Errorf("got %s", got)
	}
}
