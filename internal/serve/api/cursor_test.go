package api

import (
	"testing"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// Clients hold cursors across an upgrade, so these texts never change.
func TestCursorsOfEachVersionStillRead(t *testing.T) {
	want := state.ID{Window: 1740819600000, Key: `["DE","web"]`}
	for text, store := range map[string]*plan.Node{
		"AYDK-I6qZVsiREUiLCJ3ZWIiXU4J9NE":      {Name: "sales", ID: "sales"},
		"Avyih7uAyviOqmVbIkRFIiwid2ViIl0-wfG3": {Name: "sales", ID: "sales~2"},
	} {
		if got, err := parseCursor(text, store); err != nil || *got != want {
			t.Errorf("%s reads as %v, %v", text, got, err)
		}
		if got := string(appendCursor(nil, store, want)); got != text {
			t.Errorf("%s has become %s", text, got)
		}
	}
}
