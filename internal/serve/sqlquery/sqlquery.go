// Package sqlquery answers a SELECT in SQLite's dialect, in which each store is
// a table with the rows of all its partitions.
//
// Each statement gets an empty database in memory, in which the stores that it
// may read are virtual tables. SQLite checks every condition itself, so all that
// is pushed down to the partitions has one duty: never to drop a row that fits.
package sqlquery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

// MaxStatement is the most bytes that a statement may have.
const MaxStatement = 256 << 10

const defaultAnswer, defaultMemory = 32 << 20, 256 << 20

// Limits bound what statements may cost. A zero field takes its default.
type Limits struct {
	// Time is how long one may run, and also how long it waits for its turn: 15 s.
	Time time.Duration
	// Rows and Answer bound its answer: 100,000 rows and 32 MiB.
	Rows, Answer int
	// Value is the size of the largest text or blob: 4 MiB.
	Value int
	// Memory covers its sorts, temporary tables and joins: 256 MiB. Nothing goes to disk.
	Memory int
	// Shared bounds the Memory of all that run at once. By default each may have its own.
	Shared int
	// Concurrent is how many run at once: 4.
	Concurrent int
}

// Within returns l with defaults that suit a process of so much memory.
func (l Limits) Within(memory int) Limits {
	l.Memory, l.Answer = cmp.Or(l.Memory, min(defaultMemory, memory/4)), cmp.Or(l.Answer, min(defaultAnswer, memory/16))
	l.Shared = cmp.Or(l.Shared, memory/4)
	return l
}

// Request is a statement, and all that it may see.
type Request struct {
	SQL string
	// Params are the values of its placeholders, in order.
	Params []value.Value
	// LongAsText gives SQL the digits of a number that it can't hold, and not the nearest REAL.
	LongAsText bool
	// MayRead reports whether the caller may read a store.
	MayRead func(store string) bool
	// SomeKeys says that Scan leaves out keys that are not the caller's.
	SomeKeys bool
	// Formats may have a registry, which tells the columns of tables.
	Formats *format.Env
	// Scan yields a store's rows as [query.Scan.Rows] does. Its error ends the statement.
	Scan func(ctx context.Context, store *plan.Node, f query.Filter) iter.Seq2[state.Row, error]
}

// Answer is a statement's whole result.
type Answer struct {
	Columns []string
	Rows    [][]value.Value
	// Warnings say where a number may not be the one that was meant.
	Warnings []string
	// Bytes is about what Rows takes in memory.
	Bytes int
}

// Engine runs statements over the stores of one plan. It is safe for concurrent use.
type Engine struct {
	plan   *plan.Plan
	tables []*table
	limits Limits
	turns  chan struct{}
	// claimed is the memory of all running statements.
	claimed *atomic.Int64
}

// WithDefaults fills in the limits that are zero.
func (l Limits) WithDefaults() Limits {
	l.Time = cmp.Or(l.Time, 15*time.Second)
	l.Rows = cmp.Or(l.Rows, 100_000)
	l.Answer = cmp.Or(l.Answer, defaultAnswer)
	l.Value = cmp.Or(l.Value, 4<<20)
	l.Memory = cmp.Or(l.Memory, defaultMemory)
	l.Concurrent = cmp.Or(l.Concurrent, 4)
	l.Shared = cmp.Or(l.Shared, l.Concurrent*l.Memory)
	return l
}

// New returns the engine for p.
func New(p *plan.Plan, l Limits) *Engine {
	l = l.WithDefaults()
	return &Engine{plan: p, tables: tablesOf(p), limits: l, turns: make(chan struct{}, l.Concurrent), claimed: &atomic.Int64{}}
}

// For returns the engine for another plan. It shares its limits with e.
func (e *Engine) For(p *plan.Plan) *Engine {
	return &Engine{plan: p, tables: tablesOf(p), limits: e.limits, turns: e.turns, claimed: e.claimed}
}

// Query runs a statement. Its error is an [*Error], that of r.Scan, or that of ctx.
func (e *Engine) Query(ctx context.Context, r Request) (*Answer, error) {
	if errNoMeter != nil {
		return nil, errNoMeter
	}
	select {
	case e.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(e.limits.Time):
		return nil, errorf(Busy, "this instance runs %d SQL statements at once, and none has ended within %v: try again, or ask another instance", e.limits.Concurrent, e.limits.Time)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, e.limits.Time,
		errorf(OverLimit, "the statement was stopped at the time limit of %v: narrow it by key or window_start, and give a recursive query an end", e.limits.Time))
	defer cancel()

	// SQLite can't be stopped inside one call of a function. The caller needn't
	// wait for that, but the turn stays taken.
	var answer *Answer
	done := make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("a bug in edge's SQL: %v\n%s", p, debug.Stack())
			}
			<-e.turns
			done <- err
		}()
		answer, err = e.answer(ctx, r)
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// answer runs a statement again whenever it has failed for want of something that can be had.
func (e *Engine) answer(ctx context.Context, r Request) (*Answer, error) {
	var err error
	for schema, careful := e.schemaFor(ctx, r), false; err == nil; {
		var answer *Answer
		answer, err = e.attempt(ctx, r, schema, careful)
		if failed, ok := errors.AsType[*Error](err); ok && failed.column != "" {
			err = schema.find(ctx, r, failed)
		} else if errors.Is(err, errLongNumber) && !careful {
			careful, err = true, nil
		} else if err == nil {
			return answer, nil
		}
	}
	return nil, err
}

// attempt runs a statement once. See [reals] for careful.
func (e *Engine) attempt(ctx context.Context, r Request, tables schema, careful bool) (*Answer, error) {
	s := newSession(ctx, e, r)
	s.declared = tables
	defer s.close()
	if careful {
		s.reals.exact = map[float64]value.Value{}
	}
	answer, err := s.run()
	if cause := s.stopped(); cause != nil {
		return nil, cause // SQLite's own error is only its echo.
	}
	return answer, err
}
