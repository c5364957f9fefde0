package partition

import (
	"context"
	"errors"
	"time"

	"github.com/edge/edge/internal/engine"
)

// Erase deletes what this partition holds of a key of a store, and returns how
// many rows that was, once the deletion is committed. It needs the running owner.
func (p *Partition) Erase(ctx context.Context, store, key string) (int, error) {
	var rows int
	_, err := p.ask(ctx, func(ctx context.Context, o *owner) (err error) {
		for err = engine.ErrFull; errors.Is(err, engine.ErrFull); {
			if err = o.makeRoom(ctx); err == nil {
				rows, err = o.engine.Erase(store, key)
			}
		}
		if err != nil {
			return err
		}
		return o.flush(ctx)
	})
	if err != nil {
		return 0, err
	}
	return rows, nil
}

// Scrub returns once the bytes of all deleted rows have left the owner's file,
// or at once if that is still being downloaded: they then go when it has arrived.
// Every other copy does the same when it reads the checkpoint that says so.
func (p *Partition) Scrub(ctx context.Context) error {
	_, err := p.ask(ctx, func(ctx context.Context, o *owner) error {
		if err := o.land(); err != nil {
			return err
		}
		// By the clock it can't come twice, even after an older release has dropped it.
		o.checkpoint.Erasures, o.dirty = max(o.checkpoint.Erasures+1, time.Now().UnixMilli()), true
		o.term.unsaved.Store(true)
		if err := o.flush(ctx); err != nil {
			return err
		}
		return o.disk.Scrub()
	})
	return err
}
