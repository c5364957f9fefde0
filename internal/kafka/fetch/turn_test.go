package fetch

import (
	"sync"
	"testing"
	"time"
)

func TestPartitionsThatBlockInTheirTurnHoldUpNobody(t *testing.T) {
	turns := make([]Turn, 3*cap(cores))
	var all sync.WaitGroup
	began := time.Now()
	for i := range turns {
		all.Go(turns[i].Keep)
	}
	all.Wait() // though none has ended its turn
	if took := time.Since(began); took < 2*turnLength {
		t.Errorf("three rounds of turns began within %v, so more were held than there are cores", took)
	}
	for i := range turns {
		turns[i].End()
		turns[i].End()
		if turns[i].held.Load() {
			t.Errorf("turn %d is still held", i)
		}
	}
}

func TestAReaderForAClientWaitsForNoTurn(t *testing.T) {
	for range cap(cores) {
		cores <- struct{}{}
		defer func() { <-cores }()
	}
	exempt := Turn{Exempt: true}
	exempt.Keep()
	exempt.End()
	if len(cores) != cap(cores) {
		t.Error("it gave back a turn that was another's")
	}
}
