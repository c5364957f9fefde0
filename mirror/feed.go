package mirror

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/edge/edge/client"
)

// Sizes in bytes. A change weighs its key, its value and changeWeight.
const (
	changeWeight = 128
	pieceSize    = 128 << 10
	batchSize    = 2 << 20
	feedSize     = 2 * batchSize
)

// piece is a run of a watch's events. A batch is all the pieces that came while the last was written.
type piece struct {
	phase   Phase
	changes []Change
	size    int64
	// position is where to resume afterwards. A stream has one after each change too.
	position  string
	positions []string
	// ready says that the watch has caught up.
	ready bool
	// source is set at a store's Begin, since the pipeline may have been edited.
	source *Source
}

// sparePieces have been gathered into a batch. Their room for changes would be half of what a copy allocates.
var sparePieces = sync.Pool{New: func() any { return new(piece) }}

func newPiece(phase Phase) *piece {
	p := sparePieces.Get().(*piece)
	clear(p.changes)
	*p = piece{phase: phase, changes: p.changes[:0]}
	return p
}

func (p *piece) add(c Change) {
	p.changes = append(p.changes, c)
	p.size += int64(changeWeight + len(c.Key) + len(c.Value))
}

// ascends reports whether each row comes after the one before, as in a store's first rows.
func (p *piece) ascends() bool {
	for i := 1; i < len(p.changes); i++ {
		a, b := &p.changes[i-1], &p.changes[i]
		if order := a.Start.Compare(b.Start); order > 0 || order == 0 && a.Key >= b.Key {
			return false
		}
	}
	return true
}

// keepLatest leaves one change for each row.
func (p *piece) keepLatest() {
	if p.ascends() {
		return
	}
	type row struct {
		key   string
		start int64
	}
	places, kept := make(map[row]int, len(p.changes)), p.changes[:0]
	for _, c := range p.changes {
		id := row{c.Key, c.Start.UnixMilli()}
		if at, seen := places[id]; seen {
			kept[at] = c
		} else {
			places[id], kept = len(kept), append(kept, c)
		}
	}
	p.changes = kept
}

// halves splits a piece that follows the position before.
func (p *piece) halves(before string) (first, second *piece) {
	n := len(p.changes) / 2
	first = &piece{phase: p.phase, changes: p.changes[:n], position: before}
	second = &piece{phase: p.phase, changes: p.changes[n:], position: p.position}
	if p.positions != nil {
		first.position, first.positions, second.positions = p.positions[n-1], p.positions[:n], p.positions[n:]
	}
	return first, second
}

// feed reads a watch while the target is written to, and stops reading when it is full.
type feed struct {
	stop   context.CancelFunc
	room   *semaphore.Weighted
	pieces chan *piece
	err    error  // set before pieces is closed
	held   *piece // taken, and not part of the last batch
	// gathered holds each batch's changes in turn.
	gathered []Change
}

