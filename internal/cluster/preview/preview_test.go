package preview

import (
	"testing"

	"github.com/edge/edge/internal/engine/edit"
)

func TestABackfillThatTheFileLeavesOutIsDropped(t *testing.T) {
	stores := map[string]edit.Store{"live": {}, "kept": {Filling: true}, "gone": {Filling: true}}
	steps := cancelled(&edit.Ledger{Edit: &edit.Pending{Stores: stores}}, []Step{{Node: "kept"}})
	if len(steps) != 1 || steps[0].Node != "gone" || steps[0].Action != edit.Drop {
		t.Errorf("got %+v", steps)
	}
}
