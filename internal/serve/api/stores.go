package api

import (
	"maps"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/engine/rowjson"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
)

// store is a table, as queries show it.
type store struct {
	*plan.Node
	windowed bool
	// fields are those of a row's value, window bounds included, or nil if they vary.
	fields []string
	values *rowjson.Writer
}

// in returns the store as it is shown in a form.
func (st *store) in(f form) *store {
	if !f.epoch {
		return st
	}
	other := *st
	other.values = st.values.InEpochMillis()
	return &other
}

// shownFields puts a window's bounds between the group's fields and the aggregates.
func shownFields(n *plan.Node) []string {
	fields := n.Fields()
	if fields == nil || !query.Windowed(n) {
		return fields
	}
	at := 0
	if n.Group != nil {
		at = len(fields) - len(n.Group.Aggregates) - len(n.Group.Derive)
	}
	return slices.Insert(slices.Clone(fields), at, rowjson.WindowStart, rowjson.WindowEnd)
}

func (r request) findStore(name string) (*store, error) {
	if !r.may.Reads(name) {
		return nil, needs(r.may, false, "`read` for %.100q", name)
	}
	if st, ok := r.stores[name]; ok {
		return st, nil
	}
	names := only(slices.Sorted(maps.Keys(r.stores)), r.may.Reads)
	if r.plan.Node(name) != nil {
		return nil, notFound("unknown_store", "%s is a stream, and only tables can be queried: %s", name, choices(name, names))
	}
	return nil, notFound("unknown_store", "there is no store %q: %s", name, choices(name, names))
}

// storeInfo describes a store to a client.
type storeInfo struct {
	Name   string   `json:"name"`
	Window *string  `json:"window"`
	Fields []string `json:"fields"`
	Global bool     `json:"global,omitempty"`
	// Rollup says whether a key's windows can be merged.
	Rollup bool `json:"rollup,omitempty"`
	query.History
	Backfill   *query.Backfill `json:"backfill,omitempty"`
	Partitions []placement     `json:"partitions,omitempty"`
}

type placement struct {
	Partition int      `json:"partition"`
	Owner     string   `json:"owner"`
	Standbys  []string `json:"standbys,omitempty"`
}

func (st *store) info(status query.Status) storeInfo {
	info := storeInfo{Name: st.Name, Fields: st.fields, Global: st.Global, Backfill: status.Backfill(st.Name)}
	if i := slices.IndexFunc(status.Nodes, func(n query.NodeStatus) bool { return n.Name == st.Name }); i >= 0 {
		info.History = status.Nodes[i].History
	}
	if st.Filling && info.Backfill == nil { // No partition has reported yet.
		info.Backfill = &query.Backfill{Node: st.Name}
	}
	if st.windowed {
		_, err := query.NewRollup(st.Node, "all", "")
		info.Window, info.Rollup = new(st.Window().String()), err == nil
	}
	return info
}

func (s *Server) listStores(r request) error {
	status, err := r.clusterStatus()
	if err != nil {
		return err
	}
	infos := []storeInfo{}
	for _, n := range r.plan.Nodes {
		if n.Table && r.may.Reads(n.Name) {
			infos = append(infos, r.stores[n.Name].info(status))
		}
	}
	return r.JSON(http.StatusOK, map[string]any{"stores": infos})
}

func (s *Server) describeStore(r request) error {
	status, err := r.clusterStatus()
	if err != nil {
		return err
	}
	info := r.store.info(status)
	for i, p := range status.Partitions {
		place := placement{Partition: i, Owner: p.Owner}
		for _, standby := range p.Standbys {
			place.Standbys = append(place.Standbys, standby.URL)
		}
		info.Partitions = append(info.Partitions, place)
	}
	return r.JSON(http.StatusOK, info)
}
