package dev

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/edge/edge/internal/codec/inputfile"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/routing"
)

//go:embed shop.yaml
var demoPipeline []byte

const (
	demoTopic   = "orders"
	demoHistory = 30 * time.Minute
	demoTick    = 500 * time.Millisecond
	// meanGap is the time between orders.
	meanGap = 150 * time.Millisecond
	// Trade swells and ebbs once in each tide.
	tide = 17 * time.Minute
)

// Repeats weight the choice.
var (
	countries = []string{"US", "US", "US", "US", "DE", "DE", "DE", "GB", "GB", "FR", "FR", "JP", "BR", "IN"}
	products  = []struct{ name, price string }{
		{"coffee", "12.90"}, {"coffee", "12.90"}, {"coffee", "12.90"}, {"filters", "3.49"}, {"filters", "3.49"},
		{"tea", "7.50"}, {"tea", "7.50"}, {"mug", "9.95"}, {"kettle", "44.00"}, {"grinder", "89.99"},
	}
)

// shop invents orders. They are keyed by customer, so grouping them by country
// or product crosses instances.
type shop struct {
	random *rand.Rand
	next   time.Time
	orders int
}

func newShop(now time.Time) *shop {
	return &shop{random: rand.New(rand.NewPCG(1, 2)), next: now.Add(-demoHistory)}
}

// ordersUntil returns those placed since the last call.
func (s *shop) ordersUntil(now time.Time) []inputfile.Record {
	var records []inputfile.Record
	for ; s.next.Before(now); s.next = s.next.Add(s.gap()) {
		s.orders++
		number := s.random.IntN(2000)
		customer, product := fmt.Sprintf("c%04d", number), products[s.random.IntN(len(products))]
		status := "paid"
		if s.random.IntN(20) == 0 {
			status = "declined"
		}
		// A few orders go wrong, so that there are rejections to look at.
		placed, price, end := s.next, product.price, "}"
		switch {
		case s.orders%401 == 0:
			placed = placed.Add(-5 * time.Minute)
		case s.orders%997 == 0:
			price = `"n/a"`
		case s.orders%1499 == 0:
			end = ""
		}
		records = append(records, inputfile.Record{
			Key: []byte(customer), Partition: routing.PartitionOf(customer, topicPartitions),
			Time: s.next.UnixMilli(), HasTime: true,
			Value: fmt.Appendf(nil, `{"id":%d,"placed_at":%q,"customer":%q,"country":%q,"product":%q,"price":%s,"quantity":%d,"status":%q%s`,
				s.orders, eventtime.Format(placed.UnixMilli()), customer, countries[number%len(countries)],
				product.name, price, 1+s.random.IntN(3), status, end),
		})
	}
	return records
}

// gap returns the time until the next order.
func (s *shop) gap() time.Duration {
	busy := 1 + 0.35*math.Sin(2*math.Pi*float64(s.next.UnixNano()%int64(tide))/float64(tide))
	return time.Duration(s.random.ExpFloat64() * float64(meanGap) / busy)
}

// trade produces orders as they are placed, until ctx ends.
func (s *shop) trade(ctx context.Context, client *kgo.Client) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(demoTick):
			if err := produce(ctx, client, demoTopic, s.ordersUntil(now)); err != nil {
				return err
			}
		}
	}
}

func demoExamples(urls []string) []example {
	first, last := urls[0], urls[len(urls)-1]
	return []example{
		{"Revenue in Germany by the minute (any instance redirects to the key's owner)",
			fmt.Sprintf("curl -L '%s/stores/revenue/key/DE?from=-5m'", first)},
		{"The last 15 minutes as one row",
			fmt.Sprintf("curl -L '%s/stores/revenue/key/DE?from=-15m&rollup=all'", last)},
		{"Every product, gathered from all instances",
			fmt.Sprintf("curl -H 'Accept: text/csv' %s/stores/products/rows", first)},
		{"Place an order of your own, and read it back",
			fmt.Sprintf(`curl %s/topics/orders -d '{"placed_at":'$(date +%%s)',"customer":"me","country":"NZ","product":"teapot","price":24.5,"quantity":2,"status":"paid"}'`+
				"\ncurl -L '%s/stores/products/key/teapot?fresh=true'", first, last)},
		statusExample(first),
	}
}
