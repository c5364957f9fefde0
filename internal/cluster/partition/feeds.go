package partition

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/edit"
	"github.com/edge/edge/internal/kafka/fetch"
	"github.com/edge/edge/state"
)

// A feed reads one source partition again, for a backfill or a rebuild.
//
// It never passes its leader, which is the live cursor or, in a topic that only the
// shadow reads, the first feed. Once it is level it fetches nothing: it is given each
// record right after its leader, in the same batch, and so stays level through every commit.
type feed struct {
	*fetch.Cursor
	input  string // the topic and the feed's suffix
	leader *fetch.Cursor
	level  bool
	first  int64
	since  int64 // see engine.FeedState
	// problem keeps it from being read. The live nodes go on.
	problem string
	retryAt time.Time
}

// feeds have a reader of their own, or each fetch would wait for a live one that waits for records.
type feeds struct {
	all    []*feed
	reader *fetch.Reader
	fed    []*feed // those that the cursor being consumed leads
	// fetched waits for a spare core, while live records go ahead.
	fetched *fetch.Response
}

// openFeeds puts each feed where the checkpoint left it. The live cursors are in place.
func (o *owner) openFeeds(ctx context.Context, positions map[string]state.Position) error {
	o.feeds.close()
	var cursors []*fetch.Cursor
	var starts []edit.Start
	for _, f := range o.engine.Feeds() {
		for _, topic := range slices.Sorted(maps.Keys(o.topics)) {
			info, input := o.topics[topic], topic+f.Suffix
			for i := o.cfg.Partition; o.engine.Reads(input) && int(i) < len(info.Leaders); i += o.cfg.Partitions {
				next := &feed{Cursor: fetch.NewCursor(topic, info, i), input: input}
				for _, c := range slices.Concat(o.cursors, cursors) {
					if next.leader == nil && c.Topic == topic && c.Partition == i {
						next.leader = c
					}
				}
				o.feeds.all, cursors, starts = append(o.feeds.all, next), append(cursors, next.Cursor), append(starts, f.Start)
				o.engine.AddPartition(input, i)
			}
		}
	}
	if len(cursors) == 0 {
		return nil
	}
	for i, f := range o.feeds.all {
		if err := o.placeFeed(ctx, f, starts[i], positions); err != nil {
			return err
		}
	}
	o.feeds.reader = o.newReader(ctx, cursors, slices.Collect(maps.Keys(o.topics))...)
	return nil
}

func (o *owner) placeFeed(ctx context.Context, f *feed, start edit.Start, positions map[string]state.Position) error {
	if err := fetch.Measure(ctx, o.cluster, f.Cursor); err != nil {
		return err
	}
	live := positions[f.Topic]
	node, needed, rebuilds := o.engine.BuiltFrom(f.input, f.Partition, live)
	at, resumes := positions[f.input]
	next := at.Next[f.Partition]
	f.first = at.First[f.Partition]
	switch {
	case resumes && at.TopicID != f.ID.String(): // the live cursor has judged that
		next, f.first = 0, 0
	case resumes:
	case start.From == edit.AtTime:
		found, err := fetch.ListOffsets(ctx, o.cluster, max(start.Time, 0), f.Cursor)
		if err != nil {
			return err
		}
		next = found[0]
		if next < 0 {
			next = f.End
		}
		if rebuilds && needed < f.Start {
			next = needed
		}
		f.first = next
	case start.From == edit.First:
		next, f.first = live.First[f.Partition], live.First[f.Partition]
	}
	if lost := max(next, needed); rebuilds && lost < f.Start && !o.cfg.AcceptLoss {
		f.problem = fmt.Sprintf("%s was built from offsets %d to %d of %s, which have been deleted. Undo the edit, or restart with --accept-data-loss", node, lost, f.Start-1, f)
		o.log.Error("cannot rebuild", "error", f.problem)
	} else if next < f.Start {
		next, f.first = f.Start, f.Start
	}
	if start.From == edit.AtTime && (f.first > f.Start || f.Start == 0) { // the topic reaches back that far
		f.since = start.Time
	}
	f.MoveTo(min(next, f.End))
	return nil
}

func (s *feeds) close() {
	if s.reader != nil {
		s.reader.Close()
	}
	*s = feeds{}
}

// attachFeeds makes the topics go on where their feeds stood, which is where the live cursors did, if there were any.
func attachFeeds(positions map[string]state.Position) map[string]state.Position {
	attached := maps.Clone(positions)
	for input, at := range positions {
		if topic, _, ok := strings.Cut(input, edit.FeedMark); ok {
			if live, ok := positions[topic]; ok {
				at.First = live.First
			}
			attached[topic] = at
		}
	}
	return attached
}

// place is the cursor that says how far f has come.
func (f *feed) place() *fetch.Cursor {
	if f.level && f.leader != nil {
		return f.leader
	}
	return f.Cursor
}

func (s *feeds) addPositions(topics map[string]state.Position) {
	for _, f := range s.all {
		at, ok := topics[f.input]
		if !ok {
			at = state.Position{TopicID: f.ID.String(), Next: map[int32]int64{}, First: map[int32]int64{}}
			topics[f.input] = at
		}
		at.Next[f.Partition], at.First[f.Partition] = f.place().Next, f.first
	}
}

