package instance

import (
	"strings"
	"testing"
)

func TestSaysHowMuchMemoryAWidePipelineNeeds(t *testing.T) {
	if got := lackOfMemory(128<<20, 200, 64, 64); !strings.Contains(got, "--memory 128MiB") || !strings.Contains(got, "about 1792MiB") {
		t.Errorf("got %q", got)
	}
	for _, enough := range [][4]int{{1792 << 20, 200, 64, 64}, {128 << 20, 200, 4, 64}, {32 << 20, 20, 16, 16}} {
		if got := lackOfMemory(enough[0], enough[1], enough[2], enough[3]); got != "" {
			t.Errorf("%v: %s", enough, got)
		}
	}
}
