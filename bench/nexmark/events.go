// Package nexmark generates the events of the Nexmark benchmark, an auction site.
// Its 23 queries are the pipelines in the folder queries, each with a node `result`.
package nexmark

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
)

// Queries is how many there are, from q0 on.
const Queries = 23

// Topics are those that the queries read. The last is q13's fixed table.
var Topics = []string{"person", "auction", "bid", "side"}

// Config says what to generate. The same one gives the same events.
type Config struct {
	Seed   uint64
	Events int
	Rate   int // events in a second of event time
	// Pause is how many milliseconds pass after every 500 events, so that a few span days.
	Pause int64
}

// An Event is a record of one of the Topics, as JSON.
type Event struct {
	Topic string
	Time  int64
	Value []byte
}

const (
	start   = 1_735_689_600_000 // 2025-01-01
	firstID = 1000
	// Of each 50 events, one is a person, three are auctions and the rest are bids.
	round, auctionsInRound = 50, 3
	sideRows               = 10_000
)

// Generate yields the fixed table, and then the events in order of time.
func Generate(c Config) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		for key := range min(sideRows, firstID+c.Events) {
			if !yield(Event{"side", start, fmt.Appendf(nil, `{"key":%d,"value":"entry %[1]d"}`, key)}) {
				return
			}
		}
		g := generator{Rand: rand.New(rand.NewPCG(c.Seed, 0))}
		for i := range int64(c.Events) {
			t, next := start+i*1000/int64(c.Rate)+i/500*c.Pause, g.bid
			if i%round == 0 {
				next = g.person
			} else if i%round <= auctionsInRound {
				next = g.auction
			}
			if !yield(next(t)) {
				return
			}
		}
	}
}

// Closing returns an event of each topic with a clock, an hour after a time, which closes
// the windows that were open then. They join nothing, not even those of another n.
func Closing(after int64, n int) []Event {
	t := after + 3_600_000 + int64(n)
	return []Event{
		{"person", t, fmt.Appendf(nil, `{"id":%d,"name":"last","city":"Casper","state":"WY","dateTime":%d}`, 100+n, t)},
		{"auction", t, fmt.Appendf(nil, `{"id":%d,"itemName":"last","dateTime":%d,"expires":%d,"seller":0,"category":0}`, 200+n, t, t+1000)},
		{"bid", t, fmt.Appendf(nil, `{"auction":%d,"bidder":0,"price":1,"channel":"last","url":"https://example.com/a/b/c/","dateTime":%d,"extra":"last"}`, 300+n, t)},
	}
}

// WriteFiles writes the events to a file of JSON lines for each topic, such as bid.jsonl.
func WriteFiles(dir string, c Config) (err error) {
	writers := map[string]*bufio.Writer{}
	for _, topic := range Topics {
		file, failure := os.Create(filepath.Join(dir, topic+".jsonl"))
		if failure != nil {
			return failure
		}
		writers[topic] = bufio.NewWriter(file)
		defer func() { err = errors.Join(err, writers[topic].Flush(), file.Close()) }()
	}
	for e := range Generate(c) {
		if _, err := writers[e.Topic].Write(append(e.Value, '\n')); err != nil {
			return err
		}
	}
	return nil
}

type generator struct {
	*rand.Rand
	people, auctions int // so far
}

func (g *generator) person(t int64) Event {
	id := firstID + g.people
	g.people++
	places := [][2]string{{"Portland", "OR"}, {"Boise", "ID"}, {"Fresno", "CA"}, {"Tacoma", "WA"}, {"Tucson", "AZ"}, {"Casper", "WY"}}
	place := places[g.IntN(len(places))]
	return Event{"person", t, fmt.Appendf(nil,
		`{"id":%d,"name":"%s %s","emailAddress":"%s@example.com","creditCard":"card %012d","city":%q,"state":%q,"dateTime":%d,"extra":%q}`,
		id, g.word(5), g.word(8), g.word(7), g.Int64N(1e12), place[0], place[1], t, g.word(60))}
}

func (g *generator) auction(t int64) Event {
	id, initial := firstID+g.auctions, g.price()
	g.auctions++
	// It lasts under a minute. Up to a Rate of 1000, the id keeps two from closing in the same millisecond.
	expires := (t/4000+2+g.Int64N(13))*4000 + int64(id%4000)
	return Event{"auction", t, fmt.Appendf(nil,
		`{"id":%d,"itemName":%q,"description":%q,"initialBid":%d,"reserve":%d,"dateTime":%d,"expires":%d,"seller":%d,"category":%d,"extra":%q}`,
		id, g.word(12), g.word(80), initial, initial+g.price(), t, expires, g.recent(g.people, 1000), 10+g.IntN(5), g.word(200))}
}

func (g *generator) bid(t int64) Event {
	channel, query := []string{"Apple", "Google", "Facebook", "Baidu"}[g.IntN(4)], "query=1"
	if g.IntN(2) == 0 {
		number := g.IntN(100)
		channel = fmt.Sprint("channel-", number)
		if number%10 != 0 {
			query += fmt.Sprint("&channel_id=", number)
		}
	}
	return Event{"bid", t, fmt.Appendf(nil,
		`{"auction":%d,"bidder":%d,"price":%d,"channel":%q,"url":"https://example.com/%s/%s/%s/item.htm?%s","dateTime":%d,"extra":%q}`,
		g.recent(g.auctions, 100), g.recent(g.people, 1000), g.price(), channel, g.word(4), g.word(4), g.word(4), query, t, g.word(30))}
}

// recent picks an id among the latest of count, or one that is yet to come. Half the time it is a hot one.
func (g *generator) recent(count, among int) int {
	const hotFor, ahead = 20, 3
	if g.IntN(2) == 0 {
		return firstID + (count-1)/hotFor*hotFor
	}
	among = min(among, count)
	return firstID + count - among + g.IntN(among+ahead)
}

// price is in cents, evenly spread over six powers of ten, and round enough for ties.
func (g *generator) price() int64 { return int64(100 * math.Pow(10, float64(g.IntN(600))/100)) }

func (g *generator) word(letters int) string {
	word := make([]byte, letters)
	for i := range word {
		word[i] = byte('a' + g.IntN(26))
	}
	return string(word)
}
