package aggregate

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/lang/agg"
	"github.com/edge/edge/state"
)

// A hash has 32 bits, so a batch of 100,000 partials mostly has two that share one.
func TestCombinerKeepsEqualHashesApart(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for name, draw := range map[string]func() state.ID{
		"keys": func() state.ID { return state.ID{Key: strconv.FormatUint(r.Uint64(), 36)} },
		"long keys": func() state.ID {
			return state.ID{Key: "longer than a head " + strconv.FormatUint(r.Uint64()|1<<63, 16)}
		},
		"slices": func() state.ID { return state.ID{Window: r.Int64(), Key: "k"} },
	} {
		var a, b state.ID
		for seen, shared := map[uint32]state.ID{}, false; !shared; {
			b = draw()
			hash := hashindex.Hash(b.Window, b.Key)
			a, shared = seen[hash]
			seen[hash] = b
		}
		c, hash := newCombiner(agg.NewSet(nil, nil)), hashindex.Hash(a.Window, a.Key)
		first := c.open(a.Key, a.Window, hash, 0)
		if c.find(b.Key, b.Window, hash) >= 0 {
			t.Errorf("%s: %v is taken for %v", name, b, a)
		}
		if second := c.open(b.Key, b.Window, hash, 0); c.find(a.Key, a.Window, hash) != first || c.find(b.Key, b.Window, hash) != second {
			t.Errorf("%s: %v and %v are not both found", name, a, b)
		}
	}
}

func TestCombinerKeysOutliveTheirBatch(t *testing.T) {
	set := agg.NewSet(nil, nil)
	c := newCombiner(set)
	key := c.key(c.open("first", 0, 0, 0))
	c.reset(set)
	c.open("other", 0, 0, 0)
	if key != "first" {
		t.Errorf("the key has become %q", key)
	}
}
