package restore

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/codec/changelog"
	"github.com/edge/edge/internal/kafka/broker"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/internal/lang/grow"
	"github.com/edge/edge/state"
)

// ErrNotWhole says that a base and the changelog after it do not add up to the
// last checkpoint. Another base may.
var ErrNotWhole = errors.New("the restored rows are not whole")

// Replay applies changelog records to a file, and proves the result whole.
//
// While each checkpoint follows the last by number, and comes with as many rows
// as it counts, nothing is missing and each is applied as a batch. Compaction or
// trimming breaks that chain. Rows then go into the file unserved until the end
// of the log, where their hashes must add up to the last checkpoint's sum.
// Earlier checkpoints prove nothing: a row of theirs may be compacted away in
// favour of a later one.
type Replay struct {
	atStep  func(string) error
	file    *File
	lineage string
	Limit   int // on the bytes of pending

	last     state.Checkpoint // the newest seen, applied or not
	rows     int              // read since then
	broken   bool             // some record since the base is missing
	trimmed  string           // names the offsets that the log no longer has, if any
	awaiting bool             // no checkpoint has come since those
	Replayed int64

	pending []state.Change
	size    int
}

// Replay starts at the open file's checkpoint, in the changelog with the given id.
func (d *Disk) Replay(lineage string, limit int) *Replay {
	return &Replay{atStep: d.cfg.AtStep, file: d.file, lineage: lineage, Limit: limit, last: d.file.Store.Checkpoint()}
}

// Skip notes that the offsets [from, to) are gone from the log.
func (r *Replay) Skip(from, to int64) {
	if marker := r.last.Changelog.Next; r.last.Number > 0 && to <= marker+1 {
		return // only the commit marker after the checkpoint
	}
	r.trimmed, r.awaiting = fmt.Sprintf("offsets %d to %d have been deleted from the changelog", from, to-1), true
}

// Add takes in the next record.
func (r *Replay) Add(record *fetch.Record) error {
	decoded, err := changelog.Decode(record.Key, record.Value)
	if err != nil {
		return broker.Stopf("offset %d of topic %q: %w", record.Offset, record.Topic, err)
	}
	r.Replayed++
	if c := decoded.Checkpoint; c != nil {
		c.Changelog = state.Mark{TopicID: r.lineage, Next: record.Offset + 1}
		return r.reach(*c)
	}
	r.rows++
	i := slices.IndexFunc(r.pending, func(c state.Change) bool { return c.Table == decoded.Table })
	if i < 0 {
		i, r.pending = len(r.pending), append(r.pending, state.Change{Table: decoded.Table})
	}
	r.pending[i].Rows = append(grow.For(r.pending[i].Rows, 1), decoded.Row)
	const rowOverhead = 128
	r.size += rowOverhead + len(record.Key) + len(record.Value)
	if r.size > r.Limit {
		return r.load()
	}
	return nil
}

func (r *Replay) reach(c state.Checkpoint) error {
	if c.Number != r.last.Number+1 || c.Records != r.rows {
		r.broken = true
	}
	r.last, r.rows, r.awaiting = c, 0, false
	if r.broken {
		return nil
	}
	return r.apply()
}

// Finish is called at the end of the log's committed records. It leaves the
// file at the last checkpoint, or says why it cannot.
func (r *Replay) Finish() error {
	switch {
	case r.awaiting:
		return r.notWhole("no checkpoint is left after them")
	case r.rows > 0:
		return r.notWhole("the changelog ends in rows without a checkpoint")
	case !r.broken:
		r.file.setWhole(true)
		return nil
	}
	if err := r.load(); err != nil {
		return err
	}
	sum, err := r.file.Store.Sum()
	if err != nil {
		return err
	}
	if sum != r.last.Sum {
		return r.notWhole(fmt.Sprintf("their hashes do not add up to checkpoint %d", r.last.Number))
	}
	r.broken, r.trimmed = false, ""
	return r.apply()
}

func (r *Replay) notWhole(why string) error {
	if r.trimmed != "" {
		why = r.trimmed + ", and " + why
	}
	return fmt.Errorf("%w: %s", ErrNotWhole, why)
}

// Unbroken reports whether each checkpoint so far has followed the last.
func (r *Replay) Unbroken() bool { return !r.broken && !r.awaiting }

// Settled reports whether the file is whole, and at the newest checkpoint read.
func (r *Replay) Settled() bool { return r.Unbroken() && r.rows == 0 && r.file.whole }

func (r *Replay) apply() error {
	if err := r.file.Apply(&state.Batch{Changes: r.take(), Checkpoint: r.last}); err != nil {
		return err
	}
	r.file.setWhole(true)
	return nil
}

func (r *Replay) load() error {
	if err := r.file.load(r.take()); err != nil {
		return err
	}
	return r.atStep(Loaded)
}

func (r *Replay) take() []state.Change {
	changes := r.pending
	r.pending, r.size = nil, 0
	return changes
}
