package api

import (
	"net/http"

	"github.com/edge/edge/internal/serve/query"
)

func (s *Server) healthz(r request) error {
	return r.JSON(http.StatusOK, map[string]string{"status": "ok"})
}

func (s *Server) readyz(r request) error {
	if !s.backend.Ready() {
		return problemf(http.StatusServiceUnavailable, "this instance is starting, stopping, or cut off from Kafka: ask another; /status shows its partitions")
	}
	return r.JSON(http.StatusOK, map[string]string{"status": "ready"})
}

func (s *Server) status(r request) error {
	if _, err := s.awaitIfAsked(r); err != nil {
		return err
	}
	status, err := r.clusterStatus()
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, status)
}

// reportMemory is about what one partition's report of one node takes while it is gathered.
const reportMemory = 2 << 10

// clusterStatus returns as much of the status as the caller may see.
func (r request) clusterStatus() (query.Status, error) {
	bytes := reportMemory * len(r.plan.Nodes) * int(r.cluster.Partitions())
	if err := r.reserve(bytes); err != nil {
		return query.Status{}, err
	}
	defer r.memory().Adjust(-bytes)
	return visibleStatus(r.cluster.Status(r.Request().Context()), r.may), nil
}

func (s *Server) snapshots(r request) error {
	if _, err := s.awaitIfAsked(r); err != nil {
		return err
	}
	if err := r.cluster.StoreCut(r.Request().Context()); err != nil {
		return err
	}
	return r.JSON(http.StatusOK, map[string]int32{"partitions": s.backend.Partitions()})
}
