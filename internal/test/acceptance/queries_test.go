package acceptance

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/client"
)

// connect returns a client that asks m alone.
func connect(m *Member) *client.Client {
	return must(client.New(client.Config{URLs: []string{m.URL}, OnlyURLs: true, Patience: time.Minute}))
}

func collect[T any](t *testing.T, seq iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range seq {
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, item)
	}
	return all
}

type wikiEdit struct {
	Time          time.Time
	Channel, Page string
	IsRobot       bool
	Added, Delta  int64
}

type wikiSums struct {
	Edits       int64
	ByRobots    int64 `json:"by_robots"`
	Added       int64
	Least, Most int64
	Mean        float64
	LastPage    string `json:"last_page"`
}

type wikiRow = client.Row[wikiSums]

// sumEdits is the naive computation: rows by window and key, for windows of a size or, with 0, for none.
func sumEdits(edits []wikiEdit, size time.Duration, keep func(wikiEdit) bool) []wikiRow {
	groups := map[wikiRow][]wikiEdit{}
	for _, e := range edits {
		id := wikiRow{Key: e.Channel}
		if size > 0 {
			id.Start, id.End = e.Time.Truncate(size), e.Time.Truncate(size).Add(size)
		}
		if keep(e) {
			groups[id] = append(groups[id], e)
		}
	}
	var rows []wikiRow
	for row, group := range groups {
		s, last := wikiSums{Least: math.MaxInt64, Most: math.MinInt64}, time.Time{}
		for _, e := range group {
			s.Edits, s.Added, s.Mean = s.Edits+1, s.Added+e.Added, s.Mean+float64(e.Delta)
			s.Least, s.Most = min(s.Least, e.Delta), max(s.Most, e.Delta)
			if e.IsRobot {
				s.ByRobots++
			}
			if !e.Time.Before(last) {
				last, s.LastPage = e.Time, e.Page
			}
		}
		s.Mean /= float64(s.Edits)
		row.Value = s
		rows = append(rows, row)
	}
	return sortRows(rows)
}

func sortRows(rows []wikiRow) []wikiRow {
	slices.SortFunc(rows, func(a, b wikiRow) int { return cmp.Or(a.Start.Compare(b.Start), strings.Compare(a.Key, b.Key)) })
	return rows
}

func expectSums(t *testing.T, what string, got, want []wikiRow) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: %d rows; want %d", what, len(got), len(want))
	}
	for i, row := range got {
		if math.Abs(row.Value.Mean-want[i].Value.Mean) <= 1e-9*math.Abs(row.Value.Mean) {
			row.Value.Mean = want[i].Value.Mean
		}
		if row != want[i] {
			t.Fatalf("%s: row %d is %+v; want %+v", what, i, row, want[i])
		}
	}
}

func TestEveryQueryFormFromEveryInstanceEqualsANaiveComputation(t *testing.T) {
	t.Parallel()
	c := &testCase{dir: filepath.Join(casesDir, "wiki-hourly")}
	if _, err := os.Stat(c.dir); err != nil {
		t.Skip("no acceptance cases")
	}
	must(0, json.Unmarshal(c.read("case.json"), c))
	file := must(os.Open(filepath.Join(c.dir, c.Inputs["wiki-edits"])))
	defer file.Close()
	var edits []wikiEdit
	for lines := json.NewDecoder(bufio.NewReader(must(gzip.NewReader(file)))); lines.More(); {
		var e wikiEdit
		must(0, lines.Decode(&e))
		edits = append(edits, e)
	}

	// The table "whole" is what rollup=all must equal.
	text := string(c.read("pipeline.yaml"))
	channels := text[strings.Index(text, "  channels:"):strings.Index(text, "  totals:")]
	whole := strings.NewReplacer("channels:", "whole:", "    window: {tumbling: 1h}\n", "").Replace(channels)
	cluster := NewCluster(t, text+whole+"partitions: 5\n")
	cluster.CreateTopic(cluster.Topic("wiki-edits"), 1)
	members := []*Member{cluster.Start(), cluster.Start(), cluster.Start()}
	must(connect(members[0]).Append(t.Context(), cluster.Topic("wiki-edits"), c.read(c.Inputs["wiki-edits"])))
	members[1].Settle()

	for _, m := range members {
		checkKeys(t, connect(m), edits)
		checkScans(t, m, edits)
		checkSQL(t, connect(m), edits)
	}
	checkKeys(t, must(client.New(client.Config{URLs: []string{members[2].URL}})), edits)
}

var (
	morning = time.Date(2015, 9, 12, 6, 0, 0, 0, time.UTC)
	evening = morning.Add(11 * time.Hour)
)

func daytime(e wikiEdit) bool {
	return !e.Time.Before(morning) && e.Time.Before(evening.Add(time.Hour))
}
func always(wikiEdit) bool { return true }

