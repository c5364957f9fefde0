package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"syscall"
	"time"
)

// s3Delay is about what a real bucket takes to begin an answer.
const s3Delay = 30 * time.Millisecond

// slowBucket makes the job's next launches reach S3 through a delay, until stop is called.
func (j *job) slowBucket() (stop func(), err error) {
	target, err := url.Parse(os.Getenv("EDGE_S3_ENDPOINT"))
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport, proxy.ErrorLog = loopback.Transport, log.New(io.Discard, "", 0)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if sleep(r.Context(), s3Delay) == nil {
			proxy.ServeHTTP(w, r)
		}
	}))
	j.s3Endpoint = server.URL
	return func() { j.end(syscall.SIGKILL); server.Close() }, nil
}

// firstAnswer compares the time from an empty disk to a right answer at two sizes of state.
func (b *bench) firstAnswer(ctx context.Context) error {
	var run, serve [2]sample
	for i, rows := range []int{20_000_000, 1_000_000} {
		err := b.withJob(ctx, edge, table("first_answer", rows), func(ctx context.Context, j *job) error {
			if err := j.warmUp(ctx, 0); err != nil {
				return err
			}
			stop, err := j.slowBucket()
			if err != nil {
				return err
			}
			defer stop()
			if run[i], err = repeat(b.Runs, func() (float64, error) { return j.timeFirstAnswer(ctx) }); err != nil {
				return err
			}
			j.serving = true
			serve[i], err = repeat(b.Runs, func() (float64, error) { return j.timeFirstAnswer(ctx) })
			return err
		})
		if err != nil {
			return err
		}
	}
	unit, small := fmt.Sprintf("seconds, for %s rows", figure(float64(b.scaled(20_000_000)))), fmt.Sprintf("edge with %s", figure(float64(b.scaled(1_000_000))))
	b.add(compare("first_answer", unit, 1/1.5, less, run[0], run[1], small))
	b.add(compare("first_answer_serve", unit, 1/1.5, less, serve[0], serve[1], small))
	return nil
}

func (j *job) timeFirstAnswer(ctx context.Context) (float64, error) {
	j.end(syscall.SIGTERM)
	if err := j.launch(); err != nil {
		return 0, err
	}
	r := j.row(rand.N(j.rows))
	err := j.until(ctx, 5*time.Millisecond, func() error { return j.checkRow(ctx, r) })
	took := time.Since(j.began).Seconds()
	j.logf("the first answer of %d rows in %.2f s", j.rows, took)
	return took, err
}

// update is the i'th change to a table that has been loaded.
func (w workload) update(i int) record {
	r := draw(seed+2, i)
	r.key, r.at = r.key%w.rows, firstEvent
	return r
}

// sendUpdates makes n more changes to the table.
func (j *job) sendUpdates(ctx context.Context, n int) error {
	j.updated += n
	if err := j.b.kafka.stage(ctx, j.records(j.updated-n, j.updated, func(i int) message { return j.update(i).to("rows") })); err != nil {
		return err
	}
	return j.b.kafka.release(ctx)
}

// restoreWithTail kills each side at a random moment under steady updates, and
// times its successor from an empty disk: until every partition runs, and until each shows its last update.
func (b *bench) restoreWithTail(ctx context.Context) error {
	w, running, current := table("restore_with_tail", 10_000_000), map[side]sample{}, map[side]sample{}
	var same agreement
	for _, s := range b.allowed(edge, streamsRocksDB) {
		moments := rand.New(rand.NewPCG(seed, 0)) // the same for both sides
		err := b.withJob(ctx, s, w, func(ctx context.Context, j *job) error {
			stop, err := j.slowBucket()
			if err != nil {
				return err
			}
			defer stop()
			j.commitInterval = liveCommitInterval
			if err := j.warmUp(ctx, 0); err != nil {
				return err
			}
			j.profileFromStart = true
			// At this pace a partition takes a snapshot about every 16 s, so the tail may have any length. A trial hurries.
			spell := func() time.Duration {
				return time.Duration(16 * (1 + moments.Float64()) * min(10*b.Scale, 1) * float64(time.Second))
			}
			for range b.Runs {
				runs, shows, err := j.killAndRestore(ctx, spell())
				if err != nil {
					return err
				}
				running[s], current[s] = append(running[s], runs), append(current[s], shows)
			}
			return same.check(ctx, j)
		})
		if err != nil {
			return err
		}
	}
	unit := fmt.Sprintf("seconds, for %s rows", figure(float64(b.scaled(w.rows))))
	b.add(compare(w.name, unit, 10, less, running[edge], running[streamsRocksDB], streamsRocksDB.words))
	b.add(compare("restore_caught_up", unit, 0, less, current[edge], current[streamsRocksDB], streamsRocksDB.words))
	return nil
}

// killAndRestore first sends 20,000 updates a second for a spell.
func (j *job) killAndRestore(ctx context.Context, spell time.Duration) (running, current float64, _ error) {
	const step, perStep = 200 * time.Millisecond, 4000
	began := time.Now()
	for i := range int(spell / step) {
		if err := errors.Join(j.sendUpdates(ctx, perStep), sleep(ctx, time.Until(began.Add(time.Duration(i+1)*step)))); err != nil {
			return 0, 0, err
		}
	}
	j.end(syscall.SIGKILL)
	if err := errors.Join(j.b.kafka.bury(ctx, j), j.sendUpdates(ctx, 100*partitions), j.launch()); err != nil {
		return 0, 0, err
	}
	if err := j.until(ctx, 20*time.Millisecond, func() error { _, err := j.get(ctx, "/readyz"); return err }); err != nil {
		return 0, 0, err
	}
	running = time.Since(j.began).Seconds()
	for _, r := range lastOfEach(j.updated, j.update) {
		err := j.until(ctx, 20*time.Millisecond, func() error {
			if err := j.checkRow(ctx, r); err != nil {
				return errors.New(err.Error()) // An older value is right until the update is processed.
			}
			return nil
		})
		if err != nil {
			return 0, 0, err
		}
	}
	current = time.Since(j.began).Seconds()
	j.logf("%d rows and a tail run after %.2f s, and have caught up after %.2f s", j.rows, running, current)
	return running, current, j.profile(false)
}
