package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/labstack/echo/v4"
	"golang.org/x/sync/errgroup"
)

const connections = 32

// serveNothing is the ceiling for a query: Echo on the same route, with no work and no body.
func serveNothing(address string) error {
	e := echo.New()
	e.GET("/stores/:store/key/:key", func(c echo.Context) error { return c.NoContent(http.StatusOK) })
	return http.ListenAndServe(address, e)
}

func launchNothing() (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	address, err := freeAddress()
	if err != nil {
		return nil, err
	}
	return launch(address, nil, self, "--nothing", address)
}

// load is the outcome of one spell of queries.
type load struct{ perSecond, microsEach float64 }

func (b *bench) query(ctx context.Context) error {
	nothing, err := launchNothing()
	if err != nil {
		return err
	}
	defer nothing.end(syscall.SIGKILL)
	spell := time.Duration(max(5*min(b.Scale, 1), 0.2) * float64(time.Second))
	return b.withJob(ctx, edge, table("query", 1_000_000), func(ctx context.Context, j *job) error {
		if err := errors.Join(nothing.await(ctx, keyPath(record{})), j.warmUp(ctx, 0)); err != nil {
			return err
		}
		var ours, ceiling []load
		for range 1 + b.Runs { // the first is a warm-up
			if err := j.profile(true); err != nil {
				return err
			}
			real, err := j.hammer(ctx, j.process, spell)
			if err = errors.Join(err, j.profile(false)); err != nil {
				return err
			}
			empty, err := j.hammer(ctx, nothing, spell)
			if err != nil {
				return err
			}
			j.logf("%.0f a second, against %.0f", real.perSecond, empty.perSecond)
			ours, ceiling = append(ours, real), append(ceiling, empty)
		}
		rate, each := func(l load) float64 { return l.perSecond }, func(l load) float64 { return l.microsEach }
		b.add(compare("query", "queries a second", 0.8, more, of(ours[1:], rate), of(ceiling[1:], rate), "An empty handler"))
		b.note("query: µs of the server's CPU for each (the peer is the empty handler)", of(ours[1:], each), of(ceiling[1:], each))
		return nil
	})
}

// hammer asks a server for random rows of the job's table, as fast as it answers.
func (j *job) hammer(ctx context.Context, server *process, spell time.Duration) (load, error) {
	var m meter
	var answered atomic.Int64
	var group errgroup.Group
	cpu, began := m.cpu(server.pid()), time.Now()
	for range connections {
		group.Go(func() error {
			conn, err := net.Dial("tcp", server.address)
			if err != nil {
				return err
			}
			defer conn.Close()
			if err := conn.SetDeadline(began.Add(spell + time.Minute)); err != nil {
				return err
			}
			var request []byte
			for in := bufio.NewReader(conn); time.Since(began) < spell && ctx.Err() == nil; answered.Add(1) {
				r := j.row(rand.IntN(j.rows))
				request = r.appendKey(append(request[:0], "GET /stores/results/key/"...))
				request = append(append(append(request, " HTTP/1.1\r\nHost: "...), server.address...), "\r\n\r\n"...)
				if _, err := conn.Write(request); err != nil {
					return err
				}
				body, err := readAnswer(in)
				if err != nil {
					return err
				}
				if server == j.process && !bytes.Contains(body, r.value()) {
					return fmt.Errorf("%w: %s is %s, not %s", errWrong, r.keyText(), body, r.value())
				}
			}
			return ctx.Err()
		})
	}
	m.keep(group.Wait())
	n, wall := float64(answered.Load()), time.Since(began).Seconds()
	cpu = m.cpu(server.pid()) - cpu
	return load{n / wall, cpu * 1e6 / n}, m.err
}

// readAnswer returns a short body, valid until the next read. net/http's client
// costs as much as a server; on shared cores that would pull any ratio toward 1.
func readAnswer(in *bufio.Reader) ([]byte, error) {
	line, err := in.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 200")) {
		return nil, fmt.Errorf("a query got %q", line)
	}
	length := -1
	for err == nil && len(line) > len("\r\n") {
		line, err = in.ReadSlice('\n')
		if digits, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok && err == nil {
			length, err = strconv.Atoi(string(bytes.TrimSpace(digits)))
		}
	}
	if err != nil {
		return nil, err
	}
	body, err := in.Peek(length)
	if err != nil {
		return nil, fmt.Errorf("an answer of length %d: %w", length, err)
	}
	_, err = in.Discard(length)
	return body, err
}
