package aggregator_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/edge/edge/aggregator"
	"github.com/edge/edge/internal/test/clustertest"
)

// The ids of the schemas.
const (
	paymentV1 = iota + 1
	paymentV2
	totalID
	accountID
)

// avroCluster reads payments as Avro, and writes totals as Avro too.
type avroCluster struct {
	*cluster
	down    atomic.Bool
	refused atomic.Int32
}

func newAvroCluster(t *testing.T) *avroCluster {
	c := &avroCluster{cluster: newCluster(t)}
	name := c.Pipeline.Name()
	var err error
	c.Pipeline, err = aggregator.Parse("test.yaml", fmt.Appendf(nil, pipelineText+"    format: avro\n    to: {topic: %[1]s-totals, format: avro, key_format: avro}", name))
	if err != nil {
		t.Fatal(err)
	}
	record := func(fields string) sr.Schema {
		return sr.Schema{Schema: `{"type":"record","name":"R","fields":[` + fields + `]}`}
	}
	const account, cents = `{"name":"account","type":"string"}`, `{"name":"cents","type":"long"}`
	server := srfake.New()
	t.Cleanup(server.Close)
	server.SeedSchema(name+"-value", 1, paymentV1, record(account+","+cents))
	server.SeedSchema(name+"-value", 2, paymentV2, record(`{"name":"fee","type":"int","default":0},`+account+","+cents))
	server.SeedSchema(name+"-totals-value", 1, totalID, record(`{"name":"payments","type":"int"},`+cents+","+account))
	server.SeedSchema(name+"-totals-key", 1, accountID, record(account))
	server.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		down := c.down.Load()
		if down {
			c.refused.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return down
	})
	c.Config.SchemaRegistry.URL = server.URL()
	return c
}

func frame(id byte) []byte { return []byte{0, 0, 0, 0, id} }

func avroString(dst []byte, s string) []byte {
	return append(binary.AppendVarint(dst, int64(len(s))), s...)
}

func (c *avroCluster) pay(n int, schema byte) {
	var records []*kgo.Record
	for range n {
		c.sent++
		account := fmt.Sprint("account-", c.sent%accounts)
		c.want[account] = total{c.want[account].Payments + 1, c.want[account].Cents + c.sent}
		data := frame(schema)
		if schema == paymentV2 {
			data = append(data, 2)
		}
		records = append(records, &kgo.Record{Key: fmt.Append(nil, c.sent), Value: binary.AppendVarint(avroString(data, account), int64(c.sent))})
	}
	c.Produce(c.Pipeline.Name(), records...)
}

// recoverAfter ends the outage once edge has tried n more times.
func (c *avroCluster) recoverAfter(n int32) {
	n += c.refused.Load()
	go func() {
		for c.refused.Load() < n && c.t.Context().Err() == nil {
			time.Sleep(10 * time.Millisecond)
		}
		c.down.Store(false)
	}()
}

func TestRecordsWaitOutARegistryOutage(t *testing.T) {
	c := newAvroCluster(t)
	name := c.Pipeline.Name()
	c.pay(500, paymentV1)
	c.down.Store(true)
	c.recoverAfter(3)
	m := c.Start()
	c.expectExact(m)

	// Known records lie before and behind those that must wait.
	c.down.Store(true)
	c.pay(200, paymentV1)
	c.pay(200, paymentV2)
	c.pay(200, paymentV1)
	c.recoverAfter(3)
	clustertest.Eventually(t, "edge asks again", func() bool { return !c.down.Load() })
	c.expectExact(m)

	// JSON that is posted becomes Avro.
	c.Stop(m)
	c.Config.Ingest = true
	m = c.Start()
	response, err := http.Post(m.URL+"/topics/"+name, "application/json", strings.NewReader(`{"account":"account-1","cents":5}`))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	c.want["account-1"] = total{c.want["account-1"].Payments + 1, c.want["account-1"].Cents + 5}
	c.expectExact(m)
	c.Stop(m)

	if rejected := c.ConsumeAll(name + "-rejected"); len(rejected) > 0 {
		t.Errorf("%d records were rejected, the first as %s", len(rejected), rejected[0].Value)
	}
	got, want := map[string]string{}, map[string]string{}
	for _, r := range c.ConsumeAll(name + "-totals") {
		got[string(r.Key)] = string(r.Value)
	}
	for account, total := range c.want {
		numbers := binary.AppendVarint(binary.AppendVarint(frame(totalID), int64(total.Payments)), int64(total.Cents))
		want[string(avroString(frame(accountID), account))] = string(avroString(numbers, account))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestStartNamesWhatTheRegistryLacks(t *testing.T) {
	empty := srfake.New()
	defer empty.Close()
	pipeline, err := aggregator.Parse("test.yaml", []byte("name: p\nstreams:\n  s: {topic: in, to: {topic: out, format: avro}}"))
	if err != nil {
		t.Fatal(err)
	}
	config := newCluster(t).Config
	config.Advertise = "http://127.0.0.1:1"
	for url, want := range map[string]string{"": "--schema-registry", empty.URL(): `subject "out-value"`} {
		config.Kafka = map[string]string{"schema.registry.url": url}
		if _, err := aggregator.Start(t.Context(), pipeline, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
