package watch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/budget"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

// A turn at the changelog ends after this long, or with this many bytes to send.
const (
	turnTime  = time.Second
	turnBytes = 2 << 20
)

// Sink takes one watch's events, and may hold them back until Flush. An error ends the watch.
type Sink interface {
	// Reset voids all rows and positions so far.
	Reset() error
	// Row takes a row, or its deletion.
	Row(state.Row) error
	// Ready says that the rows so far are the whole store, as of position.
	Ready(position string) error
	// Position names the place after the events so far.
	Position(string) error
	// Heartbeat is called when there has been nothing else to say for a while.
	Heartbeat() error
	Flush() error
}

// Request says what to watch.
type Request struct {
	// Store is one of the plan of Cluster, from which its first rows are read.
	Store   *plan.Node
	Cluster *query.Cluster
	// Filter picks the rows, by their keys alone.
	query.Filter
	// Memory, if set, is charged for the rows that are waiting to be sent.
	Memory *budget.Share
	// After is a position to resume from. Anything else leads to a reset.
	After string
}

type watcher struct {
	hub     *Hub
	feed    *feed
	sink    Sink
	cluster *query.Cluster
	store   *plan.Node
	filter  query.Filter
	memory  *budget.Share
	lanes   []*lane
	byPart  map[int32]*lane
	seed    uint64
	beat    *time.Ticker

	// goal holds the offsets that a resumed watch must reach to be ready.
	goal  map[int32]int64
	ready bool
	// resumable says that a position is all there is to know of the watcher.
	resumable bool
	told      string    // the last position sent
	lagging   time.Time // since when it has been behind the feed, once ready
}

