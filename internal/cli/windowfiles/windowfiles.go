// Package windowfiles writes one file for each closed window of a store.
//
// It needs no watch: a closed window never changes, so it is read once the
// watermark has passed it. A file is named by its window and appears whole or not
// at all, and one that exists is left alone. That makes each window's file come
// exactly once, through kills and with several writers. The cursor only saves
// looking again, and tells whether `retain` has outrun the writer.
package windowfiles

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/cli/show"
	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/mirror"
)

const (
	// cursorName begins with an underscore, so that Spark, Hive and Athena skip it.
	cursorName    = "_edge_mirror"
	cursorVersion = 1
	pollInterval  = 500 * time.Millisecond
	// quietInterval is how often a cursor is stored, or a failure logged, if nothing else is new.
	quietInterval = time.Minute
	// scale is that of every number in Parquet, so that all files have the same types.
	scale = 18
)

// Job writes one store's files.
type Job struct {
	Client *client.Client
	Store  string
	Folder Folder
	// Format is parquet or jsonl.
	Format string
	Log    *slog.Logger

	cursor cursor
	saved  time.Time // zero until the cursor has been read

	mu     sync.Mutex
	status mirror.Status
}

type cursor struct {
	Version  int    `json:"edge_mirror"`
	Pipeline string `json:"pipeline"`
	Format   string `json:"format"`
	// Every window that ends by Through is dealt with. Last is the start of the latest that had rows.
	Through time.Time `json:"through,omitzero"`
	Last    time.Time `json:"last,omitzero"`
}

// progress is the store's. Windows that end by Watermark are closed, and those
// that end by ExpiredUntil may have lost rows to `retain`.
type progress struct {
	Name         string
	Watermark    time.Time
	ExpiredUntil time.Time `json:"expired_until"`
	pipeline     string
}

// sourceError is a failure of edge, as opposed to one of the folder.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

func refusef(format string, args ...any) error {
	return mirror.Refusal{Err: fmt.Errorf(format, args...)}
}

// Status may be called from any goroutine.
func (j *Job) Status() mirror.Status {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.status
}

// Run works until ctx ends, or until a [mirror.Refusal].
func (j *Job) Run(ctx context.Context) error {
	var complained time.Time
	for {
		err := j.catchUp(ctx)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // That is the way to stop.
		}
		refusal, _ := errors.AsType[*client.Error](err)
		if errors.As(err, new(mirror.Refusal)) || refusal != nil && (refusal.Code == "unknown_store" ||
			slices.Contains([]int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden}, refusal.Status)) {
			return err
		}
		atSource := errors.As(err, new(sourceError))
		j.mu.Lock()
		j.status.Ready, j.status.SourceUp, j.status.TargetUp = err == nil, !atSource, err == nil || atSource && j.status.TargetUp
		if err != nil {
			j.status.Failures++
		}
		j.mu.Unlock()
		if err == nil {
			complained = time.Time{}
		} else if time.Since(complained) > quietInterval {
			complained = time.Now()
			j.Log.Warn("can't write the windows' files, and will keep trying", "error", err)
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
		}
	}
}

// catchUp writes the files of all windows that are closed.
func (j *Job) catchUp(ctx context.Context) error {
	before, err := j.progress(ctx)
	if err != nil {
		return err
	}
	if j.saved.IsZero() {
		if err := j.begin(ctx, before); err != nil {
			return err
		}
	}
	if j.cursor.Through.IsZero() && !before.ExpiredUntil.IsZero() {
		j.Log.Info("beginning after the windows that `retain` has reached", "expired_until", before.ExpiredUntil)
		j.cursor.Through = before.ExpiredUntil
		if err := j.save(ctx); err != nil {
			return err
		}
	}
	for before.Watermark.After(j.cursor.Through) {
		next, err := j.nextWindow(ctx)
		if err != nil {
			return err
		}
		if next.End.IsZero() || next.End.After(before.Watermark) {
			if err := j.checkRetained(ctx); err != nil {
				return err
			}
			j.cursor.Through = before.Watermark
			break
		}
		// On a first run, the oldest windows may be partly expired.
		if next.End.After(j.cursor.Through) {
			if err := j.write(ctx, next.Start, next.End); err != nil {
				return err
			}
			j.cursor.Through = next.End
		}
		j.cursor.Last = next.Start
		if err := j.save(ctx); err != nil {
			return err
		}
	}
	if time.Since(j.saved) > quietInterval {
		return j.save(ctx)
	}
	return nil
}

func (j *Job) progress(ctx context.Context) (progress, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	status, err := j.Client.Status(ctx)
	var all struct{ Nodes []progress }
	if err == nil {
		err = json.Unmarshal(status.JSON, &all)
	}
	if err == nil && !status.Complete {
		err = errors.New("not all partitions are running")
	}
	if err != nil {
		return progress{}, sourceError{err}
	}
	at := slices.IndexFunc(all.Nodes, func(p progress) bool { return p.Name == j.Store })
	if at < 0 {
		_, err := j.describe(ctx) // edge words that best.
		return progress{}, cmp.Or(err, refusef("the status has no store %s", j.Store))
	}
	all.Nodes[at].pipeline = status.Name
	return all.Nodes[at], nil
}

