// Command generate writes Nexmark's events as person.jsonl, auction.jsonl, bid.jsonl and side.jsonl.
package main

import (
	"flag"
	"log"

	"github.com/edge/edge/bench/nexmark"
)

func main() {
	var c nexmark.Config
	dir := flag.String("dir", ".", "the directory to write to")
	flag.IntVar(&c.Events, "events", 1_000_000, "how many events")
	flag.IntVar(&c.Rate, "rate", 10_000, "events in a second of event time")
	flag.Uint64Var(&c.Seed, "seed", 1, "the same seed gives the same events")
	flag.Parse()
	if c.Rate < 1 || c.Events < 0 {
		log.Fatal("-rate must be at least 1, and -events at least 0")
	}
	if err := nexmark.WriteFiles(*dir, c); err != nil {
		log.Fatal(err)
	}
}
