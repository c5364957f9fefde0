package mirrortest

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/mirror"
)

// writer drives a target as a mirror does, and knows what the copy must hold.
type writer struct {
	*testing.T
	Place
	source        mirror.Source
	target        mirror.Target
	cursor        string
	number, since int64
	want          map[rowID]string
}

type rowID struct {
	key   string
	start int64
}

func idOf(c mirror.Change) rowID { return rowID{c.Key, c.Start.UnixMilli()} }

func (w *writer) setFields(names ...string) {
	if w.source.Windowed {
		names = slices.Concat([]string{"window_start", "window_end"}, names)
	}
	w.source.Fields = names
}

// row returns a put. In a windowed store it is of that hour, counted from a fixed one.
func (w *writer) row(key string, hour int, fields string) mirror.Change {
	c := mirror.Change{Key: key}
	if w.source.Windowed {
		c.Start = time.Date(2025, 3, 1, hour, 0, 0, 1e6, time.UTC)
		c.End = c.Start.Add(time.Hour)
		fields = fmt.Sprintf(`"window_start":%q,"window_end":%q,%s`, eventtime.Format(c.Start.UnixMilli()), eventtime.Format(c.End.UnixMilli()), fields)
	}
	c.Value = json.RawMessage("{" + fields + "}")
	return c
}

func deleted(c mirror.Change) mirror.Change { return mirror.Change{Key: c.Key, Start: c.Start} }

func (w *writer) restart() {
	w.Helper()
	w.target = w.Connect()
	if cursor, err := w.target.Cursor(w.Context(), w.source); err != nil || cursor != w.cursor {
		w.Fatalf("the cursor is %q (%v), want %q", cursor, err, w.cursor)
	}
}

func (w *writer) batch(phase mirror.Phase, changes ...mirror.Change) mirror.Batch {
	w.number++
	if phase == mirror.Begin {
		w.since = w.number
	}
	return mirror.Batch{
		Source: w.source, Phase: phase, Changes: changes, Number: w.number, Since: w.since,
		OldCursor: w.cursor, NewCursor: fmt.Sprintf(`{"it's":%d}`, w.number),
	}
}

func (w *writer) write(phase mirror.Phase, changes ...mirror.Change) {
	w.Helper()
	b := w.batch(phase, changes...)
	if err := w.target.Write(w.Context(), b); err != nil {
		w.Fatalf("a batch of %d changes in phase %d: %v", len(changes), phase, err)
	}
	w.cursor = b.NewCursor
	for _, c := range changes {
		if c.Value == nil {
			delete(w.want, idOf(c))
		} else {
			w.want[idOf(c)] = string(c.Value)
		}
	}
}

// copy makes rows all that the store holds.
func (w *writer) copy(rows ...mirror.Change) {
	w.Helper()
	w.want = map[rowID]string{}
	w.write(mirror.Begin)
	w.write(mirror.Copy, rows...)
	w.write(mirror.End)
}

func (w *writer) check(when string) {
	w.Helper()
	var want []mirror.Change
	for id, text := range w.want {
		want = append(want, mirror.Change{Key: id.key, Start: time.UnixMilli(id.start), Value: json.RawMessage(text)})
	}
	if err := Compare(w.Rows(w.source), want); err != nil {
		w.Fatalf("%s: %v", when, err)
	}
}

// Compare returns a difference between a copy, as [Place.Rows] reads it, and the
// rows that it should hold. Numbers must be equal exactly.
func Compare(copied, want []mirror.Change) error {
	values := map[rowID]string{}
	for _, c := range want {
		values[idOf(c)] = canonical(value.Trusted(string(c.Value)), true)
	}
	for _, c := range copied {
		v, err := value.Parse(string(c.Value))
		if err != nil {
			return fmt.Errorf("the row %q at %v is %s: %w", c.Key, c.Start, c.Value, err)
		}
		if got := canonical(v, true); got != values[idOf(c)] {
			return fmt.Errorf("the row %q at %v is %s, want %q", c.Key, c.Start, got, values[idOf(c)])
		}
		delete(values, idOf(c))
	}
	for id := range values {
		return fmt.Errorf("%d rows are missing, such as %q at %v", len(values), id.key, time.UnixMilli(id.start).UTC())
	}
	return nil
}
