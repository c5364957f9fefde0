// Package metrics tells Prometheus about one instance. Its names are a promise;
// docs/reference/monitoring.md explains them.
package metrics

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/routing"
)

// Source is the instance to report on.
type Source interface {
	Plan() *plan.Plan
	Table() routing.Table
	Status() []partition.Status
}

// Metrics is the handler of /metrics. It has a registry of its own, so several
// instances can share a process.
type Metrics struct {
	http.Handler
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
}

// New returns the metrics of source. All but the request durations are read
// from it at each scrape, and cost nothing in between.
func New(source Source, now func() time.Time) *Metrics {
	requests := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "edge_http_request_duration_seconds",
		Help:    "Time to answer an HTTP request.",
		Buckets: []float64{.0001, .00025, .001, .0025, .01, .025, .1, .25, 1, 2.5, 10, 30},
	}, []string{"route", "code"})
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": source.Plan().Name}, registry).
		MustRegister(requests, collector{source, now})
	return &Metrics{promhttp.HandlerFor(registry, promhttp.HandlerOpts{}), registry, requests}
}

// Only returns a handler that leaves out the series of nodes and stores that are not shown.
func (m *Metrics) Only(shown func(node string) bool) http.Handler {
	hidden := func(series *dto.Metric) bool {
		return slices.ContainsFunc(series.Label, func(l *dto.LabelPair) bool {
			return (l.GetName() == "node" || l.GetName() == "store") && !shown(l.GetValue())
		})
	}
	return promhttp.HandlerFor(prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		families, err := m.registry.Gather()
		for _, family := range families {
			family.Metric = slices.DeleteFunc(family.Metric, hidden)
		}
		return slices.DeleteFunc(families, func(f *dto.MetricFamily) bool { return len(f.Metric) == 0 }), err
	}), promhttp.HandlerOpts{})
}

// Route returns the function that records a route's requests.
func (m *Metrics) Route(pattern string) func(code int, took time.Duration) {
	ok := m.requests.WithLabelValues(pattern, "200") // looked up once, as key queries are hot
	return func(code int, took time.Duration) {
		if code == http.StatusOK {
			ok.Observe(took.Seconds())
		} else {
			m.requests.WithLabelValues(pattern, strconv.Itoa(code)).Observe(took.Seconds())
		}
	}
}
