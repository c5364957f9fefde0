// Package mirrortest checks that a [mirror.Target] keeps its contract.
package mirrortest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/mirror"
)

// Place is where one test's copy goes, such as a table that doesn't exist yet.
type Place struct {
	// Connect returns a new target for the place, as a new process would have.
	Connect func() mirror.Target
	// Rows reads the copy as an application would. Of each row it sets Key, Start
	// and Value. Null fields and a window's bounds may be missing from a value.
	Rows func(mirror.Source) []mirror.Change
}

// Run runs the suite, each test on a new place.
func Run(t *testing.T, newPlace func(*testing.T) Place) {
	for _, test := range []struct {
		name string
		run  func(*writer)
	}{
		{"a copy follows random changes and restarts", followsChanges},
		{"old rows stay until the end of a new copy", resets},
		{"a displaced mirror changes nothing", isFenced},
		{"keys, names and values stay data", keepsData},
		{"fields come and go", followsFields},
		{"values of any shape", holdsAnyValue},
	} {
		for _, windowed := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/windowed=%v", test.name, windowed), func(t *testing.T) {
				w := &writer{T: t, Place: newPlace(t), want: map[rowID]string{}, number: time.Now().UnixMicro()}
				w.source = mirror.Source{Name: "totals", Windowed: windowed}
				w.setFields("n")
				w.restart()
				w.write(mirror.Copy)
				test.run(w)
			})
		}
	}
}

func followsChanges(w *writer) {
	random := rand.New(rand.NewPCG(17, 1))
	w.write(mirror.Begin)
	for round := range 8 {
		changes := map[rowID]mirror.Change{}
		for range 1 + random.IntN(1200>>round) {
			c := w.row(fmt.Sprint("k", random.IntN(900)), random.IntN(3), fmt.Sprintf(`"n":%d.%02d`, random.Int64(), random.IntN(100)))
			if round > 0 && random.IntN(3) == 0 {
				c = deleted(c)
			}
			changes[idOf(c)] = c
		}
		phase := mirror.Copy
		if round > 2 {
			phase = mirror.Follow
		}
		w.write(phase, slices.Collect(maps.Values(changes))...)
		if round == 2 {
			w.write(mirror.End)
		}
		if round%2 == 1 {
			w.restart()
			w.check("after a restart")
		}
	}
}

func resets(w *writer) {
	kept, gone, stray := w.row("a", 0, `"n":1`), w.row("b", 0, `"n":2`), w.row("c", 0, `"n":3`)
	first := []mirror.Change{kept, gone}
	if w.source.Windowed {
		first = append(first, w.row("a", 1, `"n":4`))
	}
	w.copy(first...)
	w.write(mirror.Begin)
	w.check("at the beginning of a copy")
	w.write(mirror.Copy, stray)
	w.check("during a copy")

	w.restart()
	w.write(mirror.Begin)
	w.write(mirror.Copy, kept)
	w.check("during a copy that follows an unfinished one")
	w.write(mirror.End)
	w.want = map[rowID]string{idOf(kept): string(kept.Value)}
	w.check("after a copy")
	w.write(mirror.Follow, gone)
	w.check("after a removed row came back")

	w.copy()
	w.check("after a copy of an empty store")
}

func isFenced(w *writer) {
	w.copy(w.row("a", 0, `"n":1`), w.row("b", 0, `"n":2`))
	displaced := *w
	w.restart()
	w.write(mirror.Follow)
	for _, cursor := range []string{displaced.cursor, ""} {
		displaced.cursor, displaced.since = cursor, displaced.number+1
		for _, b := range []mirror.Batch{
			displaced.batch(mirror.Follow, w.row("a", 0, `"n":9`), deleted(w.row("b", 0, `"n":2`)), w.row("c", 0, `"n":9`)),
			displaced.batch(mirror.End),
		} {
			if err := displaced.target.Write(w.Context(), b); !errors.Is(err, mirror.ErrMoved) {
				w.Errorf("a write on the cursor %q gives %v, want ErrMoved", cursor, err)
			}
		}
	}
	w.restart()
	w.check("after refused writes")
}

func keepsData(w *writer) {
	names := []string{"n", `x"); DROP TABLE t; --`, "select", "N", "a b$1?", "é", "key", "key_", "edge_batch", "value"}
	w.setFields(names...)
	texts := []string{`'; DROP TABLE t; --`, `"`, `\N`, `\.`, "tab\tline\nreturn\r\\", "\x01", "*", " ", "é😀", `["a","b"]`, "null", strings.Repeat("k", 1000)}
	rows := func(offset int) (rows []mirror.Change) {
		for i, key := range texts {
			var fields []string
			for _, name := range names[1:] {
				fields = append(fields, value.Text(name).String()+":"+value.Text(texts[(i+offset)%len(texts)]+name).String())
			}
			numbers := []string{"0.1", "-123456789012345678901234567890.000000000000000000001", "1.5e-30", "1E+40"}
			rows = append(rows, w.row(key, -500_000, `"n":`+numbers[(i+offset)%len(numbers)]+","+strings.Join(fields, ",")))
		}
		return rows
	}
	w.copy(rows(0)...)
	w.check("after a copy")
	changed := rows(1)
	changed[0], changed[4] = deleted(changed[0]), deleted(changed[4])
	w.write(mirror.Follow, changed...)
	w.check("after changes")
}

func followsFields(w *writer) {
	w.setFields("n", "late", "old")
	w.copy(w.row("a", 0, `"n":1,"late":null,"old":5`))
	w.write(mirror.Follow, w.row("b", 0, `"n":2,"late":"","old":null,"flag":true,"list":[1.10,{"a":null}]`))
	w.check("after new fields")
	w.setFields("n", "late", "flag", "list")
	w.source.Former = []string{"old", "never"}
	w.write(mirror.Follow, w.row("a", 0, `"n":3,"late":null,"flag":false,"list":null`), w.row("b", 0, `"n":null,"late":"x","flag":null,"list":[]`))
	w.check("after a field was removed")
}

func holdsAnyValue(w *writer) {
	w.source.Fields = nil
	rows := []mirror.Change{w.row("a", 0, `"x":{"y":[0.10,"\"\\\n",18446744073709551617]}`), w.row("b", 0, `"z":true`)}
	if !w.source.Windowed {
		for _, text := range []string{`7`, `"7"`, `[]`, `false`} {
			rows = append(rows, mirror.Change{Key: text, Value: json.RawMessage(text)})
		}
	}
	w.copy(rows...)
	w.check("after a copy")
	w.write(mirror.Follow, rows...)
	w.check("after the same values came again")
}

// canonical spells a value so that all that a target may change doesn't show.
func canonical(v value.Value, top bool) string {
	var parts []string
	switch v.Kind() {
	case value.KindNumber:
		n, _ := new(big.Rat).SetString(v.String())
		return n.RatString()
	case value.KindList:
		for item := range v.Items() {
			parts = append(parts, canonical(item, false))
		}
		return "[" + strings.Join(parts, ",") + "]"
	case value.KindObject:
		for name, field := range v.Fields() {
			if !top || !field.IsNull() && name != "window_start" && name != "window_end" {
				parts = append(parts, fmt.Sprintf("%q:%s", name, canonical(field, false)))
			}
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	}
	return v.String()
}
