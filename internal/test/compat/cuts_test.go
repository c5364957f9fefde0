package compat

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/edge/edge/internal/cluster/cut"
	"github.com/edge/edge/internal/plan"
)

// Each fixture's pipeline is also kept as the text that is stored with the state.
func TestStoredPlansAreTheSamePlans(t *testing.T) {
	for _, dir := range []string{"testdata/v1", "testdata/v2"} {
		want := must(plan.Load(filepath.Join(dir, "pipeline.yaml")))
		if got := must(plan.FromText(string(must(os.ReadFile(filepath.Join(dir, "plan.json")))))); got.Fingerprint() != want.Fingerprint() {
			t.Errorf("%s: the stored plan has become another", dir)
		}
	}
}

func TestACutThatWasUnderWayCarriesOn(t *testing.T) {
	m := must(cut.New(1, partitions, []byte(`{"number":7,"phase":"bound"}`), time.Now()))
	if !m.Still() {
		t.Error("a bound partition reads on")
	}
	const verdict = "\x01\x00\x04.cut\x00\x40" + `{"kind":"verdict","number":7,"plan":"f","text":"t","ready":true}`
	s := must(cut.Decode([]byte(verdict)))
	if m.Hear(s, time.Now()) != cut.Decided || s.Plan != "f" || s.Text != "t" || !s.Ready {
		t.Errorf("%+v is no verdict", s)
	}
}
