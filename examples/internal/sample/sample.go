// Package sample makes up the data of the examples. The same seed and end give
// the same records.
package sample

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// Topics holds a generator for each topic that an example reads.
var Topics = map[string]func(seed uint64, until time.Time) []any{
	"readings":      untyped(Readings),
	"page-views":    untyped(PageViews),
	"card-attempts": untyped(CardAttempts),
	"usage":         untyped(Usage),
	"latencies":     untyped(Latencies),
	"customers":     untyped(func(seed uint64, _ time.Time) []Change[Customer] { return NewShop(seed).Customers.Changes }),
	"orders":        untyped(func(seed uint64, _ time.Time) []Change[Order] { return NewShop(seed).Orders.Changes }),
	"order-lines":   untyped(func(seed uint64, _ time.Time) []Change[Line] { return NewShop(seed).Lines.Changes }),
}

func untyped[T any](generate func(uint64, time.Time) []T) func(uint64, time.Time) []any {
	return func(seed uint64, until time.Time) (records []any) {
		for _, record := range generate(seed, until) {
			records = append(records, record)
		}
		return records
	}
}

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

// upTo returns whole seconds, less than limit.
func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.Int64N(int64(limit))).Truncate(time.Second)
}

func (d dice) oneOf(texts ...string) string { return texts[d.IntN(len(texts))] }

// Hundredths spells n/100 exactly.
func Hundredths(n int) json.Number { return json.Number(fmt.Sprintf("%d.%02d", n/100, n%100)) }

// A Reading is one pump's temperature.
type Reading struct {
	Device  string    `json:"device"`
	At      time.Time `json:"at"`
	Celsius float64   `json:"celsius"`
}

// Readings covers two hours. pump-03 is silent for 20 minutes, and pump-07 for the last 40.
func Readings(seed uint64, until time.Time) (readings []Reading) {
	d := newDice(seed)
	for ago := 120; ago > 0; ago-- {
		for pump := 1; pump <= 12; pump++ {
			if pump == 3 && 70 < ago && ago <= 90 || pump == 7 && ago <= 40 {
				continue
			}
			at := until.Add(-time.Duration(ago)*time.Minute + d.upTo(20*time.Second))
			readings = append(readings, Reading{fmt.Sprintf("pump-%02d", pump), at, float64(550+10*pump+d.IntN(60)) / 10})
		}
	}
	return readings
}

// A PageView is one page that a visitor opened.
type PageView struct {
	Visitor string    `json:"visitor"`
	Page    string    `json:"page"`
	At      time.Time `json:"at"`
	Bot     bool      `json:"bot"`

	arrives time.Time
}

// PageViews covers a day. One view in ten arrives up to 50 minutes late.
func PageViews(seed uint64, until time.Time) (views []PageView) {
	d := newDice(seed)
	for visitor := range 40 {
		at := until.Add(-24*time.Hour + d.upTo(3*time.Hour))
		for page := "/"; at.Before(until); {
			view := PageView{fmt.Sprintf("visitor-%02d", visitor), page, at, visitor >= 38, at}
			if d.IntN(10) == 0 {
				view.arrives = at.Add(d.upTo(50 * time.Minute))
			}
			views = append(views, view)
			at, page = at.Add(time.Second+d.upTo(25*time.Minute)), d.oneOf("/pricing", "/docs", "/docs", "/blog", "/cart", "/checkout")
			if d.IntN(4) == 0 {
				at, page = at.Add(time.Hour+d.upTo(6*time.Hour)), d.oneOf("/", "/", "/blog", "/pricing")
			}
		}
	}
	slices.SortStableFunc(views, func(a, b PageView) int { return a.arrives.Compare(b.arrives) })
	return views
}

// A CardAttempt is one try to pay.
type CardAttempt struct {
	ID       int         `json:"id"`
	Card     string      `json:"card"`
	At       time.Time   `json:"at"`
	Amount   json.Number `json:"amount"`
	Approved bool        `json:"approved"`
}

// CardAttempts covers six hours of ordinary cards, and three with a story.
func CardAttempts(seed uint64, until time.Time) (attempts []CardAttempt) {
	d := newDice(seed)
	try := func(card string, at time.Time, cents int, approved bool) {
		attempts = append(attempts, CardAttempt{len(attempts) + 1, card, at, Hundredths(cents), approved})
	}
	for card := range 50 {
		for at := until.Add(-6*time.Hour + d.upTo(time.Hour)); at.Before(until); at = at.Add(6*time.Minute + d.upTo(time.Hour)) {
			try(fmt.Sprintf("card-%02d", card), at, 200+d.IntN(15000), d.IntN(10) > 0)
		}
	}
	for i := range 4 {
		at := until.Add(-2*time.Hour + time.Duration(i)*2*time.Minute)
		try("card-spree", at, 64990, true)
		try("card-guessed", at.Add(time.Hour), 9900, i == 3)
	}
	try("card-retried", until.Add(-3*time.Hour), 150000, true)
	attempts = append(attempts, attempts[len(attempts)-1])
	slices.SortStableFunc(attempts, func(a, b CardAttempt) int { return a.At.Compare(b.At) })
	return attempts
}

// A Transfer is some data that an account has used.
type Transfer struct {
	ID        int         `json:"id"`
	Account   string      `json:"account"`
	At        time.Time   `json:"at"`
	Gigabytes json.Number `json:"gigabytes"`
}

// Usage covers a hundred days. One transfer in twenty is reported twice.
func Usage(seed uint64, until time.Time) (usage []Transfer) {
	d := newDice(seed)
	for at := until.AddDate(0, 0, -100); at.Before(until); at = at.Add(d.upTo(4 * time.Hour)) {
		transfer := Transfer{len(usage) + 1, d.oneOf("acme", "acme", "acme", "globex", "globex", "initech"), at, Hundredths(d.IntN(300))}
		usage = append(usage, transfer)
		if d.IntN(20) == 0 {
			usage = append(usage, transfer)
		}
	}
	return usage
}

// A Latency is how long a service took to answer a probe.
type Latency struct {
	Service string    `json:"service"`
	At      time.Time `json:"at"`
	Ms      float64   `json:"ms"`
}

// Latencies covers two hours of services that slowly get slower. Each has one
// spike, to about three times its usual: 80, 60 and 40 minutes before the end.
func Latencies(seed uint64, until time.Time) (samples []Latency) {
	d := newDice(seed)
	services := []struct {
		name     string
		ms       float64
		spikeAgo time.Duration
	}{{"auth", 20, 80 * time.Minute}, {"search", 120, time.Hour}, {"reports", 900, 40 * time.Minute}}
	for ago := 2 * time.Hour; ago > 0; ago -= 20 * time.Second {
		for _, s := range services {
			factor := 1 - ago.Hours()/10 + d.Float64()/5
			if ago == s.spikeAgo {
				factor = 3
			}
			samples = append(samples, Latency{s.name, until.Add(-ago), math.Round(s.ms*factor*10) / 10})
		}
	}
	return samples
}
