package api

import (
	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/serve/sqlquery"
)

// edition is all that the API derives from one plan. The backend's plan may change
// at any time, so a request takes the current edition once, and keeps to it.
type edition struct {
	plan      *plan.Plan
	cluster   *query.Cluster
	stores    map[string]*store
	sqlEngine *sqlquery.Engine
}

// edition returns that of the plan which runs now.
func (s *Server) edition() *edition {
	latest := s.latest.Load()
	if latest.plan == s.backend.Plan() {
		return latest
	}
	cluster := latest.cluster.Renewed()
	e := &edition{plan: cluster.Plan(), cluster: cluster, stores: map[string]*store{}, sqlEngine: latest.sqlEngine.For(cluster.Plan())}
	for _, n := range e.plan.Nodes {
		if n.Table {
			e.stores[n.Name] = &store{Node: n, windowed: query.Windowed(n), fields: shownFields(n), values: rowjson.New(n)}
		}
	}
	s.latest.Store(e)
	return e
}
