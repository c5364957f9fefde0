package testenv_test

import (
	"io"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/routing"
	"github.com/edge/edge/testenv"
)

func TestKeysArePlacedAsByJavaOnSixPartitions(t *testing.T) {
	env := testenv.Services(t)
	topic := env.Name("auto")
	keys := strings.Fields("a b c d e f g h i j k l")
	for _, key := range keys {
		env.Produce(topic, testenv.Record(key, ""))
	}
	for _, r := range env.Consume(topic, len(keys)) {
		if want := routing.PartitionOf(string(r.Key), 6); r.Partition != want || r.Value != nil {
			t.Errorf("key %s: partition %d and value %q, want %d and null", r.Key, r.Partition, r.Value, want)
		}
	}
}

func TestConsumeAllSeesOnlyCommittedRecords(t *testing.T) {
	env := testenv.Services(t)
	topic := env.Name("txn")
	env.CreateTopic(topic, 3, "cleanup.policy=compact")
	if got := env.ConsumeAll(topic); len(got) != 0 {
		t.Fatalf("a new topic has %d records", len(got))
	}
	env.ProduceTo(topic, 2, testenv.Record("k", "plain"))
	client := env.Client(kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, value := range []string{"committed", "aborted"} {
		check(t, client.BeginTransaction())
		check(t, client.ProduceSync(t.Context(), testenv.Record("k", value)).FirstErr())
		check(t, client.EndTransaction(t.Context(), value == "committed"))
	}
	got := env.ConsumeAll(topic)
	if len(got) != 2 || string(got[0].Value) != "committed" || string(got[1].Value) != "plain" || got[1].Partition != 2 {
		t.Errorf("got %v, want the committed and the plain record", got)
	}
}

func TestBucket(t *testing.T) {
	env := testenv.Services(t)
	host, secure := strings.CutPrefix(strings.TrimPrefix(env.S3Endpoint, "http://"), "https://")
	client, err := minio.New(host, &minio.Options{Secure: secure, Creds: credentials.NewStaticV4(env.AccessKey, env.SecretKey, "")})
	check(t, err)
	name := env.Name("object")
	_, err = client.PutObject(t.Context(), testenv.Bucket, name, strings.NewReader("hello"), 5, minio.PutObjectOptions{})
	check(t, err)
	object, err := client.GetObject(t.Context(), testenv.Bucket, name, minio.GetObjectOptions{})
	check(t, err)
	defer object.Close()
	if got, err := io.ReadAll(object); string(got) != "hello" {
		t.Errorf("read %q, %v", got, err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
