package docs

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/match"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/kafka/topics"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/serve/sqlquery"
)

// constants holds the limits that take a server or many records to reach. The
// tests of their own packages try them. Every other limit has probes.
var constants = map[string]int{
	"One key's open attempts in `match`":                         match.MaxAttempts,
	"A Kafka record, uncompressed":                               fetch.MaxRecord,
	"A batch that edge sends to Kafka":                           topics.MaxMessageBytes,
	"A value after `compression` is undone":                      format.MaxInflated,
	"Records in one value":                                       format.MaxRecords,
	"A key in a query":                                           engine.MaxKeySize,
	"Body of `POST /topics`, before and after gzip is undone":    api.DefaultMaxBody,
	"Body of `POST /sql`":                                        api.MaxSQLBody,
	"Windows that `fill=true` covers":                            query.MaxFill,
	"Requests being answered at once":                            api.DefaultMaxQueries,
	"Watchers":                                                   api.DefaultMaxWatchers,
	"A page of rows":                                             api.MaxPageBytes,
	"Rejected records that `/rejected` looks through":            api.RejectedTail,
	"An answer of `/rejected`":                                   api.MaxPageBytes,
	"Such answers being gathered at once":                        api.MaxTails,
	"A statement's memory for sorts, joins and temporary tables": sqlquery.Limits{}.WithDefaults().Memory,
	"Statements running on an instance":                          sqlquery.Limits{}.WithDefaults().Concurrent,
}

// statedLimits returns the figure in each row of limits.md.
func statedLimits(t *testing.T) map[string]int {
	page, err := os.ReadFile("reference/limits.md")
	check(t, err)
	limits := map[string]int{}
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| (\d[^|]*) \|`).FindAllStringSubmatch(string(page), -1) {
		figure, err := humanize.ParseBytes(row[2])
		check(t, err)
		limits[row[1]] = int(figure)
	}
	return limits
}

func TestEachStatedLimitIsTrue(t *testing.T) {
	limits := statedLimits(t)
	if known := len(constants) + len(probes); len(limits) != known {
		t.Errorf("the page has %d limits, and this test knows %d", len(limits), known)
	}
	for what, figure := range limits {
		t.Run(what, func(t *testing.T) {
			actual, isConstant := constants[what]
			switch {
			case isConstant && actual != figure:
				t.Errorf("the page says %d, and the code has %d", figure, actual)
			case !isConstant && len(probes[what]) == 0:
				t.Error("nothing tries this limit")
			}
			for _, p := range probes[what] {
				if err := p.try(t, figure-p.slack); err != nil {
					t.Errorf("%d is refused: %.300v", figure-p.slack, err)
				}
				if err := p.try(t, figure+p.slack+1); err == nil || !strings.Contains(err.Error(), p.refusal) {
					t.Errorf("%d gives %.300v, want %q", figure+p.slack+1, err, p.refusal)
				}
			}
		})
	}
}
