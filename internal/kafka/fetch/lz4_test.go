package fetch

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/pierrec/lz4/v4"
)

func lz4Frame(t testing.TB, content []byte, options ...lz4.Option) []byte {
	var frame bytes.Buffer
	w := lz4.NewWriter(&frame)
	err := w.Apply(options...)
	if err == nil {
		_, err = w.Write(content)
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return frame.Bytes()
}

func TestInflateLZ4ReadsWhatTheLibraryWrites(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		// From all zeros, which needs much room, to noise, which is stored as it is.
		content, symbols := make([]byte, rng.IntN(200_000)), []int{1, 3, 256}[round%3]
		for i := range content {
			content[i] = byte(rng.IntN(symbols))
		}
		frame := lz4Frame(t, content, lz4.BlockSizeOption([]lz4.BlockSize{lz4.Block64Kb, lz4.Block4Mb}[rng.IntN(2)]),
			lz4.ChecksumOption(rng.IntN(2) == 0), lz4.BlockChecksumOption(rng.IntN(2) == 0), lz4.SizeOption(uint64(rng.IntN(2)*len(content))))
		if got, ok := inflateLZ4(nil, frame); !ok || !bytes.Equal(got, content) {
			t.Fatalf("round %d: %d bytes came back as %d (%v)", round, len(content), len(got), ok)
		}
		if _, ok := inflateLZ4(nil, frame[:rng.IntN(len(frame))]); ok {
			t.Fatalf("round %d: a cut frame was accepted", round)
		}
	}
}

func FuzzInflateLZ4(f *testing.F) {
	f.Add(lz4Frame(f, bytes.Repeat([]byte("edge"), 100), lz4.ChecksumOption(false)))
	f.Fuzz(func(t *testing.T, frame []byte) {
		var want bytes.Buffer
		got, ok := inflateLZ4(nil, frame)
		if !ok {
			return
		}
		if _, err := want.ReadFrom(lz4.NewReader(bytes.NewReader(frame))); err == nil && !bytes.Equal(got, want.Bytes()) {
			t.Fatalf("got %d bytes; the library gets %d", len(got), want.Len())
		}
	})
}
