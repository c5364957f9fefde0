package archive

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/snapshot"
)

// ReplicaConfig describes a Replica.
type ReplicaConfig struct {
	// Plan may be nil: each cut is then served with its own.
	Plan *plan.Plan
	URL  string
	// Dir is where to make a directory for the files; the default is the temporary one.
	Dir    string
	Memory int
	// CacheSize bounds the bytes in Dir, unless it is 0.
	CacheSize int64
	// At, if set, holds the replica at the newest cut up to that time.
	At time.Time
	// Refresh is how often to look for a newer cut.
	Refresh time.Duration
	API     api.Options
	Log     *slog.Logger
}

// Replica answers the HTTP API from the bucket. Each request is answered to its
// end from the view that was current at its start, so no answer mixes two cuts.
type Replica struct {
	archive *Archive
	config  ReplicaConfig
	cache   *snapshot.Cache
	files   atomic.Int64    // names each one that is opened
	damaged sync.Map        // from Entry.id to what is wrong with it
	wake    chan struct{}   // at damage
	warned  map[string]bool // so that a fault is told once, and not at each refresh

	stop    func()
	working sync.WaitGroup
	err     atomic.Pointer[error] // of the last refresh

	mu      sync.RWMutex // held while a request joins the view
	current *view
}

// Follow opens the newest cut, and then keeps up with later ones until Close.
func (a *Archive) Follow(ctx context.Context, c ReplicaConfig) (*Replica, error) {
	var err error
	if c.Dir != "" {
		err = os.MkdirAll(c.Dir, 0o700)
	}
	if err == nil {
		c.Dir, err = os.MkdirTemp(c.Dir, "edge-serve-")
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name a writable directory with --state-dir", err)
	}
	r := &Replica{archive: a, config: c, warned: map[string]bool{}, wake: make(chan struct{}, 1)}
	r.err.Store(new(error))
	if r.cache, err = snapshot.NewCache(filepath.Join(c.Dir, "chunks"), c.CacheSize); err == nil {
		err = r.refresh(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(c.Dir))
	}
	ctx, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.working.Go(func() { r.follow(ctx) })
	return r, nil
}

// ServeHTTP implements [http.Handler].
func (r *Replica) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.RLock()
	v := r.current
	v.requests.Add(1)
	r.mu.RUnlock()
	defer v.requests.Done()
	w.Header().Set(v.header, v.label)
	response, reads := &statusWriter{ResponseWriter: w}, v.reads.Load()
	v.api.ServeHTTP(response, request)
	if v.reads.Load() > reads && response.status < http.StatusInternalServerError {
		v.answered.Store(true)
	}
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (r *Replica) follow(ctx context.Context) {
	for fetched := false; ; {
		// The first view answers while it downloads. Later ones have been fetched before they take over.
		fetched = fetched || r.current.prefetch(ctx) == nil
		select {
		case <-ctx.Done():
			return
		case <-r.wake:
		case <-time.After(r.config.Refresh):
		}
		err := r.refresh(ctx)
		if before := r.err.Swap(&err); err != nil && *before == nil && ctx.Err() == nil {
			r.config.Log.Warn("cannot move to another cut; still serving the current one", "error", err)
		}
	}
}

func (r *Replica) warn(err error) {
	if !r.warned[err.Error()] {
		r.warned[err.Error()] = true
		r.config.Log.Warn("skipping a snapshot", "error", err)
	}
}

// refresh moves to the newest sound moment, if that is later than the current one.
// It goes back only from a damaged one that has answered nothing: rows that
// clients have seen must not vanish, so what can't be had then stays a 503.
func (r *Replica) refresh(ctx context.Context) error {
	old := r.current // Only this goroutine changes it.
	var damage error
	if old != nil {
		damage = r.damageOf(old.entries...)
	}
	onward := old != nil && (damage == nil || old.answered.Load())
	if onward && damage != nil && !r.warned[damage.Error()] {
		r.warned[damage.Error()] = true
		r.config.Log.Warn("queries that need what is damaged fail, as going back to an older cut would lose rows; a restart skips it", "error", damage)
	}
	if onward && !r.config.At.IsZero() {
		return nil
	}
	cuts, err := r.archive.cuts(ctx, r.warn)
	if err != nil {
		return err
	}
	if onward && old.cut != nil {
		if cuts = slices.DeleteFunc(cuts, old.notBefore); len(cuts) == 0 {
			return nil
		}
	}
	var next *view
	_, err = r.archive.firstSoundOf(ctx, cuts, r.config.At, r.warn, func(m moment) (err error) {
		if onward && m.cut == nil && !old.behind(m) {
			return nil
		}
		if next, err = r.open(m); err != nil || old == nil {
			return err
		}
		if err = next.prefetch(ctx); err != nil {
			next.close()
			next = nil
		}
		return err
	})
	if err != nil || next == nil {
		return err
	}
	if !onward && old != nil && old.answered.Load() { // while the other was being fetched
		next.close()
		return nil
	}
	r.mu.Lock()
	r.current = next
	r.mu.Unlock()
	if old == nil {
		r.config.Log.Info("opened " + next.String())
		return nil
	}
	r.config.Log.Debug("moved to " + next.String())
	r.working.Go(old.close)
	return nil
}

// Close stops following, waits for the requests under way, and deletes the files.
func (r *Replica) Close() error {
	r.stop()
	r.working.Wait()
	r.current.close()
	return os.RemoveAll(r.config.Dir)
}
