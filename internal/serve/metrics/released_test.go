package metrics

import (
	"strings"
	"testing"
)

// The acceptance tests hold the released names that a running owner shows. These
// show only during a restore.
func TestReleasedMetricsOfARestore(t *testing.T) {
	body := scrapeExample(t)
	for _, name := range []string{"edge_restore_progress_ratio", "edge_standby_lag_records"} {
		if !strings.Contains(body, "\n"+name+`{partition="1",pipeline="shop"`) {
			t.Errorf("a release had %s, and users may rely on it", name)
		}
	}
}
