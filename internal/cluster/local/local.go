// Package local runs a pipeline with no broker: one engine, and a SQLite file
// in a temporary directory, so that state may still outgrow memory.
package local

import (
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// storeShare is how many batches' worth of memory the temporary file's caches get.
const storeShare = 8

// Pipeline is a running plan. It belongs to one goroutine.
type Pipeline struct {
	*engine.Engine
	plan   *plan.Plan
	dir    string
	store  *sqlitestore.Store
	reject func(json []byte)
}

// Open starts cfg.Plan from nothing, as the only partition. Rejected records go to reject.
func Open(cfg engine.Config, reject func(json []byte)) (_ *Pipeline, err error) {
	p := &Pipeline{plan: cfg.Plan, reject: reject}
	if p.dir, err = os.MkdirTemp("", "edge-"); err != nil {
		return nil, fmt.Errorf("%w: set TMPDIR to a directory with room for the state", err)
	}
	p.store, err = sqlitestore.Open(filepath.Join(p.dir, "0.sqlite"), engine.Tables(cfg.Plan), sqlitestore.Options{Memory: storeShare * cfg.Memory})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(p.dir))
	}
	cfg.Partitions, cfg.Store = 1, p.store
	p.Engine, err = engine.New(cfg)
	for format.Supply(err) {
		p.Engine, err = engine.New(cfg)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// Close deletes the state.
func (p *Pipeline) Close() error { return errors.Join(p.store.Close(), os.RemoveAll(p.dir)) }

// Send processes a record, and commits if the batch is full.
func (p *Pipeline) Send(in *engine.Input) error {
	err := p.Process(in)
	for err != nil && format.Supply(err) {
		err = p.Process(in)
	}
	for err == nil && p.Full() {
		err = p.step()
	}
	return err
}

// Settle commits until all that was sent is reflected.
func (p *Pipeline) Settle() error {
	for {
		if err := p.step(); err != nil || !p.Busy() {
			return err
		}
	}
}

// step ends the batch, and commits it.
func (p *Pipeline) step() error {
	batch, err := p.Freeze(true)
	if err != nil || batch == nil {
		return err
	}
	return p.commit(batch)
}

func (p *Pipeline) commit(batch *state.Batch) error {
	batch.Checkpoint.Number = p.store.Checkpoint().Number + 1
	if err := p.store.Apply(batch); err != nil {
		return err
	}
	p.Committed()
	for _, send := range batch.Sends {
		if send.Topic == p.plan.Rejected() {
			p.reject(send.Value)
		}
	}
	return nil
}

// Finish lets the watermark pass every time, so that all that was held comes out.
func (p *Pipeline) Finish() error {
	for _, topic := range p.plan.Subscriptions() {
		p.AddPartition(topic, 0)
		p.AdvanceTo(topic, engine.Forever)
	}
	return p.Settle()
}

// Store holds the committed rows.
func (p *Pipeline) Store() *sqlitestore.Store { return p.store }

// Rows yields a table's committed rows in order.
func (p *Pipeline) Rows(table string) iter.Seq2[state.Row, error] {
	const pageSize = 1000
	return func(yield func(state.Row, error) bool) {
		for from := state.First; ; {
			page, err := p.store.Select(table, sqlitestore.Filter{From: from, To: state.End}, pageSize)
			if err != nil {
				yield(state.Row{}, err)
				return
			}
			for _, row := range page {
				if !yield(row, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			from = page[pageSize-1].Next()
		}
	}
}

// Report tells what became of the records so far committed.
func (p *Pipeline) Report() (engine.Report, error) {
	return engine.ReportOf(p.plan, p.store.Checkpoint())
}
