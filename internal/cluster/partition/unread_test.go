package partition

import (
	"bytes"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/kafka/fetch"
)

func TestARecordPastTheLimitIsRejectedUnread(t *testing.T) {
	r := bare(t, 1)
	r.check(r.deploy(counting))
	producer := r.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(2*fetch.MaxRecord))
	for _, value := range [][]byte{[]byte(`{"k":"a"}`), bytes.Repeat([]byte(" "), fetch.MaxRecord+1), []byte(`{"k":"b"}`)} {
		r.check(producer.ProduceSync(r.ctx, &kgo.Record{Topic: r.in, Value: value}).FirstErr())
	}
	r.own(0)
	read := func(topic string, n int) (values []string) {
		consumer := r.Client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
		for len(values) < n {
			fetches := consumer.PollFetches(r.ctx)
			r.check(fetches.Err())
			fetches.EachRecord(func(record *kgo.Record) { values = append(values, string(record.Value)) })
		}
		return values
	}
	if got := read(r.plan.Rejected(), 1)[0]; !strings.Contains(got, `"offset":1,`) || !strings.Contains(got, "reads up to 16 MiB") {
		t.Errorf("the rejected record is %s", got)
	}
	if got := strings.Join(read(r.out, 2), ""); got != `{"k":"a"}{"k":"b"}` {
		t.Errorf("the output is %s", got)
	}
}
