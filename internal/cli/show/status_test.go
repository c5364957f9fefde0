package show

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/client"
)

func TestStatusEndsWithWhatIsAmiss(t *testing.T) {
	for fields, want := range map[string]string{
		`"nodes":[{"name":"whole"},{"name":"recent","complete_since":"2025-03-01T09:15:00.250Z"}]`: "recent is complete only since 2025-03-01T09:15:00.25Z",

		`"partitions":[{"partition":0,"error":"b"},{"partition":1,"error":"a"},{"partition":2,"error":"b"}]`: "Partitions 0, 2: b\nPartition 1: a",
	} {
		var status client.Status
		if err := json.Unmarshal([]byte(`{"complete":true,`+fields+`}`), &status); err != nil {
			t.Fatal(err)
		}
		var out strings.Builder
		if err := (Printer{Out: &out, Format: "table"}).Status(status, time.Now()); err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(out.String(), "\n\n"+want+"\n") {
			t.Errorf("the status is:\n%s\nwant it to end with %q", &out, want)
		}
	}
}
