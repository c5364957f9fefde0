package hashindex

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestFindsWhatWasAdded(t *testing.T) {
	var index Index
	r := rand.New(rand.NewPCG(1, 2))
	for name, hash := range map[string]func(string) uint32{
		"spread":    func(key string) uint32 { return Hash(0, key) },
		"colliding": func(key string) uint32 { return -uint32(len(key)) }, // at the table's end, so that it wraps
	} {
		var keys []string
		index.Reset()
		for range 2000 {
			key := strconv.Itoa(r.IntN(700))
			got := index.Find(hash(key), func(n int32) bool { return keys[n] == key })
			if want := slices.Index(keys, key); int(got) != want {
				t.Fatalf("%s: %s has the number %d, want %d", name, key, got, want)
			}
			if got < 0 {
				if n := index.Add(hash(key)); int(n) != len(keys) {
					t.Fatalf("%s: Add gives %d, want %d", name, n, len(keys))
				}
				keys = append(keys, key)
			}
		}
	}
}
