package api

import "net/http"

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
	return r.JSON(http.StatusOK, visibleStatus(r.cluster.Status(r.Request().Context()), r.may))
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