// steerFeeds tells the engine how far each feed has come, and fetches for those that may go on.
func (o *owner) steerFeeds(now time.Time) {
	// The live nodes come first. A long inbox is work that their frames would wait behind.
	yield := o.unread() > behindLag || o.inbox.End-o.inbox.Next > 8*int64(o.cfg.Partitions+4)
	fetching := map[engine.SourcePartition]bool{} // a request can name each only once
	for _, f := range slices.Backward(o.feeds.all) {
		waits := f.problem != "" || now.Before(f.retryAt) || o.engine.Waiting(f.input)
		if !waits && !f.level && (f.leader == nil && f.Next >= f.End || f.leader != nil && f.Next == f.leader.Next) {
			f.level, o.urgent = true, true
		}
		o.report(f)
		at := engine.SourcePartition{Topic: f.Topic, Partition: f.Partition}
		f.Held = waits || yield || fetching[at] || f.leader != nil && (f.level || f.Next > f.leader.Next)
		fetching[at] = fetching[at] || !f.Held
	}
	round, inputs := o.engine.Loading()
	for _, input := range inputs {
		if isFeed(input) && !slices.ContainsFunc(o.feeds.all, func(f *feed) bool { return o.engine.Covers(input, f.input) && !f.level }) {
			o.engine.Loaded(input, round)
			o.urgent = true
		}
	}
	if o.feeds.reader != nil {
		o.feeds.reader.Bytes = o.fetchBytes() / feedShare
		o.feeds.reader.Request(now)
	}
}

// feedShare makes a feed's fetches small, since live records wait while one is processed.
const feedShare = 4

func (o *owner) report(f *feed) {
	end := f.End
	if f.leader != nil {
		end = f.leader.Next
	}
	read := max(f.place().Next-f.first, 0)
	o.engine.Fed(f.input, f.Partition, engine.FeedState{Level: f.level, Read: read, Total: max(end-f.first, read), Since: f.since, Problem: f.problem})
}

// next returns what the feeds wait for: a fetch, a core to process one on, or neither.
func (s *feeds) next() (<-chan *fetch.Response, chan<- struct{}) {
	switch {
	case s.reader == nil:
		return nil, nil
	case s.fetched == nil:
		return s.reader.Responses, nil
	}
	return nil, fetch.Spare()
}

var errLevel = errors.New("the feed has reached its leader")

func (o *owner) acceptFeeds(ctx context.Context) error {
	now, resp := time.Now(), o.feeds.fetched
	o.feeds.fetched = nil
	chunks, err := o.feeds.reader.Accept(resp, now)
	if err != nil {
		return err // opening again judges what is lost
	}
	o.engine.SetNow(now.UnixMilli())
	for _, ch := range chunks {
		f := o.feeds.all[slices.IndexFunc(o.feeds.all, func(f *feed) bool { return f.Cursor == ch.Cursor })]
		if f.level && f.leader != nil {
			continue
		}
		o.feeds.lead(f.Cursor)
		err := o.decoder.Each(ch, func(r *fetch.Record) error {
			if f.leader != nil && r.Offset >= f.leader.Next {
				return errLevel
			}
			f.noteFirst(r.Timestamp)
			return o.process(ctx, f.input, r)
		})
		switch {
		case errors.Is(err, errLevel) || err == nil && f.leader != nil && f.Next >= f.leader.Next:
			f.MoveTo(f.leader.Next)
			f.level, o.urgent = true, true
		case errors.Is(err, format.ErrUnavailable):
			f.MoveTo(f.Next)
			f.retryAt = now.Add(time.Second)
		case err != nil:
			return err
		case f.leader == nil && f.Next >= ch.HighWatermark:
			o.caughtUp(f.input, f.Partition, resp.Asked)
		}
		o.report(f)
	}
	return nil
}

// noteFirst is told each record's timestamp. What came before the first is unknown, unless that is the topic's first.
func (f *feed) noteFirst(timestamp int64) {
	if f.since == 0 && f.first > 0 && f.Next == f.first {
		f.since = timestamp
	}
}

// lead is called before a cursor's records are processed.
func (s *feeds) lead(c *fetch.Cursor) {
	s.fed = s.fed[:0]
	for _, f := range s.all {
		if f.leader == c && f.level {
			s.fed = append(s.fed, f)
		}
	}
}

// passOn gives the level feeds a record that their leader has just processed.
func (o *owner) passOn(in *engine.Input) error {
	for _, f := range o.feeds.fed {
		if !f.level {
			continue
		}
		in.Topic = f.input
		if err := o.processInput(in); errors.Is(err, format.ErrUnavailable) {
			f.MoveTo(in.Offset)
			f.level = false
			o.report(f)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// caughtUp passes the broker's word that nothing is unread on to the engine, for a cursor and those that it leads.
func (o *owner) caughtUp(input string, partition int32, asked time.Time) {
	o.engine.CaughtUp(input, partition, asked.UnixMilli())
	for _, f := range o.feeds.fed {
		if f.level {
			o.engine.CaughtUp(f.input, partition, asked.UnixMilli())
		}
	}
}
