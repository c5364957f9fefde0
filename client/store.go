package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/edge/edge/internal/lang/value"
)

// pageRows is how many rows an iterator asks for at a time.
const pageRows = 5000

// Store reads one table, whose values it decodes into V.
type Store[V any] struct {
	client *Client
	name   string
}

// StoreOf returns a typed store. With [json.RawMessage], values stay as they came.
func StoreOf[V any](c *Client, name string) Store[V] { return Store[V]{c, name} }

// Store returns a store whose values are decoded as for an interface: an object
// is a map[string]any, and a number a [json.Number].
func (c *Client) Store(name string) Store[any] { return StoreOf[any](c, name) }

// Fresh is the store as [Client.Fresh] reads it.
func (s Store[V]) Fresh() Store[V] { return Store[V]{s.client.Fresh(), s.name} }

// Stale is the store as [Client.Stale] reads it.
func (s Store[V]) Stale() Store[V] { return Store[V]{s.client.Stale(), s.name} }

// Row is one row of a store.
type Row[V any] struct {
	// Key has the exact bytes, even if they aren't UTF-8.
	Key string
	// Start and End bound the row's window. They are zero if it has none.
	Start, End time.Time
	Value      V
	// Stale is the most that the row may be behind, and 0 if it is from its owner.
	Stale time.Duration
}

// Key spells the key of a table that is grouped by several fields.
func Key(parts ...string) string {
	values := make([]value.Value, len(parts))
	for i, part := range parts {
		values[i] = value.Text(part)
	}
	return string(value.AppendKey(nil, values))
}

// Filter picks the rows that meet all its conditions. A zero field sets none.
type Filter struct {
	Keys   []string
	Prefix string
	// Parts picks the keys that begin with these parts. It can't be combined with Keys.
	Parts []string
	// FromKey and ToKey bound the key's bytes, ends included.
	FromKey, ToKey string
	// From and To bound the window's start, ends included.
	From, To time.Time
	// Where picks the rows in which each of these fields has that value. It is
	// quick if the table has an index on one of them.
	Where map[string]string
	// Limit is the most rows that [Store.Rows] yields.
	Limit int
}

// Rollup says how to merge a key's tumbling windows.
type Rollup struct {
	// Size is that of the merged windows, such as 6h, 1d or 1mo. Without it, all become one.
	Size string
	// Zone, such as Europe/Berlin, aligns them. The default is the store's.
	Zone string
	// From and To, unless zero, bound the start of the stored windows, ends included.
	From, To time.Time
	// Fill adds one key's empty windows. It needs a Size and From; To is the present by default.
	Fill bool
}

// Get returns a key's row in a store without windows, or [ErrNoRow].
func (s Store[V]) Get(ctx context.Context, key string) (Row[V], error) {
	a, err := s.fetch(ctx, s.keyRequest(ctx, key, Filter{}))
	if err == nil && a.Rows != nil {
		err = fmt.Errorf("%s has a row for each window: read it with Windows or Rollup", s.name)
	}
	if err != nil {
		return Row[V]{}, err
	}
	return rowOf[V](s.name, a.wireRow, false, a.stale)
}

// Windows yields a key's windows that start from one time to another, oldest
// first. A zero time leaves that end open.
func (s Store[V]) Windows(ctx context.Context, key string, from, to time.Time) iter.Seq2[Row[V], error] {
	return s.pages(ctx, 0, true, func() request { return s.keyRequest(ctx, key, Filter{From: from, To: to}) })
}

// Filled is [Store.Windows] with a row for each tumbling window that had no record
// too. It needs from, and without to it ends at the present.
func (s Store[V]) Filled(ctx context.Context, key string, from, to time.Time) iter.Seq2[Row[V], error] {
	return s.pages(ctx, 0, true, func() request {
		req := s.keyRequest(ctx, key, Filter{From: from, To: to})
		req.params.Set("fill", "true")
		return req
	})
}

// Rollup yields a key's windows merged into larger ones, with right
// percentiles and distinct counts. Without a size there is exactly one row.
func (s Store[V]) Rollup(ctx context.Context, key string, r Rollup) iter.Seq2[Row[V], error] {
	return s.pages(ctx, 0, true, func() request { return r.of(s.keyRequest(ctx, key, Filter{})) })
}

// RollupKeys is [Store.Rollup] over all the keys that f picks, with one row for
// each merged window. Without a size it also merges a store that has no windows.
func (s Store[V]) RollupKeys(ctx context.Context, f Filter, r Rollup) iter.Seq2[Row[V], error] {
	return s.pages(ctx, f.Limit, false, func() request { return r.of(s.request(ctx, "/rows", f)) })
}

func (r Rollup) of(req request) request {
	req.params.Set("rollup", cmp.Or(r.Size, "all"))
	setText(req.params, "time_zone", r.Zone)
	setTime(req.params, "from", r.From)
	setTime(req.params, "to", r.To)
	if r.Fill {
		req.params.Set("fill", "true")
	}
	return req
}

