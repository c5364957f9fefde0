package watch

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// What a commit and a row weigh in memory, beyond their texts.
const commitOverhead, rowOverhead = 256, 64

// commit is a [partition.Commit] that watchers share.
type commit struct {
	number, next int64
	size         int
	tables       map[string]string
	// rows gives a table's rows in order of key, so that a watcher of one key
	// doesn't go through them all. Only a table that is watched gets sorted.
	rows map[string]func() []state.Row
}

func newCommit(c partition.Commit) *commit {
	shared := &commit{number: c.Number, next: c.Next, tables: c.Tables, size: commitOverhead, rows: map[string]func() []state.Row{}}
	for table, rows := range c.Rows {
		for _, row := range rows {
			shared.size += rowOverhead + len(row.Key) + len(row.Value)
		}
		shared.rows[table] = sync.OnceValue(func() []state.Row {
			slices.SortFunc(rows, func(a, b state.Row) int {
				return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Window, b.Window))
			})
			return rows
		})
	}
	return shared
}

// feed is one run of the shared reader. It keeps the latest commits, and
// watchers come and take them: it never waits for one.
type feed struct {
	plan  *plan.Plan // whose stores it keeps
	stop  context.CancelFunc
	users int // guarded by the Hub's mutex
	// started is closed once topicID and lanes are set, or err.
	started chan struct{}
	topicID string

	mu      sync.RWMutex
	lanes   map[int32]*recent
	order   []*recent // the lane of each commit held, oldest first
	size    int
	changed chan struct{}
	err     error
}

// recent holds every commit of one partition between two offsets.
type recent struct {
	from, to int64
	commits  []*commit
}

func (f *feed) run(ctx context.Context, h *Hub) {
	ends, err := h.log.Ends(ctx)
	if err == nil {
		f.topicID, f.lanes = ends.TopicID, map[int32]*recent{}
		for p, end := range ends.Committed {
			f.lanes[p] = &recent{from: end, to: end}
		}
		close(f.started)
		stores := map[string]bool{}
		for _, n := range f.plan.Nodes {
			stores[n.ID] = n.Table
		}
		span := partition.Span{TopicID: ends.TopicID, From: ends.Committed, Keep: func(_ int32, table, _ string) bool { return stores[table] }}
		err = h.log.Read(ctx, span, func(s partition.Stretch) bool {
			f.add(s, h.limits.Memory)
			return true
		})
	} else {
		defer close(f.started)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = err
	close(f.changed)
}

func (f *feed) add(s partition.Stretch, limit int) {
	var commits []*commit
	for _, c := range s.Commits {
		commits = append(commits, newCommit(c))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// Making room first lets in a commit that is larger than the limit.
	for len(commits) > 0 && f.size > limit {
		lane := f.order[0]
		f.size, lane.from = f.size-lane.commits[0].size, lane.commits[0].next+1
		lane.commits[0] = nil
		f.order, lane.commits = f.order[1:], lane.commits[1:]
	}
	lane := f.lanes[s.Partition]
	for _, c := range commits {
		lane.commits, f.order, f.size = append(lane.commits, c), append(f.order, lane), f.size+c.size
	}
	lane.to = s.Next
	close(f.changed)
	f.changed = make(chan struct{})
}

// state returns a channel that is closed at the next change, and the error that has ended the feed.
func (f *feed) state() (<-chan struct{}, error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.changed, f.err
}

// after returns the first commit after an offset or, if there is none yet, how
// far that is known. If the feed begins too late to tell, behind is true and
// to is where it begins.
func (f *feed) after(p int32, offset int64) (c *commit, to int64, behind bool) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	lane := f.lanes[p]
	if offset+1 < lane.from { // A single offset before from can only be a marker.
		return nil, lane.from, true
	}
	if i := sort.Search(len(lane.commits), func(i int) bool { return lane.commits[i].next > offset }); i < len(lane.commits) {
		return lane.commits[i], 0, false
	}
	return nil, lane.to, false
}
