package changelog

import (
	"bytes"
	"errors"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edge/edge/state"
)

type pair struct{ Key, Value []byte }

func encode(t testing.TB, b *state.Batch) (pairs []pair) {
	t.Helper()
	if err := Encode(b, func(key, value []byte) { pairs = append(pairs, pair{key, value}) }); err != nil {
		t.Fatal(err)
	}
	return pairs
}

// version1 is a commit as format 1 has it. Every later version must read it,
// and must write the same keys.
var (
	version1 = []pair{
		{[]byte("r\x02t1\xd0\x0fkey"), []byte("\x01\xa0\x1f\x07{\"n\":1}\x00\xff")},
		{[]byte("r\x02t1\x01"), nil},
		{[]byte("c"), []byte("\x01" + `{"number":7,"time":9,"records":2,"sum":"18446744073709551615"}`)},
	}
	version1Batch = state.Batch{
		Changes: []state.Change{{Table: "t1", Rows: []state.Row{
			{ID: state.ID{Window: 1000, Key: "key"}, Time: 2000, Value: `{"n":1}`, State: "\x00\xff"},
			{ID: state.ID{Window: -1}},
		}}},
		Checkpoint: state.Checkpoint{Number: 7, Time: 9, Records: 2, Sum: math.MaxUint64},
	}
)

func TestVersion1(t *testing.T) {
	b := version1Batch
	b.Checkpoint.Changelog = state.Mark{TopicID: "only files hold this", Next: 1}
	if diff := cmp.Diff(version1, encode(t, &b)); diff != "" {
		t.Error(diff)
	}
	rows := b.Changes[0].Rows
	for i, want := range []Record{{Table: "t1", Row: rows[0]}, {Table: "t1", Row: rows[1]}, {Checkpoint: &version1Batch.Checkpoint}} {
		got, err := Decode(version1[i].Key, version1[i].Value)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("record %d: %v %s", i, err, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	row := version1[0].Key
	for _, c := range []struct {
		name       string
		key, value []byte
		want       error
	}{
		{"newer row", row, []byte{2, 0, 1, '1'}, ErrNewer},
		{"newer checkpoint", []byte("c"), []byte("\x02{}"), ErrNewer},
		{"newer kind", []byte("x"), []byte{2}, ErrNewer},
		{"no key", nil, []byte{1}, ErrMalformed},
		{"someone's JSON", []byte("customer"), []byte(`{"a":1}`), ErrMalformed},
		{"short key", []byte("r\x09t"), nil, ErrMalformed},
		{"short value", row, []byte{1, 0, 9, '1'}, ErrMalformed},
		{"empty value", row, []byte{}, ErrMalformed},
		{"empty row", row, []byte{1, 0, 0}, ErrMalformed},
		{"deleted checkpoint", []byte("c"), nil, ErrMalformed},
		{"unnumbered checkpoint", []byte("c"), []byte("\x01{}"), ErrMalformed},
	} {
		if _, err := Decode(c.key, c.value); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, err, c.want)
		}
	}
}

func TestRowsShareOneAllocation(t *testing.T) {
	allocations := func(rows int) float64 {
		b := &state.Batch{Changes: []state.Change{{Table: "t"}}}
		for range rows {
			b.Changes[0].Rows = append(b.Changes[0].Rows, state.Row{ID: state.ID{Window: math.MinInt64, Key: "k"}, Time: math.MinInt64, Value: "1"})
		}
		return testing.AllocsPerRun(20, func() { _ = Encode(b, func(_, _ []byte) {}) })
	}
	if one, many := allocations(1), allocations(1000); many > one+3 {
		t.Errorf("%v allocations for 1 row, %v for 1000", one, many)
	}
}

func FuzzDecode(f *testing.F) {
	for _, p := range version1 {
		f.Add(p.Key, p.Value, p.Value == nil)
	}
	f.Fuzz(func(t *testing.T, key, value []byte, null bool) {
		if null {
			value = nil
		}
		r, err := Decode(key, value)
		if err != nil || r.Checkpoint != nil {
			return
		}
		p := encode(t, &state.Batch{Changes: []state.Change{{Table: r.Table, Rows: []state.Row{r.Row}}}})[0]
		again, err := Decode(bytes.Clone(p.Key), p.Value)
		if err != nil || again != r {
			t.Fatalf("%+v came back as %+v, %v", r, again, err)
		}
	})
}
