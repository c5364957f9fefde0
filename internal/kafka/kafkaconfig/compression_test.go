package kafkaconfig

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/txn"
)

func TestTransactionsUseTheGivenCompression(t *testing.T) {
	kafka, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "out"))
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(err)
	defer kafka.Close()
	seeds := kgo.SeedBrokers(kafka.ListenAddrs()...)
	consumer, err := kgo.NewClient(seeds, kgo.ConsumeTopics("out"))
	must(err)
	defer consumer.Close()
	for setting, want := range map[string]kgo.CompressionCodecType{
		"acks=all": kgo.CodecSnappy, "compression.type=none": kgo.CodecNone, "compression.type=GZIP": kgo.CodecGzip,
		"compression.codec=lz4": kgo.CodecLz4, "producer.compression.type=zstd": kgo.CodecZstd,
	} {
		name, value, _ := strings.Cut(setting, "=")
		c, err := Load(Source{Brokers: kafka.ListenAddrs(), Properties: map[string]string{name: value}}, nil)
		must(err)
		pool, err := broker.NewPool(append(c.Options, seeds))
		must(err)
		w, err := txn.Fence(t.Context(), pool, "writer")
		must(err)
		_, err = w.Send(t.Context(), txn.List{{Topic: "out", Value: make([]byte, 1000), Timestamp: time.Now()}})
		must(err)
		must(w.End(t.Context(), kgo.TryCommit))
		pool.Close()
		var records []*kgo.Record
		for len(records) == 0 {
			records = consumer.PollFetches(t.Context()).Records()
		}
		if got := records[0].Attrs.CompressionType(); got != uint8(want) {
			t.Errorf("%s: got codec %d, want %d", setting, got, want)
		}
	}
	if _, err := Load(Source{Brokers: kafka.ListenAddrs(), Properties: map[string]string{"compression.type": "zip"}}, nil); err == nil || !strings.Contains(err.Error(), "gzip") {
		t.Errorf("an unknown codec gave %v", err)
	}
}
