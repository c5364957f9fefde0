package api_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/internal/test/clustertest"
)

func TestEveryAnswerHasTheWholeLagAndAsksNobodyForIt(t *testing.T) {
	c := start(t, patient)
	c.put("latest", plain(keyIn(0), "1"))
	var calls atomic.Int32
	// This stands for an instance of the last release, which knows no call for the lag.
	old := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		if strings.HasSuffix(r.URL.Path, "/lag") {
			w.WriteHeader(http.StatusNotImplemented)
		} else {
			c.nodes[1].server.Config.Handler.ServeHTTP(w, r)
		}
	}))
	defer old.Close()
	n := c.nodes[0]
	c.change(func() { n.table.Owners[1] = old.URL })
	lagOf := func(a answer) string { return a.header.Get("Edge-Lag") + " " + a.header.Get("Edge-Lag-Missing") }
	key := "/stores/latest/key/" + keyIn(0)
	if got := lagOf(n.get(key).want(t, 200)); got != "20 2" || calls.Load() > 0 {
		t.Errorf("before it has heard from the others: %q after %d calls", got, calls.Load())
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go n.server.Config.Handler.(*api.Server).TrackLag(ctx)
	clustertest.Eventually(t, "all four partitions count", func() bool { return lagOf(n.get(key)) == "40 " })
	for _, path := range []string{"/stores/latest/key/absent?route=proxy", "/stores/latest/rows?format=csv", "/stores/latest/count", "/sql?query=SELECT+1", "/api/v1/kv/latest/count", "/stores"} {
		if got := n.get(path).header.Get("Edge-Lag"); got != "40" {
			t.Errorf("%s has the lag %q", path, got)
		}
	}
	for _, path := range []string{key + "?", "/stores/latest/rows?", "/stores/latest/count?fresh=true&", "/sql?query=SELECT+1&", "/api/v1/kv/latest/count?"} {
		n.get(path+"max_lag=40").want(t, 200)
		if got := n.get(path+"max_lag=39").want(t, 503, "40 records"); !strings.Contains(got.body, `"code":"lagging"`) {
			t.Errorf("%s: %s", path, got.body)
		}
	}
	n.get(key+"?max_lag=-1").want(t, 400, "whole number")
}

func TestMaxLagRefusesALagThatIsUnknown(t *testing.T) {
	c := start(t, patient)
	c.put("latest", plain(keyIn(0), "1"))
	c.nodes[1].server.Close()
	c.nodes[0].get("/stores/latest/key/"+keyIn(0)+"?max_lag=1000").want(t, 503, "no running owner")
}

func TestAfterOffsetAwaitsItsTopicAndEveryStage(t *testing.T) {
	c := start(t, patient)
	n := c.nodes[0]
	n.get("/stores/sizes/count?after_offset=sales:0:3,sales:0:5").want(t, 200)
	var want []string
	for _, topic := range append([]string{"sales"}, slices.Repeat([]string{c.plan.Shuffle()}, engine.Stages(c.plan))...) {
		want = append(append(want, "ends "+topic), slices.Repeat([]string{"await " + topic}, partitions)...)
	}
	// The source's ends only tell whether it has the partition, so nothing waits for them.
	isCheck := func(call string) bool { return call == "ends sales" }
	got := slices.DeleteFunc(locked(c, func() []string { return slices.Clone(c.calls) }), isCheck)
	if want = slices.DeleteFunc(want, isCheck); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	for offset, words := range map[string]string{"sales:1:0": "no partition 1", "sale:0:0": "doesn't read", "sales:0": "TOPIC:PARTITION:OFFSET", "sales:0:-1": "TOPIC:", "": "TOPIC:"} {
		n.get(fmt.Sprint("/stores/sizes/count?after_offset=", offset)).want(t, 400, words)
	}
	c.change(func() {
		c.hold = func(ctx context.Context, _ *node, _ int32) error { <-ctx.Done(); return ctx.Err() }
	})
	n.get("/stores/sizes/count?after_offset=sales:0:99&timeout=30ms").want(t, 504, "has that offset")
}
