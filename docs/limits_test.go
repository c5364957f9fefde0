package docs

import (
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"
)

// limitSources gives for each row of limits.md its package, and the constant or
// the option whose default holds the figure.
var limitSources = map[string]string{
	"Size of the file":                              "plan maxFileSize",
	"Levels of YAML":                                "plan maxDepth",
	"Values, with aliases written out":              "plan maxValues",
	"Size, with aliases written out":                "plan maxExpanded",
	"Nodes":                                         "plan maxNodes",
	"State partitions":                              "plan maxPartitions",
	"Length of a pipeline's or node's name":         "plan maxName",
	"Entries in one `set`, `select` or `aggregate`": "plan maxFields",
	"Parts of a key":                                "plan maxKeyParts",
	"Steps of a pattern":                            "plan maxSteps",
	"`times` of a step":                             "plan maxTimes",
	"k of `top`, n of `collect`":                    "agg MaxList",
	"Hopping windows that hold one record":          "window MaxPerRecord",
	"Size of an expression":                         "expr MaxLength",
	"Terms of an expression":                        "expr MaxTerms",

	"Levels of JSON":                                                "value MaxDepth",
	"Levels of Avro or Protobuf":                                    "format/datum MaxDepth",
	"Values in an Avro or Protobuf record":                          "format/datum MaxValues",
	"Levels of Kafka Connect's schema":                              "format maxSchemaDepth",
	"Digits on either side of the point, in arithmetic":             "value MaxDigits",
	"Data that an expression builds or loops over, for one record":  "expr MaxWork",
	"Numbers in a range":                                            "expr maxRange",
	"A table's key":                                                 "op MaxKeySize",
	"A row, or a record that is regrouped, held or written to `to`": "op MaxRowSize",
	"What `explode` repeats of one record, for all its elements":    "explode MaxExploded",
	"One key's open attempts in `match`":                            "match MaxAttempts",
	"A batch that edge sends to Kafka":                              "partition maxMessageBytes",
	"Key, value or message in a rejected record":                    "engine maxQuoted",

	"A line, row or record": "inputfile MaxRecordBytes",
	"Columns":               "inputfile MaxColumns",

	"URL and headers":  "httpserver maxHeaderBytes",
	"A key in a query": "op MaxKeySize",
	"Body of `POST /topics`, before and after gzip is undone": "api o.MaxBody",
	"Such bodies being read at once":                          "api maxUploads",
	"Requests being answered at once":                         "api defaultMaxQueries",
	"Watchers":                                                "api o.MaxWatchers",
	"A page of rows":                                          "api maxPageBytes",
	"Rejected records that `/rejected` looks through":         "api rejectedTail",
	"An answer of `/rejected`":                                "api maxPageBytes",
	"Such answers being gathered at once":                     "api maxTails",

	"Body of `POST /sql`": "api maxSQLBody",
	"A statement":         "sqlquery MaxStatement",
	"Rows of an answer":   "sqlquery l.Rows",
	"Size of an answer":   "sqlquery l.Answer",
	"One text or blob":    "sqlquery l.Value",
	"Memory for sorts, joins and temporary tables": "sqlquery l.Memory",
	"Statements running at once":                   "sqlquery l.Concurrent",
}

// statedLimits returns the figure in each row of limits.md.
func statedLimits(t *testing.T) map[string]int {
	page, err := os.ReadFile("limits.md")
	check(t, err)
	limits := map[string]int{}
	for _, row := range regexp.MustCompile(`(?m)^\| (.+?) \| (\d[^|]*) \|`).FindAllStringSubmatch(string(page), -1) {
		figure, err := humanize.ParseBytes(row[2])
		check(t, err)
		limits[row[1]] = int(figure)
	}
	return limits
}

func TestLimitsAreThoseOfTheCode(t *testing.T) {
	limits := statedLimits(t)
	if len(limits) != len(limitSources) {
		t.Errorf("the page has %d limits, and this test knows %d", len(limits), len(limitSources))
	}
	for what, stated := range limits {
		pkg, name, _ := strings.Cut(limitSources[what], " ")
		if actual := figureOf(t, pkg, name); strconv.Itoa(stated) != actual {
			t.Errorf("%s: the page says %d, and %s.%s is %s", what, stated, pkg, name, actual)
		}
	}
}

// figureOf reads the source, since most limits are not exported.
func figureOf(t *testing.T, pkg, name string) string {
	definition := regexp.MustCompile(`(?m)^\s*(?:const )?` + regexp.QuoteMeta(name) + `\s+= (\d[^/\n]*)|cmp\.Or\(` + regexp.QuoteMeta(name) + `, (\d[^)]*)\)`)
	paths := inRooms(pkg, "*.go")
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if found := definition.FindStringSubmatch(string(source)); found != nil && !strings.HasSuffix(path, "_test.go") {
			expression := regexp.MustCompile(`\b[a-zA-Z]\w*`).ReplaceAllStringFunc(found[1]+found[2], func(other string) string { return figureOf(t, pkg, other) })
			if result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, expression); err == nil {
				return result.Value.String()
			}
		}
	}
	return "missing"
}

func inRooms(pkg, pattern string) []string {
	top, _ := filepath.Glob(filepath.Join("..", "internal", pkg, pattern))
	inner, _ := filepath.Glob(filepath.Join("..", "internal", "*", pkg, pattern))
	return append(top, inner...)
}
