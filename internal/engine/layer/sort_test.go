package layer

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edge/edge/state"
)

func TestSortAgreesWithComparing(t *testing.T) {
	windows := []int64{math.MinInt64, -1, 0, 1, math.MaxInt64}
	pieces := []string{"\x00", "\x00\x00\x00\x00\x00\x00\x00", "a", "\xff", "customer"}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		ids := make([]state.ID, random.IntN(300))
		for i := range ids {
			ids[i].Window = windows[random.IntN(len(windows))]
			for range random.IntN(5) {
				ids[i].Key += pieces[random.IntN(len(pieces))]
			}
		}
		numbers := Numbers(0, len(ids))
		Sort(numbers, func(number int32) state.ID { return ids[number] })
		var got []state.ID
		for _, number := range numbers {
			got = append(got, ids[number])
		}
		if want := slices.SortedFunc(slices.Values(ids), state.ID.Compare); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %#v, want %#v", seed, got, want)
		}
	}
}
