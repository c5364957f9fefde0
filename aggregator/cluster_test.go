package aggregator_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/testenv"
)

const pipelineText = `
name: %s
tables:
  totals:
    topic: %[1]s
    group_by: account
    aggregate:
      payments: count()
      cents: sum(cents)
`

const accounts = 40

type total struct{ Payments, Cents int }

// cluster is a pipeline of six partitions, and what its table should hold. Its
// instances are mounted under a path of their program's server.
type cluster struct {
	*acceptance.Cluster
	t    *testing.T
	sent int
	want map[string]total
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	c := &cluster{Cluster: acceptance.NewCluster(t, fmt.Sprintf(pipelineText, "payments")), t: t, want: map[string]total{}}
	c.Path, c.Config.Ingest = "/edge", false
	c.CreateTopic(c.Topic("payments"), 6)
	var err error
	if c.Pipeline, err = aggregator.Parse("test.yaml", []byte(c.Text)); err != nil {
		t.Fatal(err)
	}
	return c
}

// pay produces n payments, keyed so that most must be regrouped.
func (c *cluster) pay(n int) {
	var records []*kgo.Record
	for range n {
		c.sent++
		account := fmt.Sprint("account-", c.sent%accounts)
		c.want[account] = total{c.want[account].Payments + 1, c.want[account].Cents + c.sent}
		records = append(records, testenv.Record(fmt.Sprint(c.sent), fmt.Sprintf(`{"account":%q,"cents":%d}`, account, c.sent)))
	}
	c.Produce(c.Pipeline.Name(), records...)
}

// expectExact checks the whole table through each of members.
func (c *cluster) expectExact(members ...*acceptance.Member) {
	c.t.Helper()
	members[0].Settle()
	for _, m := range members {
		var page struct {
			Rows []struct {
				Key   string
				Value total
			}
		}
		if err := acceptance.GetJSON(m.URL+"/stores/totals/rows", &page); err != nil {
			c.t.Fatal(err)
		}
		got := map[string]total{}
		for _, row := range page.Rows {
			got[row.Key] = row.Value
		}
		if !maps.Equal(got, c.want) || len(page.Rows) != len(c.want) {
			c.t.Fatalf("%s has %d rows (-want +got):\n%s", m.URL, len(page.Rows), cmp.Diff(c.want, got))
		}
	}
}

type partitionStatus struct {
	Owner, State string
	Restore      struct {
		From     string
		Replayed int
	}
}

func (c *cluster) status(m *acceptance.Member) []partitionStatus {
	c.t.Helper()
	var status struct{ Partitions []partitionStatus }
	if err := acceptance.GetJSON(m.URL+"/status", &status); err != nil {
		c.t.Fatal(err)
	}
	return status.Partitions
}
