package api

import (
	"context"
	"io"
	"net/http"

	"github.com/edge/edge/internal/cluster/preview"
	"github.com/edge/edge/internal/plan"
)

// A previewer is a backend that can say what an edit would do.
type previewer interface {
	Preview(ctx context.Context, next *plan.Plan) ([]preview.Step, error)
}

// maxPlanBytes is room for a pipeline file at its limit, and its schema files.
const maxPlanBytes = 16 << 20

// previewEdit takes what [plan.Plan.Text] gives. A plain file would have this
// instance look up the variables and schema files that it names.
func (s *Server) previewEdit(r request) error {
	backend, ok := s.backend.(previewer)
	if !ok {
		return errNoKafka
	}
	text, err := io.ReadAll(http.MaxBytesReader(r.Response(), r.Request().Body, maxPlanBytes))
	if err != nil {
		return badRequest("cannot read the pipeline: %v", err)
	}
	next, err := plan.FromText(string(text))
	if err != nil {
		return badRequest("this route takes a pipeline as `edge plan` sends it: %v", err)
	}
	if running := s.backend.Plan().Name; next.Name != running {
		return badRequest("the file is the pipeline %q, and this instance runs %q: ask one that runs %[1]q. Under a new name, a pipeline starts with no state", next.Name, running)
	}
	if n := s.backend.Partitions(); next.Partitions != 0 && next.Partitions != int(n) {
		return badRequest("the file has `partitions: %d`, and the pipeline has %d: remove the key, or stop the pipeline and run `edge resize`", next.Partitions, n)
	}
	steps, err := backend.Preview(r.Request().Context(), next)
	if err != nil {
		return problemf(http.StatusServiceUnavailable, "cannot compare the pipelines: %v", err)
	}
	return r.JSON(http.StatusOK, map[string]any{"nodes": steps})
}
