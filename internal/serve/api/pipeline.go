package api

import (
	"net/http"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/routing"
)

// nodeInfo describes a node of the pipeline's graph.
type nodeInfo struct {
	Name  string   `json:"name"`
	Kind  string   `json:"kind"`
	Topic string   `json:"topic,omitempty"`
	From  []string `json:"from"`
	Joins string   `json:"joins,omitempty"`
	To    string   `json:"to,omitempty"`
	// KeyFields are the fields of a row that repeat its key.
	KeyFields []string `json:"key_fields"`
	Window    string   `json:"window,omitempty"`
	Grace     *int64   `json:"grace_ms,omitempty"`
	// ClosesAfter is how far the watermark must be beyond a window's end to close it.
	ClosesAfter *int64     `json:"closes_after_ms,omitempty"`
	Steps       []stepInfo `json:"steps"`
}

type stepInfo struct {
	Step string `json:"step"`
	Text string `json:"text"`
}

func (s *Server) pipeline(r request) error {
	p, nodes := r.plan, []nodeInfo{}
	for _, n := range p.Nodes {
		if r.may.Reads(n.Name) {
			nodes = append(nodes, describeNode(n, r.may))
		}
	}
	return r.JSON(http.StatusOK, map[string]any{"name": p.Name, "nodes": nodes})
}

// describeNode names no node that the caller may not read.
func describeNode(n *plan.Node, may *access.Rights) nodeInfo {
	info := nodeInfo{Name: n.Name, Kind: "stream", From: []string{}, KeyFields: []string{}, Steps: []stepInfo{}}
	if n.Table {
		info.Kind = "table"
	}
	for _, input := range n.From {
		if may.Reads(input.Name) {
			info.From = append(info.From, input.Name)
		}
	}
	if n.With != nil && may.Reads(n.With.Name) {
		info.Joins = n.With.Name
	}
	if n.Group != nil {
		for _, part := range n.Group.By {
			if part.Name != "" {
				info.KeyFields = append(info.KeyFields, part.Name)
			}
		}
	}
	if n.HasGrace {
		info.Grace = &n.Grace
	}
	if query.Windowed(n) {
		info.Window, info.ClosesAfter = n.Window().String(), new(n.Window().ClosesAt(0))
	}
	// Steps name the inputs, and quote their fields.
	if !readsUpstream(n, may, map[*plan.Node]bool{}) {
		return info
	}
	if n.Source != nil {
		info.Topic = n.Source.Topic
	}
	if n.To != nil {
		info.To = n.To.Topic
	}
	for _, line := range engine.Account(n) {
		info.Steps = append(info.Steps, stepInfo{line.Label, line.Text})
	}
	return info
}

// keyOwner says where a key's rows are, or would be. It asks no other instance.
func (s *Server) keyOwner(r request) error {
	key, err := keyOf(r)
	if err == nil {
		err = r.checkKeys(r.store.Node, query.Filter{Keys: []string{key}})
	}
	if err != nil {
		return err
	}
	table := s.backend.Table()
	place := placement{Partition: int(routing.PartitionOf(key, s.backend.Partitions()))}
	if place.Partition < len(table.Owners) {
		place.Owner = table.Owners[place.Partition]
	}
	if place.Partition < len(table.Standbys) {
		place.Standbys = table.Standbys[place.Partition]
	}
	return r.JSON(http.StatusOK, place)
}
