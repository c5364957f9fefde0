package api

import (
	"context"
	"net/http"

	"github.com/edge/edge/internal/engine"
)

// erased is the answer to DELETE of a key.
type erased struct {
	Store string `json:"store"`
	Key   string `json:"key"`
	Rows  int64  `json:"rows"`
}

func (s *Server) erase(r request) error {
	key, err := keyOf(r)
	if err != nil {
		return err
	}
	if len(key) > engine.MaxKeySize {
		return badRequest("the key has %d bytes, and no store holds one of more than %d", len(key), engine.MaxKeySize)
	}
	c, err := s.awaitIfAsked(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Request().Context(), c.timeout)
	defer cancel()
	rows, err := r.cluster.Erase(ctx, r.store.Node, key)
	if err != nil && ctx.Err() != nil {
		return problemf(http.StatusGatewayTimeout, "the erasure has not finished within %v, and may be partly done: repeat it with a longer timeout", c.timeout)
	} else if err != nil {
		return err
	}
	s.options.Log.Info("erased a key", "store", r.store.Name, "rows", rows)
	return r.JSON(http.StatusOK, erased{r.store.Name, key, rows})
}