// Watch sends events to sink until something fails or ctx ends, and says which.
func (h *Hub) Watch(ctx context.Context, r Request, sink Sink) error {
	f := h.join(r.Cluster.Plan())
	defer h.leave(f)
	select {
	case <-f.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, err := f.state(); err != nil {
		return noLog(err)
	}

	w := &watcher{hub: h, feed: f, sink: sink, cluster: r.Cluster, store: r.Store, filter: r.Filter, memory: r.Memory, byPart: map[int32]*lane{}}
	shares := w.filter.Shares(r.Store, r.Cluster.Partitions())
	for _, p := range slices.Sorted(maps.Keys(shares)) {
		w.byPart[p] = &lane{partition: p, Share: shares[p]}
		w.lanes = append(w.lanes, w.byPart[p])
	}
	w.seed = xxhash.Sum64String(w.scope())
	w.beat = time.NewTicker(h.limits.Heartbeat)
	defer w.beat.Stop()

	err := w.resume(ctx, r.After)
	for errors.Is(err, partition.ErrGap) {
		if err = w.sendRows(ctx); err == nil {
			err = w.follow(ctx)
		}
		if !w.ready && errors.Is(err, partition.ErrGap) {
			return noLog(err) // Even the rows just read are too old. Trying again at once would spin.
		}
	}
	return err
}

func (w *watcher) resume(ctx context.Context, position string) error {
	if !w.seek(position) {
		return partition.ErrGap
	}
	ends, err := w.hub.log.Ends(ctx)
	if err != nil {
		return noLog(err)
	}
	for _, l := range w.lanes {
		if l.next > ends.Written[l.partition] {
			return partition.ErrGap // Kafka has lost the end of the log.
		}
	}
	w.goal, w.resumable, w.told = ends.Committed, true, position
	return w.follow(ctx)
}

// sendRows starts over with the rows that the owners have now.
func (w *watcher) sendRows(ctx context.Context) error {
	w.goal, w.ready, w.resumable, w.lagging = nil, false, false, time.Time{}
	for _, l := range w.lanes {
		l.pages = nil
	}
	if err := w.sink.Reset(); err != nil {
		return err
	}
	scan := w.cluster.Scan(w.store, w.filter)
	scan.Memory, scan.Partial = w.memory, true
	scan.OnPage = func(p int32, from state.ID, cut query.Cut) { w.byPart[p].addPage(from, cut) }
	for row, err := range scan.Rows(ctx) {
		if err == nil {
			err = w.sink.Row(row)
		}
		if err != nil {
			return err
		}
	}
	for _, l := range w.lanes {
		if slices.ContainsFunc(l.pages, func(p page) bool { return p.Least > 0 && p.Mark.TopicID != w.feed.topicID }) {
			return partition.ErrGap
		}
	}
	return nil
}

// follow sends changes, until ErrGap says that some are missing.
func (w *watcher) follow(ctx context.Context) error {
	for ctx.Err() == nil {
		changed, err := w.feed.state()
		if err != nil {
			return noLog(err)
		}
		moved, behind, err := w.step()
		if err == nil && len(behind) > 0 {
			moved, err = true, w.catchUp(ctx, behind) // The feed may hold more by then.
		} else {
			w.lagging = time.Time{}
		}
		if err == nil {
			err = w.announce()
		}
		if err != nil {
			return err
		}

		beat := false
		if moved {
			select {
			case <-w.beat.C:
				beat = true
			default:
			}
		} else if err = w.sink.Flush(); err == nil {
			select {
			case <-w.beat.C:
				beat = true
			case <-changed:
			case <-ctx.Done():
			}
		}
		if beat {
			err = w.heartbeat()
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// step sends each lane's next commit from the feed. It returns the offset at
// which the feed begins for the lanes that are behind it.
func (w *watcher) step() (moved bool, behind map[int32]int64, err error) {
	for _, l := range w.lanes {
		switch c, to, late := w.feed.after(l.partition, l.next); {
		case late:
			if behind == nil {
				behind = map[int32]int64{}
			}
			behind[l.partition] = to
		case c == nil:
			l.next = max(l.next, to)
		default:
			if moved, err = true, w.send(l, c); err != nil {
				return false, nil, err
			}
		}
	}
	return moved, behind, nil
}

// send sends a commit's changes and, if there are any, the position after them.
// A client that resumes thus gets part of one commit again at most, and no older one.
func (w *watcher) send(l *lane, c *commit) error {
	if c.number != l.number+1 {
		return partition.ErrGap
	}
	if id, known := c.tables[w.store.Name]; c.tables != nil && (!known || id != w.store.ID) {
		return query.ErrReplaced // From here on its rows are deleted, though they are not gone from the store.
	}
	l.number, l.next = c.number, c.next
	var rows []state.Row
	if sorted := c.rows[w.store.ID]; sorted != nil {
		rows = sorted()
	}
	sent := false
	for row := range l.news(rows) {
		if !sent { // A slow client keeps the commit alive after the feed has dropped it.
			w.memory.Adjust(c.size)
			defer w.memory.Adjust(-c.size)
		}
		if err := w.sink.Row(row); err != nil {
			return err
		}
		sent = true
	}
	if !sent || !w.resumable {
		return nil
	}
	w.told = w.position()
	return w.sink.Position(w.told)
}

// catchUp takes one turn at reading the changelog, towards the given offsets, which it uses up.
// It sends only afterwards, so that a slow client doesn't keep others from their turn.
func (w *watcher) catchUp(ctx context.Context, goal map[int32]int64) error {
	if w.ready && w.lagging.IsZero() {
		w.lagging = time.Now()
	} else if w.ready && time.Since(w.lagging) > w.hub.limits.Lag {
		return ErrTooSlow
	}
	span := partition.Span{TopicID: w.feed.topicID, From: map[int32]int64{}, Keep: func(p int32, table, key string) bool {
		return table == w.store.ID && w.byPart[p].admits(key)
	}}
	for p := range goal {
		span.From[p] = w.byPart[p].next
	}
	allowed := w.memory.Portion(turnBytes)
	if err := w.memory.Take(ctx, allowed); err != nil {
		return err
	}
	defer w.memory.Adjust(-allowed)
	select {
	case w.hub.turns <- struct{}{}:
	case <-w.beat.C:
		return w.heartbeat()
	case <-ctx.Done():
		return ctx.Err()
	}
	read, size, start := map[int32]*recent{}, 0, time.Now()
	err := w.hub.log.Read(ctx, span, func(s partition.Stretch) bool {
		if read[s.Partition] == nil {
			read[s.Partition] = &recent{}
		}
		got := read[s.Partition]
		for _, c := range s.Commits {
			got.commits = append(got.commits, newCommit(c))
			size += got.commits[len(got.commits)-1].size
		}
		got.to = s.Next
		if s.Next+1 >= goal[s.Partition] {
			delete(goal, s.Partition)
		}
		return len(goal) > 0 && size < allowed && time.Since(start) < turnTime
	})
	<-w.hub.turns
	if errors.Is(err, partition.ErrGap) {
		return err
	} else if err != nil {
		return noLog(err)
	}
	for p, got := range read {
		for _, c := range got.commits {
			if err := w.send(w.byPart[p], c); err != nil {
				return err
			}
		}
		w.byPart[p].next = got.to
	}
	return nil
}

// announce sends Ready when it is due.
func (w *watcher) announce() error {
	if w.ready || slices.ContainsFunc(w.lanes, func(l *lane) bool { return !l.settled() || l.next < w.goal[l.partition] }) {
		return nil
	}
	w.ready, w.resumable, w.told = true, true, w.position()
	return w.sink.Ready(w.told)
}

// heartbeat also keeps the position of a quiet key's watcher ahead of compaction.
func (w *watcher) heartbeat() (err error) {
	if position := w.position(); w.resumable && position != w.told {
		w.told, err = position, w.sink.Position(position)
	} else {
		err = w.sink.Heartbeat()
	}
	if err != nil {
		return err
	}
	return w.sink.Flush()
}
