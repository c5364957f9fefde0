package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// fetchTimeout is how long a reader waits for a chunk.
const fetchTimeout = 10 * time.Second

// bulkTimeout is that of a chunk which shares the link with many, and which nobody has asked for.
const bulkTimeout = bulk / downloads * fetchTimeout

// fewChunks is how many a file's user may ask for before it is taken to need them all.
const fewChunks = 16

// Download is a restore whose file can be used at once. The chunks that [Download.Fetch] asks
// for go first. The rest follow once many are asked for, or [Download.Wait] is called, so
// that more urgent work can have the processor until then. It is safe for concurrent use.
type Download struct {
	series *Series
	layout *layout
	file   *os.File
	chunks []arrival
	asked  atomic.Int64 // how many times Fetch has lacked one

	ctx    context.Context
	cancel context.CancelCauseFunc // the first failure ends all fetching
	finish func() error            // fetches the rest, once
}

type arrival struct {
	arrived  atomic.Bool
	fetching sync.Mutex
}

// Download creates the file at path, with holes, which can be filled until ctx ends. A
// byte that has been fetched is never written again, so the file's user may
// change it. A file that was left unfinished looks whole, and must not be used.
func (s *Series) Download(ctx context.Context, m Manifest, path string) (*Download, error) {
	l, err := m.layout()
	if err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Truncate(m.Size); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	d := &Download{series: s, layout: l, file: file, chunks: make([]arrival, len(l.chunks))}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	d.finish = sync.OnceValue(func() error {
		err := s.repo.ahead.each(d.ctx, len(d.chunks), func(_ context.Context, i int) error { return d.fetch(i, bulkTimeout) })
		if err != nil {
			d.cancel(err)
			return fmt.Errorf("restore the snapshot at offset %d: %w", m.Offset, context.Cause(d.ctx))
		}
		return file.Sync()
	})
	return d, nil
}

// Fetch returns once the file has the snapshot's bytes in the given range. Those past its end need no fetching.
func (d *Download) Fetch(offset, length int64) error {
	holders := d.layout.holders
	for page := offset / pageSize; page < int64(len(holders)) && page*pageSize < offset+length; page++ {
		if i := int(holders[page]); !d.chunks[i].arrived.Load() {
			if d.asked.Add(1) == fewChunks {
				go func() { _ = d.finish() }() // Wait has the error.
			}
			if err := d.series.repo.down.do(d.ctx, func() error { return d.fetch(i, fetchTimeout) }); err != nil {
				d.cancel(err)
				return context.Cause(d.ctx)
			}
		}
	}
	return nil
}

func (d *Download) fetch(i int, timeout time.Duration) error {
	c := &d.chunks[i]
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if c.arrived.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(d.ctx, timeout)
	defer cancel()
	if err := d.series.place(ctx, d.layout, i, d.file); err != nil {
		d.cancel(err)
		return err
	}
	c.arrived.Store(true)
	return nil
}

// Wait fetches the rest, and returns once the whole file is on disk, or never will be.
func (d *Download) Wait() error { return d.finish() }

// Stop ends the download, and fails each Fetch that waits.
func (d *Download) Stop() { d.cancel(nil) }

// Close ends the download. Call it after the file's user has closed the file:
// closing any descriptor of a file drops the locks that the process has on it.
func (d *Download) Close() error {
	d.Stop()
	_ = d.finish() // only to outlast it
	return d.file.Close()
}