// Rows yields the rows of all partitions, in order of window and then key. It
// holds one page at a time, and goes on through a rebalance. A row that exists
// throughout comes exactly once.
func (s Store[V]) Rows(ctx context.Context, f Filter) iter.Seq2[Row[V], error] {
	return s.pages(ctx, f.Limit, false, func() request { return s.request(ctx, "/rows", f) })
}

// Count returns the number of rows that f picks, whatever its Limit.
func (s Store[V]) Count(ctx context.Context, f Filter) (int64, error) {
	var answer struct{ Count int64 }
	err := s.client.ask(ctx, s.request(ctx, "/count", f), &answer)
	return answer.Count, err
}

func storePath(name string) string { return "/stores/" + url.PathEscape(name) }

func (s Store[V]) request(ctx context.Context, route string, f Filter) request {
	params := s.client.readParams(ctx)
	if len(f.Parts) > 0 {
		params["part"] = f.Parts
	}
	if len(f.Keys) > 0 {
		params["key"] = f.Keys
	}
	for field, value := range f.Where {
		params.Set("where."+field, value)
	}
	setText(params, "prefix", f.Prefix)
	setText(params, "from_key", f.FromKey)
	setText(params, "to_key", f.ToKey)
	setTime(params, "from", f.From)
	setTime(params, "to", f.To)
	return request{path: storePath(s.name) + route, params: params, store: s.name}
}

func (s Store[V]) keyRequest(ctx context.Context, key string, f Filter) request {
	f.Keys = []string{key}
	r := s.request(ctx, "/key", f)
	r.key = &key
	return r
}

func setText(params url.Values, name, text string) {
	if text != "" {
		params.Set(name, text)
	}
}

func setTime(params url.Values, name string, t time.Time) {
	if !t.IsZero() {
		params.Set(name, t.UTC().Format(time.RFC3339Nano))
	}
}

type wireRow struct {
	Key       string
	KeyBase64 []byte `json:"key_base64"`
	Value     json.RawMessage
}

// answer is a page or else a single row.
type answer struct {
	wireRow
	Rows  []wireRow
	Next  string
	stale time.Duration
}

func (s Store[V]) fetch(ctx context.Context, r request) (a answer, err error) {
	err = s.client.do(ctx, r, func(resp *http.Response) error {
		a.stale, _ = time.ParseDuration(resp.Header.Get("Edge-Stale") + "s") // Without the header it is 0.
		return readJSON(resp, &a)
	})
	return a, err
}

func (s Store[V]) pages(ctx context.Context, limit int, ofKey bool, first func() request) iter.Seq2[Row[V], error] {
	return func(yield func(Row[V], error) bool) {
		r := first()
		for yielded := 0; ; {
			size := pageRows
			if limit != 0 {
				size = min(size, limit-yielded)
			}
			if !ofKey || yielded > 0 { // A store without windows would blame the limit.
				r.params.Set("limit", strconv.Itoa(size))
			}
			a, err := s.fetch(ctx, r)
			if ofKey && (errors.Is(err, ErrNoRow) || err == nil && a.Rows == nil) {
				err = fmt.Errorf("%s has no windows: read it with Get", s.name)
			}
			if err != nil {
				yield(Row[V]{}, err)
				return
			}
			for _, wire := range a.Rows {
				row, err := rowOf[V](s.name, wire, true, a.stale)
				yielded++
				if !yield(row, err) || err != nil || yielded == limit {
					return
				}
			}
			if a.Next == "" {
				return
			}
			r.params.Set("after", a.Next)
			r.dropWaits()
		}
	}
}

func rowOf[V any](store string, wire wireRow, bounded bool, stale time.Duration) (Row[V], error) {
	row := Row[V]{Key: wire.Key, Stale: stale}
	if wire.KeyBase64 != nil {
		row.Key = string(wire.KeyBase64)
	}
	if wire.Value == nil {
		return row, nil
	}
	if bounded {
		fields := value.Trusted(string(wire.Value))
		if start, end := timeOf(fields.Field("window_start")), timeOf(fields.Field("window_end")); !start.IsZero() && !end.IsZero() {
			row.Start, row.End = start, end
		}
	}
	if raw, ok := any(&row.Value).(*json.RawMessage); ok {
		*raw = wire.Value
		return row, nil
	}
	var decoded V // Decoding into the row would move every row to the heap.
	if err := decode(wire.Value, &decoded); err != nil {
		return Row[V]{}, fmt.Errorf("the row %.100q of %s can't be decoded into %T: %w", row.Key, store, decoded, err)
	}
	row.Value = decoded
	return row, nil
}

func timeOf(v value.Value) (t time.Time) {
	if v.Kind() == value.KindText {
		t, _ = time.Parse(time.RFC3339, v.Text()) // Other text is no bound.
	}
	return t
}
