package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
)

// training is the work that bench/train profiles: a backlog, live input with queries, and a snapshot.
// Its pipeline and its records are its own, so that no measured figure comes from a profile of itself.
func (b *bench) training(ctx context.Context) error {
	drivers := b.scaled(150_000)
	w := workload{
		name: "training", pipeline: "training", rows: drivers, memory: 512,
		input: input{[]string{"events", "rows"}, taxiDriver, func(i int) message { return taxiRide(i, drivers) }},
	}
	return b.withJob(ctx, edge, w, func(ctx context.Context, j *job) error {
		j.profileFromStart = true
		if err := j.warmUp(ctx, b.scaled(2_500_000)); err != nil {
			return err
		}
		var live errgroup.Group
		live.Go(func() error { return b.kafka.pace(ctx, j.next(b.scaled(50_000)), 5000) })
		for range 8 {
			live.Go(func() error {
				for range b.scaled(5000) {
					if _, err := j.get(ctx, "/stores/drivers/key/"+string(taxiDriver(rand.N(drivers)).key)); err != nil {
						return err
					}
				}
				return nil
			})
		}
		if err := errors.Join(live.Wait(), j.drain(ctx), j.post(ctx, "/snapshots"), j.profile(false)); err != nil {
			return err
		}
		answer, err := j.get(ctx, "/rejected?limit=1")
		if err == nil && !bytes.Contains(answer, []byte(`"rejected":[]`)) {
			return fmt.Errorf("the profile is one of rejecting records: %s", answer)
		}
		return err
	})
}

func taxiDriver(i int) message {
	return message{topic: "rows", key: fmt.Appendf(nil, "cab/%06d", i), value: fmt.Appendf(nil,
		`{"name":"Driver %d","commission":0.%d,"electric":%t}`, i, 15+i%10, i%3 == 0)}
}

// taxiRide favours the first drivers, so that some keys are hot and most are not.
func taxiRide(i, drivers int) message {
	r := rand.New(rand.NewPCG(2024, uint64(i)*0x9e3779b97f4a7c15))
	ended := time.Date(2024, 6, 1, 8, 0, 0, 0, time.UTC).Add(time.Duration(i+r.IntN(5000)) * time.Millisecond)
	status := "paid"
	if r.IntN(8) == 0 {
		status = "cancelled"
	}
	return message{topic: "events", key: taxiDriver(r.IntN(1 + drivers>>r.IntN(12))).key, value: fmt.Appendf(nil,
		`{"ride":%d,"requested":%q,"ended":%d,"rider":%d,"status":%q,"pickup":{"zone":"Z%d","lat":52.%04d,"lon":13.%04d},"metres":%d,"fare":%d.%02d,"note":null,"extras":["%.*s"]}`,
		i, ended.Add(-time.Duration(r.IntN(600))*time.Second).Format(time.RFC3339), ended.UnixMilli(), r.IntN(drivers), status,
		r.IntN(2000), r.IntN(10_000), r.IntN(10_000), 500+r.IntN(20_000), 4+r.IntN(20), r.IntN(100), r.IntN(30), "a child seat and two suitcases")}
}
