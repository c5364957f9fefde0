// Package mirror keeps a copy of a store current in another system.
//
// A [Mirror] watches the store through the client, and hands its rows and then
// its changes to a [Target] in batches. With each batch the target stores a
// cursor, from which any mirror can go on. After any failure a mirror reads that
// cursor and starts again; it has no other way to recover, and no state of its own.
//
// A write succeeds only on the cursor that it follows, so one mirror writes at a
// time. A mirror that starts takes over at once. The one that it displaces
// becomes a standby, and takes over again when the cursor stops moving.
package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/edge/edge/client"
)

const (
	firstPause = 100 * time.Millisecond
	lastPause  = 5 * time.Second
	// reminder is how often the log repeats that a failure goes on.
	reminder = time.Minute
)

// Config says what to copy, and where to. The first three are required.
type Config struct {
	Client *client.Client
	// Store names a table, or a stream that has `to`.
	Store  string
	Target Target
	// OnlyNew makes a stream's first run skip the records that its topic already holds.
	OnlyNew bool
	// Takeover is how long a standby waits for a mirror that has fallen silent. The
	// default is 10 s. Give all mirrors of a target the same.
	Takeover time.Duration
	// Log defaults to [slog.Default].
	Log *slog.Logger
}

// Status is how a mirror is doing.
type Status struct {
	// SourceUp and TargetUp say that the last call to edge, or to the target, worked.
	SourceUp, TargetUp bool
	// Standby says that another mirror is writing.
	Standby bool
	// Ready says that the copy is whole, and follows the changes.
	Ready bool
	// Changes, Resets and Failures count those written, or met, since the start.
	Changes, Resets, Failures int64
}

// Mirror copies one store to one target.
type Mirror struct {
	config Config
	id     string
	// displaces is true until this mirror has written: so long, it doesn't wait for another.
	displaces bool
	// takeover and timeout grow when they prove too short for the target.
	takeover, timeout time.Duration
	// complained is when the failure that goes on was last logged.
	complained time.Time
	complaint  string

	mu     sync.Mutex
	status Status
}

// New returns a mirror. It contacts nothing yet.
func New(c Config) *Mirror {
	c.Log = cmp.Or(c.Log, slog.Default())
	c.Takeover = cmp.Or(c.Takeover, 10*time.Second)
	return &Mirror{config: c, id: rand.Text(), displaces: true, takeover: c.Takeover, timeout: 30 * time.Second}
}

// Status may be called at any time, from any goroutine.
func (m *Mirror) Status() Status {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status
}

func (m *Mirror) note(change func(*Status)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change(&m.status)
}

// Run copies until ctx ends, and then returns nil. It waits out every failure of
// edge and of the target, except a [Refusal], which it returns.
func (m *Mirror) Run(ctx context.Context) error {
	if m.config.Client == nil || m.config.Store == "" || m.config.Target == nil {
		return Refusal{errors.New("a mirror needs a Client, a Store and a Target")}
	}
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		start := time.Now()
		err := (&session{Mirror: m}).run(ctx)
		m.note(func(s *Status) { s.Ready = false })
		if ctx.Err() != nil {
			return nil //nolint:nilerr // That is the way to stop.
		}
		if refused(err) {
			return err
		}
		if !errors.Is(err, ErrMoved) {
			m.complain(err)
		}
		if time.Since(start) > 2*lastPause {
			pause = firstPause
		}
		_ = sleep(ctx, pause) // The next session ends at once.
	}
}

// sourceError is a failure of edge, as opposed to one of the target.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

func (m *Mirror) complain(err error) {
	_, atSource := errors.AsType[sourceError](err)
	message := "can't write to the target, and will keep trying"
	if atSource {
		message = "can't read from edge, and will keep trying"
	}
	m.note(func(s *Status) {
		s.Failures++
		s.SourceUp, s.TargetUp = s.SourceUp && !atSource, s.TargetUp && atSource
	})
	if message != m.complaint || time.Since(m.complained) > reminder {
		m.complaint, m.complained = message, time.Now()
		m.config.Log.Warn(message, "error", err)
	}
}

// call bounds a call to the target, by so many times the usual limit.
// A limit that was hit is doubled, since a large
// table may need any time to change.
func (m *Mirror) call(ctx context.Context, times int, f func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, time.Duration(times)*m.timeout)
	defer cancel()
	err := f(limited)
	if err != nil && limited.Err() != nil {
		m.timeout = min(2*m.timeout, time.Hour)
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
