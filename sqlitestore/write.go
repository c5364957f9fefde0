package sqlitestore

import (
	"maps"
	"slices"
	"time"

	"github.com/edge/edge/internal/codec/sqlite"
	"github.com/edge/edge/internal/engine/hashindex"
	"github.com/edge/edge/internal/engine/layer"
	"github.com/edge/edge/state"
)

// maxTrail is about how far a busy store's file trails, and so how much a crash replays.
const maxTrail = 30 * time.Second

// leastFlush is how many rows of past windows are worth a flush.
const leastFlush = 2000

// Apply takes in a batch that Kafka has committed. It flushes if memory is
// full, or mostly holds past windows, or the file has trailed for long. If that
// fails, the batch is still applied, reads are right, and the next call tries again.
func (s *Store) Apply(b *state.Batch) error { return s.take(b.Changes, &b.Checkpoint) }

// Load takes in rows that are not yet at a checkpoint, as a replay of a
// compacted changelog gives them. An ID may repeat, and its last row counts.
// Until the next Apply the store is unfinished: it can't be frozen or reopened.
func (s *Store) Load(changes []state.Change) error { return s.take(changes, nil) }

func (s *Store) take(changes []state.Change, checkpoint *state.Checkpoint) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.writable(); err != nil {
		return s.failed("write", err)
	}
	changes, err := s.withEntries(changes)
	if err != nil {
		return err
	}
	finishes := s.unfinished && checkpoint != nil

	s.view.Lock()
	for _, change := range changes {
		front := state.End.Window
		for i, row := range change.Rows {
			if i%hashindex.Ahead == 0 {
				s.layer.PrefetchRows(change.Table, change.Rows[i:])
			}
			s.layer.Put(change.Table, row)
			if !row.Deleted() {
				front = min(front, row.Window)
			}
		}
		if front != state.End.Window && !isIndex(change.Table) {
			s.fronts[change.Table] = front
		}
	}
	s.unfinished = checkpoint == nil
	if !s.unfinished {
		s.checkpoint = *checkpoint
	}
	s.view.Unlock()
	s.fitCache()

	now := s.now()
	if s.dirtySince.IsZero() {
		s.dirtySince = now
	}
	if finishes || s.layer.Size() > s.budget.layer || now.Sub(s.dirtySince) >= maxTrail || s.mostlyPast() {
		return s.failed("write", s.flush())
	}
	return nil
}

func (s *Store) writable() error {
	switch {
	case s.closed:
		return ErrClosed
	case s.writer == nil:
		return errReadOnly
	}
	return nil
}

// mostlyPast reports whether the layer is largely windows that the input has
// left behind. Those are unlikely to change again, so holding them saves no write.
func (s *Store) mostlyPast() bool {
	past := s.layer.Before(s.fronts)
	return !s.unfinished && past >= leastFlush && 3*past >= 2*s.layer.Len()
}

// Flush brings the file up to the last batch.
func (s *Store) Flush() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.failed("write", s.flush())
}

// flush writes the layer and its checkpoint in one transaction. The caller holds writing.
func (s *Store) flush() error {
	if s.closed {
		return ErrClosed
	}
	if s.dirtySince.IsZero() {
		return nil
	}
	changes, tables := s.layer.Changes(), maps.Clone(s.tables)
	err := s.writer.Transact(func() error {
		if err := tables.use(s.writer, changes); err != nil {
			return err
		}
		for _, change := range changes {
			if err := writeChange(s.writer, tables, change); err != nil {
				return err
			}
		}
		if err := tables.dropEmpty(s.writer, s.listed); err != nil {
			return err
		}
		return writeCheckpoint(s.writer, s.checkpoint, s.unfinished)
	})
	if err != nil {
		return err
	}

	s.keepAtHand(changes)
	absences := s.nextAbsences(tables, changes)

	s.view.Lock()
	s.layer, s.tables, s.absences, s.dirtySince = new(layer.Layer), tables, absences, time.Time{}
	s.readers.refresh()
	s.view.Unlock()
	s.fitCache()
	return s.trimLog()
}

// keepAtHand brings the cache up to a flush. The layer still hides these IDs, so no read
// races with it. The newest rows stay in memory, but not so many that they push out all that is read.
func (s *Store) keepAtHand(changes []state.Change) {
	s.cache.forgetPast(s.fronts)
	room := s.budget.rows / 2
	if lent := s.cacheBudget(0); 2*s.layer.Size() <= lent { // there is memory for a copy of them all
		s.cache.resize(lent)
		room = max(room, s.cache.room())
	}
	for _, change := range changes {
		if isIndex(change.Table) {
			continue // it is only scanned
		}
		if t := s.tables[change.Table]; t == nil || t.from == t.to {
			s.cache.noneFrom(change.Table, state.First.Window)
		} else if t.to != state.End {
			s.cache.noneFrom(change.Table, t.to.Window+1)
		}
		front := s.fronts[change.Table]
		for i, row := range slices.Backward(change.Rows) {
			if (i+1)%hashindex.Ahead == 0 {
				s.cache.each(func(l *layer.Layer) { l.PrefetchRows(change.Table, change.Rows[i+1-hashindex.Ahead:]) })
			}
			if room <= 0 || row.Deleted() || s.unfinished || row.Window < front {
				s.cache.update(change.Table, row)
				continue
			}
			room -= layer.SizeOf(row)
			s.cache.put(change.Table, row)
		}
	}
}

func (s *Store) fitCache() { s.cache.resize(s.cacheBudget(s.layer.Size())) }

// cacheBudget lends the cache what the layer isn't using. A table that is joined
// more than it is written then stays in memory.
func (s *Store) cacheBudget(layerSize int) int {
	return s.budget.rows - s.absences.size() + max(0, s.budget.layer-layerSize)
}

// writeChange writes one table's rows, and puts its new bounds in tables.
func writeChange(c *sqlite.Conn, tables catalog, change state.Change) error {
	if tables[change.Table] == nil {
		if err := tables.define(c, state.Table{Name: change.Table, Hidden: true}); err != nil {
			return err
		}
	}
	t := *tables[change.Table] // a copy, since reads go on with the old bounds
	tables[t.Name] = &t
	if err := t.write(c, change.Rows); err != nil {
		return err
	}
	return t.measure(c)
}