func (m *Mirror) watch(ctx context.Context, source Source, after string) *feed {
	f := &feed{room: semaphore.NewWeighted(feedSize), pieces: make(chan *piece, 1024)}
	ctx, f.stop = context.WithCancel(ctx)
	read := m.readStore
	if source.Stream {
		read = m.readStream
	}
	go func() {
		defer close(f.pieces)
		f.err = read(ctx, after, func(p *piece) error {
			if err := f.room.Acquire(ctx, min(p.size, feedSize)); err != nil {
				return err
			}
			select {
			case f.pieces <- p:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return f
}

// next returns what has gathered, or nil if nothing comes for a while.
func (f *feed) next(patience time.Duration) (*piece, error) {
	first := f.held
	f.held = nil
	if first == nil {
		select {
		case first = <-f.pieces:
			if first == nil {
				return nil, f.err
			}
			f.room.Release(min(first.size, feedSize))
		case <-time.After(patience):
			return nil, nil
		}
	}
	clear(f.gathered)
	batch := *first
	f.gathered = append(f.gathered[:0], first.changes...)
	sparePieces.Put(first)
	for len(f.pieces) > 0 && batch.size < batchSize && (batch.phase == Copy || batch.phase == Follow) {
		p := <-f.pieces
		f.room.Release(min(p.size, feedSize))
		if p.phase != batch.phase {
			f.held = p
			break
		}
		f.gathered, batch.positions = append(f.gathered, p.changes...), append(batch.positions, p.positions...)
		batch.size, batch.position, batch.ready = batch.size+p.size, p.position, batch.ready || p.ready
		sparePieces.Put(p)
	}
	batch.changes = f.gathered
	return &batch, nil
}

// readStore ends a piece with each commit, or when it is full.
func (m *Mirror) readStore(ctx context.Context, after string, send func(*piece) error) error {
	store := client.StoreOf[json.RawMessage](m.config.Client, m.config.Store)
	p := &piece{phase: Follow}
	for e, err := range store.Watch(ctx, client.Watch{After: after, Progress: true}) {
		if err != nil {
			return ofSource(err)
		}
		p.position = e.Position
		next := p.phase
		switch e.Kind {
		case client.Put, client.Delete:
			p.add(Change{Key: e.Key, Start: e.Start, End: e.End, Value: e.Value})
			if p.size < pieceSize {
				continue
			}
		case client.Reset:
			info, err := store.Info(ctx)
			if err != nil {
				return ofSource(err)
			}
			p, next = &piece{phase: Begin, source: new(sourceOf(info))}, Copy
		case client.Ready:
			if p.phase == Copy {
				p.position = ""
				if err := send(p); err != nil {
					return err
				}
				p = &piece{phase: End, position: e.Position}
			}
			p.ready, next = true, Follow
		}
		if err := send(p); err != nil {
			return err
		}
		p = newPiece(next)
	}
	return sourceError{errors.New("the watch has ended")}
}

func (m *Mirror) readStream(ctx context.Context, after string, send func(*piece) error) error {
	stream := client.StreamOf[json.RawMessage](m.config.Client, m.config.Store)
	for r, err := range stream.Watch(ctx, client.StreamWatch{After: after, Earliest: !m.config.OnlyNew}) {
		if err != nil {
			return ofSource(err)
		}
		if r.Position != "" {
			after = r.Position
		}
		p := &piece{phase: Follow, position: after, ready: r.Kind == client.Ready}
		switch r.Kind {
		case client.Put:
			p.add(Change{Key: r.Key, Value: r.Value, ID: r.ID, Time: r.Time})
			p.positions = []string{after}
		case client.Reset:
			p.phase = Begin
		}
		if err := send(p); err != nil {
			return err
		}
	}
	return sourceError{errors.New("the watch has ended")}
}

// describe asks edge what is to be copied. The pipeline's name is empty if the token may not know it.
func (m *Mirror) describe(ctx context.Context) (pipeline string, source Source, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	status, err := m.config.Client.Status(ctx)
	if e, ok := errors.AsType[*client.Error](err); err != nil && (!ok || e.Status != http.StatusForbidden) {
		return "", source, ofSource(err)
	}
	info, err := m.config.Client.Store(m.config.Store).Info(ctx)
	if e, ok := errors.AsType[*client.Error](err); ok && e.Code == "unknown_store" {
		for _, node := range status.Nodes {
			if node.Name == m.config.Store {
				return status.Name, Source{Name: node.Name, Stream: true}, nil
			}
		}
	}
	if err != nil {
		return "", source, ofSource(err)
	}
	return status.Name, sourceOf(info), nil
}

func sourceOf(info client.StoreInfo) Source {
	return Source{Name: info.Name, Windowed: info.Window != "", Fields: info.Fields}
}

// ofSource tells edge's refusals from its outages. A 404 without a code is a
// proxy's, which some give while they have no instance behind them.
func ofSource(err error) error {
	if e, ok := errors.AsType[*client.Error](err); ok {
		switch e.Status {
		case http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotImplemented:
			return Refusal{err}
		case http.StatusNotFound:
			if e.Code != "" {
				return Refusal{err}
			}
		}
	}
	return sourceError{err}
}
