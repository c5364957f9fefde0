package acceptance

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/edge/edge/internal/cli/reset"
	"github.com/edge/edge/internal/test/clustertest"
	"github.com/edge/edge/testenv"
)

// lostBank has snapshots, and a Kafka with nothing but an empty source topic.
func lostBank(t *testing.T) *Cluster {
	t.Parallel()
	c := NewCluster(t, firstVersion)
	c.CreateTopic(c.Topic("payments"), 2)
	c.Produce(c.Topic("payments"), testenv.Record("", `{"account":"ann","cents":5}`))
	m := c.Start()
	m.Settle()
	c.check(m.Snapshot(t.Context()))
	m.Kill()
	c.LoseKafka()
	c.CreateTopic(c.Topic("payments"), 2)
	return c
}

func (c *Cluster) expectRefusal(mentions ...string) {
	c.t.Helper()
	_, err := c.TryStart()
	for _, want := range mentions {
		if err == nil || !strings.Contains(err.Error(), want) {
			c.t.Fatalf("starting gave %v; want a mention of %q", err, want)
		}
	}
}

func TestALostPipelineStartsEmptyOnlyAfterAReset(t *testing.T) {
	c := lostBank(t)
	c.Config.AcceptDataLoss = true // which is about records, and not about all the state
	c.expectRefusal("edge recover", "edge reset")
	if topics := must(c.Admin().ListTopics(t.Context())).Names(); len(topics) != 1 {
		t.Errorf("the refusal has left the topics %v", topics)
	}
	// Topics that an operator has made again are no state either.
	c.CreateTopic(c.Plan().Changelog(), 2, "cleanup.policy=compact")
	c.expectRefusal("edge recover", "edge reset")

	c.check(reset.Job{Plan: c.Plan(), Kafka: c.Client(), Out: t.Output()}.Run(t.Context()))
	c.Produce(c.Topic("payments"), testenv.Record("", `{"account":"ann","cents":2}`))
	for range 2 {
		m := c.Start()
		if got := m.Get("/stores/totals/key/ann?fresh=true", "*/*"); !strings.Contains(got, `"cents":2}`) {
			t.Errorf("after the reset: %s", got)
		}
		m.Stop()
	}

	// That reset doesn't excuse the next loss.
	must(c.Admin().DeleteTopics(t.Context(), c.Plan().Changelog(), c.Plan().Shuffle()))
	c.expectRefusal("edge recover", "edge reset")
}

func TestARunningInstanceSaysThatItsTopicsWereDeleted(t *testing.T) {
	t.Parallel()
	c := NewCluster(t, firstVersion)
	c.CreateTopic(c.Topic("payments"), 2)
	m := c.Start()
	defer m.Kill()
	m.Settle()
	must(c.Admin().DeleteTopics(t.Context(), c.Plan().Changelog(), c.Plan().Shuffle()))
	clustertest.Eventually(t, "the instance is not ready", func() bool { return !m.Ready() })
	clustertest.Eventually(t, "a query names the way out", func() bool {
		err := GetJSON(m.URL+"/stores/totals/count", new(any))
		return err != nil && strings.Contains(err.Error(), "edge recover")
	})
	if status := m.Get("/status", ""); strings.Count(status, `"state":"stopped"`) != 2 {
		t.Errorf("the status is %s", status)
	}
}

func TestAResetIsUsedUpByARunOnOtherTopics(t *testing.T) {
	c := lostBank(t)
	c.check(reset.Job{Plan: c.Plan(), Kafka: c.Client(), Out: t.Output()}.Run(t.Context()))
	c.Edit(strings.Replace(firstVersion, "topic: payments", "topic: transfers", 1))
	c.CreateTopic(c.Topic("transfers"), 2)
	c.Produce(c.Topic("transfers"), testenv.Record("", `{"account":"ann","cents":2}`))
	m := c.Start()
	m.Settle()
	m.Stop()
	must(c.Admin().DeleteTopics(t.Context(), c.Plan().Changelog(), c.Plan().Shuffle()))
	c.expectRefusal("edge recover", "edge reset")

	// With no topic to delete, a reset leaves the group and its offsets.
	must(c.Admin().DeleteTopics(t.Context(), c.Plan().Rejected()))
	c.check(reset.Job{Plan: c.Plan(), Kafka: c.Client(), Out: t.Output()}.Run(t.Context()))
	c.Start().Stop()
}

func TestALostPipelineIsFoundOutWhenTheBucketAnswers(t *testing.T) {
	c := lostBank(t)
	var up atomic.Bool
	bucket := httputil.NewSingleHostReverseProxy(must(url.Parse(c.S3Endpoint)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if up.Load() {
			bucket.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	t.Cleanup(proxy.Close)
	c.Config.S3.Endpoint = proxy.URL

	m := c.Start()
	up.Store(true)
	clustertest.Eventually(t, "it serves nothing", func() bool { return !m.Ready() })
	if err := GetJSON(m.URL+"/stores/totals/count", new(any)); err == nil {
		t.Error("it still answers")
	}
	c.expectRefusal("started from nothing", "edge recover", "edge reset")
}
