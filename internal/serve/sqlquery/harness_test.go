package sqlquery

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

const pipeline = `
name: shop
streams:
  sales: {topic: sales, time: time}
tables:
  raw: {topic: raw}
  secrets: {topic: secrets}
  people:
    topic: people
    select: {x: x, y: y}
  odd:
    topic: odd
    select: {key: a, 'say "hi"': b, order: c, é.x: d, 'true': e}
  totals:
    from: sales
    group_by: $key
    aggregate: {n: count(), total: sum(price), mean: avg(price)}
  hourly:
    from: sales
    group_by: $key
    window: {tumbling: 1h}
    aggregate: {x: last(x), y: last(y)}
  visits:
    from: sales
    group_by: $key
    window: {session: 1h}
    aggregate: {x: last(x), y: last(y)}
`

const (
	hour = 3_600_000
	day0 = 20_000 * 24 * hour // 2024-10-04
)

type testingT interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t testingT, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// stores stands in for a cluster, and counts what is asked of it.
type stores struct {
	*Engine
	rows           map[string][]state.Row
	scans, yielded int
}

func newStores(t testingT, l Limits) *stores {
	p, err := plan.Parse("shop.yaml", []byte(pipeline), nil)
	check(t, err)
	return &stores{Engine: New(p, l), rows: map[string][]state.Row{}}
}

func (s *stores) put(store string, rows ...state.Row) {
	s.rows[store] = slices.SortedFunc(slices.Values(append(s.rows[store], rows...)), func(a, b state.Row) int { return a.Compare(b.ID) })
}

func plain(key, json string) state.Row { return state.Row{ID: state.ID{Key: key}, Value: json} }

func (s *stores) scan(_ context.Context, store *plan.Node, f query.Filter) iter.Seq2[state.Row, error] {
	return func(yield func(state.Row, error) bool) {
		s.scans++
		for _, r := range s.rows[store.Name] {
			if len(f.Keys) > 0 && !slices.Contains(f.Keys, r.Key) || f.FromKey != nil && r.Key < *f.FromKey || f.ToKey != nil && r.Key > *f.ToKey ||
				f.From != nil && r.Window < *f.From || f.To != nil && r.Window > *f.To {
				continue
			}
			s.yielded++
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (s *stores) request(sql string) Request {
	s.scans, s.yielded = 0, 0
	return Request{SQL: sql, Scan: s.scan, MayRead: func(store string) bool { return store != "secrets" }}
}

func rowsOf(a *Answer) []string {
	var rows []string
	for _, row := range a.Rows {
		rows = append(rows, value.List(row).String())
	}
	return rows
}

// want checks an answer's rows, given as JSON lists with a space between them.
func (s *stores) want(t *testing.T, sql, rows string) *Answer {
	t.Helper()
	a, err := s.Query(t.Context(), s.request(sql))
	if err != nil {
		t.Errorf("%s: %v", sql, err)
		return &Answer{}
	}
	if got := strings.Join(rowsOf(a), " "); got != rows {
		t.Errorf("%s:\n got %.1000s\nwant %s", sql, got, rows)
	}
	return a
}

func (s *stores) refuses(t *testing.T, sql string, kind Kind, words string) {
	t.Helper()
	a, err := s.Query(t.Context(), s.request(sql))
	if e, ok := errors.AsType[*Error](err); !ok || e.Kind != kind || !strings.Contains(e.Message, words) {
		t.Errorf("%.200s:\n got %.200v, %#v\nwant an error of kind %d with %q", sql, a, err, kind, words)
	}
}
