package watch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

// Pages are read while commits go on, each row at any commit within its page's cut.
func TestPagesAndCommitsJoinWithNoGapAndNoStepBack(t *testing.T) {
	const keys, commits = 12, 15
	id := func(k int) state.ID { return state.ID{Key: fmt.Sprintf("%02d", k)} }
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		// A row's Time is the commit that wrote it.
		changes, states := make([][]state.Row, commits+1), []map[state.ID]state.Row{{}}
		for n := 1; n <= commits; n++ {
			now := maps.Clone(states[n-1])
			for k := range keys {
				if random.IntN(3) == 0 {
					row := state.Row{ID: id(k), Time: int64(n), Value: []string{"", "1", "2"}[random.IntN(3)]}
					changes[n], now[row.ID] = append(changes[n], row), row
				}
			}
			states = append(states, now)
		}

		l, seen := &lane{Share: query.Share{Prefix: new("")}}, map[state.ID]state.Row{}
		for k, at := 0, random.IntN(4); k < keys; k += 3 {
			most := min(commits, at+random.IntN(4))
			l.addPage(id(k), query.Cut{Least: int64(at), Most: int64(most)})
			for i := k; i < k+3; i++ {
				if row, ok := states[at+random.IntN(most-at+1)][id(i)]; ok {
					seen[row.ID] = row
				}
			}
			at = min(commits, most+random.IntN(2))
		}
		for {
			if l.settled() && !maps.Equal(seen, states[l.number]) {
				t.Fatalf("seed %d: at commit %d the rows are %v; want %v", seed, l.number, seen, states[l.number])
			}
			l.number++
			if l.number > commits {
				break
			}
			for row := range l.news(changes[l.number]) {
				if row.Time < seen[row.ID].Time {
					t.Fatalf("seed %d: %v came after %v", seed, row, seen[row.ID])
				}
				seen[row.ID] = row
			}
		}
		if !l.settled() {
			t.Fatalf("seed %d: the lane never settled", seed)
		}
	}
}
