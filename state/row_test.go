package state_test

import (
	"encoding/binary"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/state"
)

func TestHashIsThatOfTheFormatAtAnyLength(t *testing.T) {
	for size := range 600 {
		row := state.Row{ID: state.ID{Window: 1, Key: strings.Repeat("k", size/3)}, Time: 2, Value: strings.Repeat("v", size), State: "s"}
		spelled := []byte{1, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, 0}
		for _, text := range []string{"table", row.Key, row.Value, row.State} {
			spelled = append(binary.AppendUvarint(spelled, uint64(len(text))), text...)
		}
		if got, want := row.Hash("table"), xxhash.Sum64(spelled); got != want {
			t.Fatalf("with a value of %d bytes: %x, want %x", size, got, want)
		}
	}
}
