package api

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/edge/edge/internal/serve/query"
)

const lagHeader, lagMissingHeader = "Edge-Lag", "Edge-Lag-Missing"

// TrackLag keeps the other instances' lag at hand until ctx ends, so that no answer has to ask for it.
func (s *Server) TrackLag(ctx context.Context) {
	tick := time.NewTicker(query.LagInterval)
	defer tick.Stop()
	for ctx.Err() == nil {
		s.edition().cluster.AskLag(ctx)
		select {
		case <-tick.C:
		case <-ctx.Done():
		}
	}
}

// markLag must come before the rows are read: later the lag may be less than theirs.
func markLag(r request, lag query.Lag) {
	header := r.Response().Header()
	header[lagHeader] = []string{strconv.FormatInt(lag.Records, 10)}
	delete(header, lagMissingHeader)
	if lag.Missing > 0 {
		header[lagMissingHeader] = []string{strconv.Itoa(lag.Missing)}
	}
}

// checkLag refuses an answer that may be more than most records behind.
func (s *Server) checkLag(r request, most int64) error {
	if s.appender == nil {
		return problemf(http.StatusNotImplemented, "this instance serves snapshots and has no Kafka, so it can't know the lag: drop max_lag, or ask one that runs the pipeline")
	}
	lag := r.cluster.Lag()
	if lag.Records > most || lag.Missing > 0 {
		lag = r.cluster.AskLag(r.Request().Context()) // A refusal is worth current figures.
	}
	markLag(r, lag)
	switch {
	case lag.Records > most:
		return coded("lagging", http.StatusServiceUnavailable, "the pipeline has %d records yet to process, and max_lag is %d: try again, raise max_lag, or wait with fresh=true", lag.Records, most)
	case lag.Missing > 0:
		return coded("lagging", http.StatusServiceUnavailable, "%d partitions have no running owner, so the lag may be above max_lag: try again; /status shows them", lag.Missing)
	}
	return nil
}
