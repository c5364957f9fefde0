package targets

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/edge/edge/mirror"
)

// Metrics serves a mirror's /metrics. Their names are a promise.
func Metrics(store string, status func() mirror.Status) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	labels := prometheus.Labels{"store": store}
	gauge := func(name, help string, holds func(mirror.Status) bool) {
		registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 {
			if holds(status()) {
				return 1
			}
			return 0
		}))
	}
	counter := func(name, help string, count func(mirror.Status) int64) {
		registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help, ConstLabels: labels},
			func() float64 { return float64(count(status())) }))
	}
	gauge("edge_mirror_source_up", "Whether the last call to edge worked.", func(s mirror.Status) bool { return s.SourceUp })
	gauge("edge_mirror_target_up", "Whether the last call to the target worked.", func(s mirror.Status) bool { return s.TargetUp })
	gauge("edge_mirror_standby", "Whether another mirror is writing to the target.", func(s mirror.Status) bool { return s.Standby })
	gauge("edge_mirror_ready", "Whether the copy is complete, and is being kept current.", func(s mirror.Status) bool { return s.Ready })
	counter("edge_mirror_changes_total", "Rows, deletions and records written.", func(s mirror.Status) int64 { return s.Changes })
	counter("edge_mirror_resets_total", "Full copies begun, or gaps in a stream.", func(s mirror.Status) int64 { return s.Resets })
	counter("edge_mirror_failures_total", "Failed calls to edge or to the target.", func(s mirror.Status) int64 { return s.Failures })
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}
