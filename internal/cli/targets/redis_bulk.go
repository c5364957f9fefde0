package targets

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/edge/edge/mirror"
)

const (
	// runSize is about the length in bytes of a run, which redis.lua describes. A row's first change rewrites its run.
	runSize   = 2 << 10
	runPrefix = "edge-mirror:run:"
	// stepRows are set by one command. More would hold up other clients, and outgrow the processor's cache.
	stepRows = 1000
)

// These stand before and after an MSETNX of rows, their runs and a receipt, in one
// transaction. They are sent as text: were one unknown, the rows would be set without it.
const (
	// guardScript makes the MSETNX fail if the cursor has moved.
	guardScript = `if redis.call('GET', KEYS[1]) ~= ARGV[1] then redis.call('SET', KEYS[2], 'moved') end return 0`
	// listScript takes ZADD's arguments for the runs, and says whether the rows were set.
	listScript = `local set = redis.call('GET', KEYS[2]) == ''
redis.call('DEL', KEYS[2])
if set then redis.call('ZADD', KEYS[1], unpack(ARGV)) end
return set and 1 or 0`
)

// redisBulk is the state of a first copy. That comes in the order of its keys, and
// would take the server several times as long if it passed through the script.
type redisBulk struct {
	// greatest is the greatest key so far. Only keys beyond it are listed, so runs never overlap.
	greatest string
	// words are the keys and values of a batch, and args point to them, which saves allocating each.
	words []string
	args  []any
}

// admits reports whether the copy's next changes can be listed in runs.
func (r *redisBulk) admits(changes []mirror.Change) bool {
	all := len(changes) > 0
	for i := range changes {
		c := &changes[i]
		if c.Key > r.greatest {
			r.greatest = c.Key
		} else {
			all = false
		}
		all = all && c.Value != nil && strings.IndexByte(c.Key, 0) < 0
	}
	return all
}

// pack adds rows to the batch, and returns their MSETNX and what to ZADD for their runs.
func (r *redisBulk) pack(prefix, receipt string, number int64, rows []mirror.Change) (set, runs []any) {
	size := 0
	for i := range rows {
		size += len(prefix) + len(rows[i].Key) + len(rows[i].Value)
	}
	var text strings.Builder
	text.Grow(size)
	run := append(strconv.AppendInt(make([]byte, 0, 2*runSize), number, 10), 0)
	head, first := len(run), len(r.args)
	r.args = append(r.args, "MSETNX", receipt, "")
	for i := range rows {
		start := text.Len()
		text.WriteString(prefix)
		text.WriteString(rows[i].Key)
		key := text.String()[start:]
		text.Write(rows[i].Value)
		r.words = append(r.words, key, text.String()[start+len(key):])
		r.args = append(r.args, &r.words[len(r.words)-2], &r.words[len(r.words)-1])
		if run = append(append(run, key...), 0); len(run) >= runSize || i == len(rows)-1 {
			r.args = append(r.args, runPrefix+key, string(run))
			runs, run = append(runs, 0, key), run[:head]
		}
	}
	return r.args[first:], runs
}

// putNew sets a batch's rows, and reports whether it has set all. A step does nothing
// if one of its keys exists or the cursor has moved, and then the script tells which it is.
func (r *redisTarget) putNew(ctx context.Context, b mirror.Batch) (done bool, err error) {
	r.bulk.words, r.bulk.args = r.bulk.words[:0], r.bulk.args[:0]
	cursor, index, receipt := r.keys[0], r.keys[3], "edge-mirror:receipt:"+r.prefix
	var steps []*redis.Cmd
	_, err = r.Pipelined(ctx, func(p redis.Pipeliner) error {
		for rows := range slices.Chunk(b.Changes, stepRows) {
			set, runs := r.bulk.pack(r.prefix, receipt, b.Number, rows)
			p.Do(ctx, "MULTI")
			p.Eval(ctx, guardScript, []string{cursor, receipt}, b.OldCursor)
			p.Do(ctx, set...)
			p.Eval(ctx, listScript, []string{index, receipt}, runs...)
			steps = append(steps, p.Do(ctx, "EXEC"))
		}
		return nil
	})
	return err == nil && !slices.ContainsFunc(steps, func(step *redis.Cmd) bool {
		replies, _ := step.Val().([]any)
		return len(replies) != 3 || replies[2] != int64(1)
	}), err
}
