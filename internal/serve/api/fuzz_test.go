package api

import (
	"errors"
	"net/url"
	"testing"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

var fuzzed = &plan.Node{Name: "s", ID: "s"}

// A query string is read, or gets a problem of its own and never a 500.
func FuzzParams(f *testing.F) {
	f.Add("from=-15m&to=2026-03-01T12:00:00+01:00&limit=5&fresh&timeout=2m&part=a&part=b")
	f.Add("after=" + string(appendCursor(nil, fuzzed, state.ID{Window: 7, Key: "k"})) + "&key=%ff&route=proxy")
	allowed := []string{"from", "to", "limit", "fresh", "stale", "timeout", "part", "key", "after", "route", "prefix", "after_offset", "max_lag"}
	st := &store{Node: fuzzed, windowed: true}
	f.Fuzz(func(t *testing.T, raw string) {
		var errs [4]error
		var p params
		p, errs[0] = parseParams(raw, allowed)
		_, errs[1] = p.filter(st)
		_, errs[2] = request{params: p, edition: &edition{plan: &plan.Plan{}}}.consistency()
		_, errs[3] = p.limit(1)
		for _, err := range errs {
			if _, ok := errors.AsType[*problem](err); err != nil && !ok {
				t.Fatal(err)
			}
		}
	})
}

func FuzzCursor(f *testing.F) {
	f.Add(int64(-1), "k\xff")
	f.Fuzz(func(t *testing.T, window int64, key string) {
		_, _ = parseCursor(key, fuzzed) // It may refuse, but not panic.
		id := state.ID{Window: window, Key: key}
		if back, err := parseCursor(string(appendCursor(nil, fuzzed, id)), fuzzed); err != nil || *back != id {
			t.Fatalf("%+v comes back as %+v, %v", id, back, err)
		}
	})
}

// A key that one of Java's serdes reads, it writes so that it reads the same.
func FuzzKIQRKey(f *testing.F) {
	f.Add("AAAAAAAAAEE=")
	f.Add("P7mZmZmZmZo")
	f.Add("AAAAQQ")
	f.Fuzz(func(t *testing.T, encoded string) {
		for name := range serdeFormats {
			s, err := params{url.Values{"keySerde": {serdePrefix + name}}}.serde("keySerde")
			if err != nil {
				t.Fatal(err)
			}
			if _, key, err := s.parseKey("the key", encoded); err == nil {
				if _, err := s.keyBytes(key); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}