func checkKeys(t *testing.T, c *client.Client, edits []wikiEdit) {
	ctx, channels := t.Context(), client.StoreOf[wikiSums](c, "channels")
	byKey := map[string][]wikiEdit{}
	for _, e := range edits {
		byKey[e.Channel] = append(byKey[e.Channel], e)
	}
	for key, edits := range byKey {
		expectSums(t, "windows", collect(t, channels.Windows(ctx, key, time.Time{}, time.Time{})), sumEdits(edits, time.Hour, always))
		expectSums(t, "some windows", collect(t, channels.Windows(ctx, key, morning, evening)), sumEdits(edits, time.Hour, daytime))
		expectSums(t, "rollup=6h", collect(t, channels.Rollup(ctx, key, client.Rollup{Size: "6h"})), sumEdits(edits, 6*time.Hour, always))

		whole := must(client.StoreOf[wikiSums](c, "whole").Get(ctx, key))
		expectSums(t, "key", []wikiRow{whole}, sumEdits(edits, 0, always))
		if all := collect(t, channels.Rollup(ctx, key, client.Rollup{})); len(all) != 1 || all[0].Value != whole.Value {
			t.Fatalf("rollup=all gives %+v, and the table without windows %+v", all, whole)
		}
	}
}

func checkScans(t *testing.T, m *Member, edits []wikiEdit) {
	ctx, channels := t.Context(), client.StoreOf[wikiSums](connect(m), "channels")
	keys := []string{"#de.wikipedia", "#vi.wikipedia", "#war.wikipedia", "#none"}
	for _, test := range []struct {
		client.Filter
		keep func(wikiEdit) bool
	}{
		{client.Filter{}, always},
		{client.Filter{From: morning, To: evening}, daytime},
		{client.Filter{Keys: keys}, func(e wikiEdit) bool { return slices.Contains(keys, e.Channel) }},
		{client.Filter{Prefix: "#e"}, func(e wikiEdit) bool { return strings.HasPrefix(e.Channel, "#e") }},
		{client.Filter{FromKey: keys[0], ToKey: keys[1], From: morning, To: evening}, func(e wikiEdit) bool {
			return daytime(e) && e.Channel >= keys[0] && e.Channel <= keys[1]
		}},
	} {
		want, what := sumEdits(edits, time.Hour, test.keep), fmt.Sprintf("%+v", test.Filter)
		expectSums(t, "rows "+what, collect(t, channels.Rows(ctx, test.Filter)), want)
		if n := must(channels.Count(ctx, test.Filter)); n != int64(len(want)) {
			t.Errorf("count %s is %d; want %d", what, n, len(want))
		}
		if !test.From.IsZero() {
			continue
		}
		var watched []wikiRow
		for e, err := range channels.Watch(ctx, client.Watch{Keys: test.Keys, Prefix: test.Prefix}) {
			if must(e, err).Kind == client.Put {
				watched = append(watched, e.Row)
			} else if e.Kind == client.Ready {
				break
			}
		}
		expectSums(t, "watch "+what, watched, want)
	}

	want := sumEdits(edits, time.Hour, always)
	paged := m.pages("channels", 97)
	if streamed := m.Rows("channels"); len(paged) != len(want) || !slices.EqualFunc(paged, streamed, func(a, b json.RawMessage) bool {
		return string(a)+"\n" == string(b)
	}) {
		t.Errorf("the %d rows in pages differ from the %d of NDJSON", len(paged), len(streamed))
	}
	for i, text := range paged {
		var row wikiRow
		must(0, json.Unmarshal(text, &row))
		row.Start, row.End = want[i].Start, want[i].End
		expectSums(t, "pages", []wikiRow{row}, want[i:i+1])
	}

	wantCSV := [][]string{{"key", "channel", "edits", "added"}}
	for _, row := range sumEdits(edits, 0, func(e wikiEdit) bool { return !e.IsRobot }) {
		wantCSV = append(wantCSV, []string{row.Key, row.Key, fmt.Sprint(row.Value.Edits), fmt.Sprint(row.Value.Added)})
	}
	if got := must(csv.NewReader(strings.NewReader(m.Get("/stores/totals/rows", "text/csv"))).ReadAll()); !slices.EqualFunc(got, wantCSV, slices.Equal) {
		t.Errorf("the CSV is %v; want %v", got, wantCSV)
	}
}

func checkSQL(t *testing.T, c *client.Client, edits []wikiEdit) {
	result := must(c.SQL(t.Context(), `SELECT c.key, sum(c.edits), t.edits FROM channels c JOIN totals t USING (key)
		WHERE c.window_start >= ? GROUP BY 1 ORDER BY 1`, "2015-09-12T06:00:00.000Z"))
	late, human := map[string]int{}, map[string]int{}
	for _, e := range edits {
		if !e.Time.Before(morning) {
			late[e.Channel]++
		}
		if !e.IsRobot {
			human[e.Channel]++
		}
	}
	var want [][]any
	for _, key := range slices.Sorted(maps.Keys(late)) {
		if human[key] > 0 {
			want = append(want, []any{key, late[key], human[key]})
		}
	}
	if fmt.Sprint(result.Rows) != fmt.Sprint(want) {
		t.Errorf("SQL gives %v; want %v", result.Rows, want)
	}
}

// page returns some of a store's rows, and the cursor after them or "".
func (m *Member) page(store string, limit int, after string) ([]json.RawMessage, string) {
	var page struct {
		Rows []json.RawMessage
		Next string
	}
	must(0, json.Unmarshal([]byte(m.Get(fmt.Sprintf("/stores/%s/rows?limit=%d&after=%s", store, limit, url.QueryEscape(after)), "")), &page))
	return page.Rows, page.Next
}

func (m *Member) pages(store string, limit int) (all []json.RawMessage) {
	for after := ""; ; {
		var rows []json.RawMessage
		rows, after = m.page(store, limit, after)
		all = append(all, rows...)
		if after == "" {
			return all
		}
	}
}
