package dev

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/edge/edge/internal/serve/httpserver"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/test/clustertest"
)

func TestDemoTrimsItsTopicsAndCarriesOn(t *testing.T) {
	t.Parallel()
	printed, ended := make(screen, 1), make(chan error, 1)
	c := &cluster{Config: Config{
		Instances: 2, Listen: httpserver.Address{Host: "127.0.0.1"}, Out: printed,
		Log: slog.New(slog.NewTextHandler(t.Output(), nil)), trimInterval: 300 * time.Millisecond,
	}}
	ctx, stop := context.WithCancel(t.Context())
	go func() { ended <- c.run(ctx); close(ended) }()
	defer func() { stop(); t.Log("ended with", <-ended); c.stop() }()
	select {
	case err := <-ended:
		t.Fatal(err)
	case <-printed:
	}
	for _, topic := range []string{"orders", "shop-changelog"} {
		clustertest.Eventually(t, topic+" is trimmed", func() bool { return c.broker.Cluster().PartitionInfo(topic, 0).LogStartOffset > 0 })
	}

	// The survivor must restore the other's partitions without the changelog's beginning.
	if err := c.instances[1].Close(ctx); err != nil {
		t.Fatal(err)
	}
	var status query.Status
	clustertest.Eventually(t, "one instance runs every partition", func() bool {
		answer := httptest.NewRecorder()
		c.instances[0].Handler().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://localhost/status", nil))
		return json.Unmarshal(answer.Body.Bytes(), &status) == nil && status.Complete && len(status.Instances) == 1
	})
	var late, invalid, malformed int64
	for _, n := range status.Nodes {
		late, invalid, malformed = late+n.Late, invalid+n.Invalid, malformed+n.Malformed
	}
	if late == 0 || invalid == 0 || malformed == 0 {
		t.Errorf("the demo shows %d late, %d invalid and %d malformed orders", late, invalid, malformed)
	}
}
