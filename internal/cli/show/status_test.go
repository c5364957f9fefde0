package show

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/client"
)

func TestStatusSaysSinceWhenATableIsComplete(t *testing.T) {
	const answer = `{"complete":true,"nodes":[{"name":"whole"},{"name":"recent","complete_since":"2025-03-01T09:15:00.250Z"}]}`
	var status client.Status
	if err := json.Unmarshal([]byte(answer), &status); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := (Printer{Out: &out, Format: "table"}).Status(status, time.Now()); err != nil {
		t.Fatal(err)
	}
	if want := "\n\nrecent is complete only since 2025-03-01T09:15:00.25Z\n"; !strings.HasSuffix(out.String(), want) {
		t.Errorf("the status is:\n%s\nwant it to end with %q", &out, want)
	}
}
