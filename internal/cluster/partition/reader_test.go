package partition

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/testenv"
)

func TestFollowsLeadersAcrossBrokers(t *testing.T) {
	brokers, err := kfake.NewCluster(kfake.NumBrokers(3))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(brokers.Close)
	r := rigOn(t, testenv.Services(t).On(brokers.ListenAddrs()...), 6)
	r.check(r.deploy("partitions: 2\n" + counting))
	a, b, standby := r.own(0), r.own(1), r.follow(0)
	for range 4 {
		// A new client knows the leaders, and does not wait to ask again.
		r.check(r.Client(kgo.DefaultProduceTopic(r.in)).ProduceSync(r.ctx, r.events(200)...).FirstErr())
		brokers.ShufflePartitionLeaders()
		r.counted(a, b)
	}
	r.check(a.Follow(r.ctx))
	standby.Own(true)
	r.exact(standby, b)
}

func TestReadsEveryCodecInBatchesLargerThanAFetch(t *testing.T) {
	codecs := []kgo.CompressionCodec{
		kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression(),
	}
	r := bare(t, 2)
	r.check(r.deploy("partitions: 1\n" + counting))
	for _, codec := range codecs {
		producer := r.Client(kgo.DefaultProduceTopic(r.in), kgo.ProducerBatchCompression(codec))
		records := r.events(600)
		for i, record := range records {
			record.Headers = []kgo.RecordHeader{{Key: "padding", Value: make([]byte, i%7*200)}}
		}
		r.check(producer.ProduceSync(r.ctx, records...).FirstErr())
	}
	r.exact(r.own(0, func(c *Config) { c.Memory = 1 << 20 }))
}
