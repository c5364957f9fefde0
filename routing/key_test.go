package routing

import (
	"math/rand/v2"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestAgreesWithTheKafkaClient(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	client := kgo.StickyKeyPartitioner(nil).ForTopic("t")
	for range 5000 {
		key := make([]byte, rng.IntN(20))
		for i := range key {
			key[i] = byte(rng.Uint32())
		}
		n := 1 + rng.IntN(64)
		if got, want := PartitionOf(string(key), int32(n)), client.Partition(&kgo.Record{Key: key}, n); int(got) != want {
			t.Fatalf("PartitionOf(%q, %d) = %d; want %d", key, n, got, want)
		}
	}
}
