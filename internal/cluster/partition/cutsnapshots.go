package partition

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/snapshot"
)

const (
	// keptParts is for how many cuts a term remembers how its part went.
	keptParts = 16
	// maxUploads bounds the images that wait for a slow bucket. Each holds back the file's WAL.
	maxUploads = 3
)

var (
	// ErrNoCuts says that some member of the group can't store its part of a cut.
	ErrNoCuts = errors.New("some instance runs an older release, or lacks --snapshots")
	// ErrCutLost says that a cut was not stored, though the next may be.
	ErrCutLost = snapshot.ErrCutAbandoned
)

// part is a partition's snapshot at a cut. Its error is valid once done is closed.
type part struct {
	number int64
	done   chan struct{}
	err    error
}

// Cut, in partition 0, makes a cut that holds all that was committed anywhere
// before the call, and returns its number for [Partition.AwaitCut].
func (p *Partition) Cut(ctx context.Context) (int64, error) {
	reply := make(chan int64, 1)
	t, err := p.ask(ctx, func(_ context.Context, o *owner) error {
		o.requests = append(o.requests, reply)
		return nil
	})
	if err != nil {
		return 0, err
	}
	select {
	case number := <-reply:
		if number == 0 {
			return 0, ErrNoCuts
		}
		return number, nil
	case <-t.over:
		return 0, ErrNotReady
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// AwaitCut returns once this partition's part of a cut is in the bucket.
func (p *Partition) AwaitCut(ctx context.Context, number int64) error {
	var found *part
	// Partition 0 has had every marker, so an owner that is not paused is past the cut.
	_, err := p.ask(ctx, func(_ context.Context, o *owner) error {
		if i := slices.IndexFunc(o.parts, func(p *part) bool { return p.number == number }); i >= 0 {
			found = o.parts[i]
		}
		return nil
	})
	if err != nil {
		return err
	}
	if found == nil {
		return ErrCutLost
	}
	select {
	case <-found.done:
		return found.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Rest returns once the owner has come to the pipeline's last cut, which partition
// 0 starts. It then commits nothing more, and Close waits for its snapshot.
func (p *Partition) Rest(ctx context.Context) error {
	t, err := p.ask(ctx, func(_ context.Context, o *owner) error {
		o.wantsLast, o.notBefore = true, time.Time{}
		return nil
	})
	if t == nil {
		return err
	}
	select {
	case <-t.resting:
		return nil
	case <-t.over:
		return ErrNotReady
	case <-ctx.Done():
		return ctx.Err()
	}
}

// addToCut returns what to do once the cut's commit has ended. The file is then
// exactly at the cut, until the next commit.
func (o *owner) addToCut(number int64, before string) func(committed bool) {
	p, t, f, text := o.Partition, o.term, o.file, o.cfg.Plans.Text(o.edition.Plan)
	own := &part{number: number, done: make(chan struct{})}
	o.parts = append(o.parts[max(len(o.parts)-keptParts, 0):], own)
	waiting := t.uploads.Add(1)
	finish := func(err error) {
		own.err = err
		if err != nil {
			t.unsaved.Store(true)
		}
		t.uploads.Add(-1)
		close(own.done)
	}
	return func(committed bool) {
		if !committed || t.writer == nil {
			finish(ErrCutLost)
			return
		}
		if waiting > maxUploads {
			finish(fmt.Errorf("snapshot partition %d: the bucket has yet to take %d earlier ones", p.cfg.Partition, maxUploads))
			return
		}
		image, release, err := f.Freeze()
		if err != nil {
			finish(p.failed(err))
			return
		}
		p.background.Go(func() {
			release := sync.OnceFunc(release)
			defer release()
			finish(p.inTurn(p.ctx, f, func(ctx context.Context) error {
				return p.upload(ctx, t.writer, image, release, &snapshot.CutPart{Number: number, Checkpoint: image.Checkpoint(), Plan: text, Before: before})
			}))
		})
	}
}
