package show

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
)

type (
	store = client.Store[json.RawMessage]
	row   = client.Row[json.RawMessage]
)

// Query asks for a store's rows or, with one of Rollup, Count and Watch, for that.
// Without a store it asks what stores there are.
type Query struct {
	Store string
	// Filter has one key at most, and exactly one with Fill.
	client.Filter
	Rollup, Zone       string
	Count, Watch, Fill bool
	// Stale says that the client takes the rows of a store that is being backfilled.
	Stale bool
}

// Query prints the answer to q.
func (p Printer) Query(ctx context.Context, c *client.Client, q Query) error {
	if q.Store == "" {
		return p.stores(ctx, c)
	}
	s := client.StoreOf[json.RawMessage](c, q.Store)
	info, err := s.Info(ctx)
	if err != nil {
		return err
	}
	if info.Backfill != nil && (q.Stale || info.Backfill.Rebuild) { // Otherwise the refusal says so.
		fmt.Fprintf(p.Notes, "Warning: %s.\n", tabular.Printable(describeBackfill(*info.Backfill)))
	}
	if q.Count {
		n, err := s.Count(ctx, q.Filter)
		if err == nil {
			_, err = fmt.Fprintln(p.Out, n)
		}
		return err
	}
	if q.Watch {
		return p.watch(ctx, s, info, client.Watch{Keys: q.Keys, Prefix: q.Prefix, Parts: q.Parts})
	}
	rows := s.Rows(ctx, q.Filter)
	switch rollup := (client.Rollup{Size: q.Rollup, Zone: q.Zone, From: q.From, To: q.To, Fill: q.Fill}); {
	case q.Rollup != "" && len(q.Keys) == 0:
		rows = s.RollupKeys(ctx, q.Filter, rollup)
	case q.Rollup != "":
		rows = s.Rollup(ctx, q.Keys[0], rollup)
	case q.Fill:
		rows = s.Filled(ctx, q.Keys[0], q.From, q.To)
	}
	n, err := p.Rows(rows, info, q.Limit)
	if err == nil && n == 0 && len(q.Keys) > 0 && info.Window == "" {
		return fmt.Errorf("%s has no row with the key %.200q; --fresh waits for records just sent", q.Store, q.Keys[0])
	}
	if err == nil && n == 0 && p.Format == "table" {
		fmt.Fprintln(p.Notes, "No rows.")
	}
	return err
}

func (p Printer) stores(ctx context.Context, c *client.Client) error {
	infos, err := c.Stores(ctx)
	if err != nil {
		return err
	}
	s := p.sheet("store", "window", "fields")
	for _, info := range infos {
		s.add(value.Text(info.Name), value.Text(info.Window), value.Text(strings.Join(info.Fields, ", ")))
	}
	return s.Flush()
}

// layout turns rows into cells.
type layout struct {
	fields []string // nil for the whole value
}

func (l layout) columns() []string {
	if l.fields == nil {
		return []string{"key", "value"}
	}
	return slices.Concat([]string{"key"}, l.fields)
}

func (l layout) cells(r row) []value.Value {
	cells, v := []value.Value{value.Text(r.Key)}, value.Value{}
	if r.Value != nil {
		v = value.Trusted(string(r.Value))
	} else if !r.Start.IsZero() {
		v = value.Object([]value.Field{{Name: "window_start", Value: timeCell(r.Start)}})
	}
	if l.fields == nil {
		return append(cells, v)
	}
	for _, name := range l.fields {
		cells = append(cells, v.Field(name))
	}
	return cells
}

// appendJSON finishes a line whose opening brace is in dst. A row looks as it does over HTTP.
func appendJSON(dst []byte, r row, withStart bool) []byte {
	dst = value.AppendString(append(dst, `"key":`...), r.Key)
	if !utf8.ValidString(r.Key) {
		dst = value.AppendString(append(dst, `,"key_base64":`...), base64.StdEncoding.EncodeToString([]byte(r.Key)))
	}
	if withStart {
		dst = timeCell(r.Start).AppendJSON(append(dst, `,"window_start":`...))
	}
	if r.Value != nil {
		dst = append(append(dst, `,"value":`...), r.Value...)
	}
	return append(dst, "}\n"...)
}

func timeCell(t time.Time) value.Value {
	if t.IsZero() {
		return value.Value{}
	}
	return value.Text(eventtime.Format(t.UnixMilli()))
}

// Rows prints a store's rows, at most limit unless that is 0, and counts them.
func (p Printer) Rows(rows iter.Seq2[row, error], info client.StoreInfo, limit int) (n int, err error) {
	l := layout{info.Fields}
	s := p.sheet(l.columns()...)
	var stale time.Duration
	for r, failure := range rows {
		if err = failure; err == nil && p.Format == "jsonl" {
			_, err = s.out.Write(appendJSON(append(s.out.AvailableBuffer(), '{'), r, false))
		} else if err == nil {
			err = s.Write(l.cells(r))
		}
		if err != nil {
			break
		}
		n, stale = n+1, max(stale, r.Stale)
		if n == limit {
			break
		}
	}
	// A Parquet file of the rows before a failure would look whole.
	if n > 0 && p.Format != "parquet" || err == nil && p.Format != "table" {
		err = errors.Join(err, s.Flush())
	}
	if stale > 0 {
		fmt.Fprintf(p.Notes, "A standby answered, which may be up to %v behind.\n", stale)
	}
	return n, err
}

// watch prints events until ctx ends, which is no failure.
func (p Printer) watch(ctx context.Context, st store, info client.StoreInfo, w client.Watch) error {
	l := layout{info.Fields}
	s := p.sheet(slices.Concat([]string{"event"}, l.columns())...)

	// Events come in bursts. Printing once a burst is over lets a table's columns fit all of it.
	var mu sync.Mutex
	pending := false
	flush := func() {
		mu.Lock()
		defer mu.Unlock()
		if pending {
			pending = false
			_ = s.Flush() // The next write fails too.
		}
	}
	defer flush()

	var err error
	for e, failure := range st.Watch(ctx, w) {
		if err = failure; err != nil {
			break
		}
		mu.Lock()
		switch isRow := e.Kind == client.Put || e.Kind == client.Delete; {
		case p.Format != "jsonl":
			cells := slices.Concat([]value.Value{value.Text(string(e.Kind))}, l.cells(e.Row))
			if !isRow {
				clear(cells[1:])
			}
			for p.Format == "table" && e.Kind != client.Put && cells[len(cells)-1].IsNull() {
				cells = cells[:len(cells)-1]
			}
			err = s.Write(cells)
		case isRow:
			_, err = s.out.Write(appendJSON(fmt.Appendf(nil, `{"event":%q,`, e.Kind), e.Row, info.Window != ""))
		default:
			_, err = fmt.Fprintf(s.out, "{\"event\":%q}\n", e.Kind)
		}
		if !pending {
			pending = true
			time.AfterFunc(50*time.Millisecond, flush)
		}
		mu.Unlock()
		if err != nil {
			break
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}
