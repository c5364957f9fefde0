package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
)

// sweepTimes is how much longer than another batch an End may take.
const sweepTimes = 60

// session is a mirror's work from reading the cursor to the first failure.
type session struct {
	*Mirror
	pipeline string
	source   Source
	cursor   cursor
	stored   string // the cursor as the target has it
}

func (s *session) run(ctx context.Context) (err error) {
	if s.pipeline, s.source, err = s.describe(ctx); err != nil {
		return err
	}
	s.note(func(st *Status) { st.SourceUp = true })
	if err := s.awaitTurn(ctx); err != nil {
		return err
	}
	s.cursor.Writer, s.cursor.Pipeline = s.id, s.pipeline
	if err := s.beat(ctx); err != nil {
		return err
	}
	s.displaces = false
	s.note(func(st *Status) { st.Standby = false })

	feed := s.watch(ctx, s.source, s.cursor.Position)
	defer feed.stop()
	for {
		p, err := feed.next(s.config.Takeover / 4)
		switch {
		case err != nil:
		case p == nil:
			err = s.beat(ctx)
		default:
			err = s.apply(ctx, p)
		}
		if err != nil {
			return err
		}
	}
}

// awaitTurn reads the cursor until this mirror may write.
func (s *session) awaitTurn(ctx context.Context) error {
	var moved time.Time
	for {
		before := s.stored
		err := s.call(ctx, 1, func(ctx context.Context) (err error) {
			s.stored, err = s.config.Target.Cursor(ctx, s.source)
			return err
		})
		if err != nil {
			return err
		}
		if s.cursor, err = parseCursor(s.stored, s.source); err != nil {
			return err
		}
		// Another pipeline's mirror is never displaced, but one that has gone for good is succeeded.
		foreign := s.cursor.Pipeline != s.pipeline && s.cursor.Pipeline != "" && s.pipeline != ""
		switch {
		case s.stored == "", s.cursor.Writer == s.id, s.displaces && !foreign:
			return nil
		case before == "":
			moved = time.Now()
			s.config.Log.Info("another mirror has the target, so this one waits as a standby")
		case s.stored != before && foreign:
			return Refusal{fmt.Errorf("a mirror of the pipeline %.100q is writing to the target: stop it, or choose another place", s.cursor.Pipeline)}
		case s.stored != before:
			moved = time.Now()
		case time.Since(moved) > s.takeover:
			s.config.Log.Info("the other mirror has fallen silent, so this one takes over")
			return nil
		}
		s.note(func(st *Status) { st.Standby, st.TargetUp = true, true })
		if err := sleep(ctx, s.config.Takeover/10); err != nil {
			return err
		}
	}
}

// beat moves the cursor and nothing else. It is also how a quiet mirror learns
// that the target is down, or has lost its data.
func (s *session) beat(ctx context.Context) error {
	phase := Follow
	if s.cursor.Position == "" && !s.source.Stream {
		phase = Copy
	}
	return s.write(ctx, &piece{phase: phase, position: s.cursor.Position})
}

func (s *session) apply(ctx context.Context, p *piece) error {
	if p.source != nil {
		if err := s.cursor.check(*p.source); err != nil {
			return err
		}
		s.source = *p.source
	}
	if !s.source.Stream {
		p.keepLatest()
	}
	err := s.writeOrBlame(ctx, p)
	if errors.Is(err, ErrMoved) && p.phase == End {
		// Or else two mirrors could displace each other in every long End, for ever.
		s.takeover = min(2*s.takeover, time.Hour)
	}
	if refused(err) && !s.source.Stream {
		// The next run must not replay the refused change, which the store may have
		// replaced by then. If this fails, that run ends here too, and tries again.
		_ = s.write(ctx, &piece{phase: Copy})
	}
	if err != nil {
		return err
	}
	switch {
	case p.phase == Begin && s.source.Stream:
		s.config.Log.Warn("the stream's topic has lost records that were not yet sent; going on from the oldest that it holds")
		s.note(func(st *Status) { st.Resets++ })
	case p.phase == Begin:
		s.config.Log.Info("copying all rows")
		s.note(func(st *Status) { st.Resets, st.Ready = st.Resets+1, false })
	case p.ready && !s.Status().Ready:
		s.config.Log.Info("the copy is current; applying changes as they come")
		s.complaint = ""
		s.note(func(st *Status) { st.Ready = true })
	}
	return nil
}

// writeOrBlame halves a batch that is refused, until it has the row at fault.
func (s *session) writeOrBlame(ctx context.Context, p *piece) error {
	err := s.write(ctx, p)
	if !refused(err) || len(p.changes) == 0 {
		return err
	}
	if len(p.changes) == 1 {
		c, window := p.changes[0], ""
		if s.source.Windowed {
			window = " in the window that starts at " + eventtime.Format(c.Start.UnixMilli())
		}
		return fmt.Errorf("the target refuses the key %.200q%s: %w", c.Key, window, err)
	}
	first, second := p.halves(s.cursor.Position)
	if err := s.writeOrBlame(ctx, first); err != nil {
		return err
	}
	return s.writeOrBlame(ctx, second)
}

func (s *session) write(ctx context.Context, p *piece) error {
	next := s.cursor
	next.adopt(&s.source)
	next.Position = p.position
	next.Number++
	// Only a batch without rows catches up with the clock. The rows of a mirror that
	// was displaced while it slept thus have a lower number than all of its successor's.
	if len(p.changes) == 0 {
		next.Number = max(next.Number, time.Now().UnixMicro())
	}
	times := 1
	switch p.phase {
	case Begin:
		next.Since = next.Number
	case End:
		times = sweepTimes
	}
	b := Batch{
		Source: s.source, Phase: p.phase, Changes: p.changes,
		OldCursor: s.stored, NewCursor: next.String(), Number: next.Number, Since: next.Since,
	}
	if err := s.call(ctx, times, func(ctx context.Context) error { return s.config.Target.Write(ctx, b) }); err != nil {
		return err
	}
	s.cursor, s.stored = next, b.NewCursor
	s.note(func(st *Status) { st.TargetUp, st.Changes = true, st.Changes+int64(len(p.changes)) })
	return nil
}
