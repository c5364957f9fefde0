package partition

import (
	"sync"
	"testing"
)

func TestPartitionsThatBlockInTheirTurnHoldUpNobody(t *testing.T) {
	turns := make([]turn, 3*cap(cores))
	var all sync.WaitGroup
	for i := range turns {
		all.Go(turns[i].keep)
	}
	all.Wait() // though none has ended its turn
	for i := range turns {
		turns[i].end()
		if turns[i].end(); turns[i].held.Load() {
			t.Errorf("turn %d is still held", i)
		}
	}
}
