package api_test

import (
	"bufio"
	"strings"
	"testing"

	"github.com/edge/edge/internal/plan"
)

// edit has all instances take up another plan.
func (c *cluster) edit(text string) {
	p, err := plan.Parse("shop.yaml", []byte(text), nil)
	check(c.t, err)
	c.change(func() { c.plan = p })
}

func TestRoutesFollowThePlan(t *testing.T) {
	c := start(t, patient)
	c.sell()
	without, _, _ := strings.Cut(pipeline, "  sizes:")
	c.edit(without)
	n := c.nodes[0]
	n.get("/stores/sizes/count").want(t, 404, "no store")
	n.post("/sql", "SELECT * FROM sizes").want(t, 404, "no store")
	n.get("/stores/totals/count").want(t, 200, `{"count":30}`)
	for _, path := range []string{"/stores", "/pipeline", "/status", "/metrics"} {
		if got := n.get(path).want(t, 200, "totals").body; strings.Contains(got, `"sizes"`) {
			t.Errorf("%s still tells of sizes", path)
		}
	}

	c.edit(pipeline)
	n.get("/stores/sizes/count").want(t, 200, `{"count":0}`)
	n.post("/sql", "SELECT count(*) FROM sizes").want(t, 200, `[[0]]`)
	for _, path := range []string{"/stores", "/pipeline", "/status", "/metrics"} {
		n.get(path).want(t, 200, `"sizes"`)
	}
}

func TestAWatchStartsAnewUnderAnotherPlan(t *testing.T) {
	w, server := startWatched(t, patient)
	lines := bufio.NewScanner(openWatch(t, server.URL+"/stores/sizes/watch").Body) //nolint:bodyclose // openWatch does.
	want := func(events ...string) {
		t.Helper()
		for _, event := range events {
			for lines.Scan() && !strings.HasPrefix(lines.Text(), "event: ") {
				continue
			}
			if lines.Text() != "event: "+event {
				t.Fatalf("got %q, want the event %s", lines.Text(), event)
			}
		}
	}
	want("reset", "ready")
	w.edit(pipeline + "      most: max(total)\n")
	want("reset", "ready")
	without, _, _ := strings.Cut(pipeline, "  sizes:")
	w.edit(without)
	want("end")
}
