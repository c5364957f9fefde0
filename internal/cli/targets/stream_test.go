package targets

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/mirror"
	"github.com/edge/edge/testenv"
)

func TestAlertsReachAWebhookThatWasDown(t *testing.T) {
	c := acceptance.NewCluster(t, "name: cards\npartitions: 1\nstreams:\n  alerts:\n    topic: payments\n    where: amount > 100\n    to: alerts\n")
	c.CreateTopic(c.Topic("payments"), 1)
	c.Produce(c.Topic("payments"), testenv.Record("a", `{"amount":101}`), testenv.Record("a", `{"amount":5}`), testenv.Record("a", `{"amount":102}`))
	remote, err := client.New(client.Config{URLs: []string{c.Start().URL}})
	check(t, err)
	r := newReceiver(t)
	r.answer = func(string) int { return http.StatusServiceUnavailable }

	var log strings.Builder
	m := mirror.New(mirror.Config{Client: remote, Store: "alerts", Target: r.connect(t), Log: slog.New(slog.NewTextHandler(&log, nil))})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- m.Run(ctx) }()
	metrics := Metrics("alerts", m.Status)
	awaitMetric := func(series string) {
		clustertest.Eventually(t, series, func() bool {
			answer := httptest.NewRecorder()
			metrics.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
			return strings.Contains(answer.Body.String(), series)
		})
	}
	clustertest.Eventually(t, "it has tried twice", func() bool { return m.Status().Failures > 1 })
	awaitMetric(`edge_mirror_target_up{store="alerts"} 0`)
	r.locked(func() { r.answer = nil })
	awaitMetric(`edge_mirror_target_up{store="alerts"} 1`)
	clustertest.Eventually(t, "both have come", func() (both bool) {
		r.locked(func() { both = len(r.records) >= 2 })
		return both
	})
	stop()
	check(t, <-ended)

	r.locked(func() {
		if got := r.records; len(got) != 2 || string(got[0].Value)+string(got[1].Value) != `{"amount":101}{"amount":102}` || got[0].ID == got[1].ID || r.ids[0] != r.ids[1] {
			t.Errorf("the records are %s, in the requests %q", got, r.ids)
		}
	})
	if !strings.Contains(log.String(), "503") || strings.Contains(log.String(), "hunter2") {
		t.Errorf("the log says:\n%s", &log)
	}
}