// commonWindows matches the description of windows that are the same for all keys.
var commonWindows = regexp.MustCompile(`^(tumbling|hopping) \w+( every \w+)?( offset \S+)?( in [\w/+:-]+)?$`)

// describe refuses a store whose windows don't close in the order of their starts.
func (j *Job) describe(ctx context.Context) (client.StoreInfo, error) {
	info, err := j.Client.Store(j.Store).Info(ctx)
	if err != nil {
		return info, sourceError{err}
	}
	if !commonWindows.MatchString(info.Window) {
		return info, refusef("files take a table with tumbling or hopping windows, in one time zone, and %s is none: export it with \"edge query %[1]s --format %s\"", j.Store, j.Format)
	}
	return info, nil
}

func (j *Job) begin(ctx context.Context, now progress) error {
	if _, err := j.describe(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	j.cursor = cursor{Version: cursorVersion, Pipeline: now.pipeline, Format: j.Format}
	if file, err := j.Folder.open(ctx, cursorName); err == nil {
		defer file.Close()
		text, err := io.ReadAll(io.LimitReader(file, 1<<20))
		if err != nil {
			return err
		}
		var stored cursor
		switch {
		case json.Unmarshal(text, &stored) != nil || stored.Version != cursorVersion:
			return refusef("the folder's file %s is not that of this version of edge: choose another folder", cursorName)
		case stored.Pipeline != now.pipeline || stored.Format != j.Format:
			return refusef("the folder has %.20s files of the pipeline %.100q: choose another, or delete its file %s to add to them", stored.Format, stored.Pipeline, cursorName)
		}
		j.cursor = stored
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := j.save(ctx); err != nil {
		return err
	}
	if now.Watermark.IsZero() {
		j.Log.Warn("the store has no watermark yet: windows close only with a `grace`, and once its topics have records")
	} else {
		j.Log.Info("writing a file for each window that closes")
	}
	return nil
}

func (j *Job) save(ctx context.Context) error {
	err := j.Folder.put(ctx, cursorName, func(w io.Writer) error { return json.NewEncoder(w).Encode(j.cursor) })
	if err == nil {
		j.saved = time.Now()
	}
	return err
}

// nextWindow returns a row of the first window after the cursor, or the zero one.
func (j *Job) nextWindow(ctx context.Context) (none client.Row[json.RawMessage], _ error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	filter := client.Filter{Limit: 1}
	if !j.cursor.Last.IsZero() {
		filter.From = j.cursor.Last.Add(time.Millisecond)
	}
	for row, err := range client.StoreOf[json.RawMessage](j.Client, j.Store).Rows(ctx, filter) {
		if err != nil {
			return none, sourceError{err}
		}
		if row.End.IsZero() {
			return none, refusef("the row %.200q has no window's bounds, as its value is no object: give it fields with `select`", row.Key)
		}
		return row, nil
	}
	return none, nil
}

// checkRetained comes after a read, and proves that `retain` took nothing from it.
func (j *Job) checkRetained(ctx context.Context) error {
	after, err := j.progress(ctx)
	if err != nil || !after.ExpiredUntil.After(j.cursor.Through) {
		return err
	}
	return refusef("`retain` may have deleted windows of %s that end by %s, and they have no files: raise it, and delete the folder's file %s to go on without them",
		j.Store, eventtime.Format(after.ExpiredUntil.UnixMilli()), cursorName)
}

func (j *Job) write(ctx context.Context, start, end time.Time) error {
	name := start.UTC().Format("20060102T150405.000Z.") + j.Format
	limited, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if file, err := j.Folder.open(limited, name); err == nil {
		return file.Close()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	info, err := j.describe(limited)
	if err != nil {
		return err
	}
	n := 0
	rows := func(yield func(client.Row[json.RawMessage], error) bool) {
		for row, err := range client.StoreOf[json.RawMessage](j.Client, j.Store).Rows(ctx, client.Filter{From: start, To: start}) {
			if err != nil {
				err = sourceError{err}
			} else if !row.End.Equal(end) {
				err = refusef("the windows of %s that start at %s differ in their ends, so no one file is theirs", j.Store, eventtime.Format(start.UnixMilli()))
			}
			if !yield(row, err) {
				return
			}
		}
	}
	err = j.Folder.put(ctx, name, func(w io.Writer) (err error) {
		n, err = show.Printer{Out: w, Notes: io.Discard, Format: j.Format, Scale: scale}.Rows(rows, info, 0)
		if err != nil {
			return err
		}
		return j.checkRetained(ctx)
	})
	if err == nil {
		j.Log.Info("wrote a window", "file", name, "rows", n)
		j.mu.Lock()
		defer j.mu.Unlock()
		j.status.Changes += int64(n)
	}
	return err
}
