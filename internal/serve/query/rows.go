package query

import (
	"container/heap"
	"context"
	"iter"
	"sync/atomic"
	"time"

	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/budget"
	"github.com/edge/edge/state"
)

// A scan holds one page for each partition, of about pageBytes or what its memory
// allows. It goes by the size of the rows that were last read, and where none
// have been begins with a few.
const (
	probeRows, probeSize = 8, 1 << 10
	firstPageRows        = 256
	maxPageRows          = 4096
	pageBytes            = 256 << 10
	rowOverhead          = 64
)

// Scan is one query of a store. Set its fields, then call its methods from one goroutine.
type Scan struct {
	Filter
	// Limit, unless 0, is the most rows that Rows yields.
	Limit int
	// Stale lets a standby or a catching-up copy answer.
	Stale bool
	// Partial lets a store answer while it is being backfilled. Otherwise that is a [*FillingError].
	Partial bool
	// Memory, if set, is charged for the pages that Rows holds.
	Memory *budget.Share
	// OnPage, if set, is told of each page read: its partition and where it
	// starts. Calls for different partitions may be concurrent.
	OnPage func(partition int32, from state.ID, cut Cut)

	cluster *Cluster
	store   *plan.Node
	states  bool
	age     time.Duration
	// pageBytes is what one page may take, and held what Memory has been charged.
	pageBytes, held int
}

// Scan starts a query of the rows of a table that f picks.
func (c *Cluster) Scan(store *plan.Node, f Filter) *Scan {
	return &Scan{Filter: f, cluster: c, store: store}
}

// Get returns the row of the scan's one key, which is in partition p of a table without windows.
func (s *Scan) Get(ctx context.Context, p int32) (row state.Row, found bool, err error) {
	// The commonest query takes a short way where this instance owns the key.
	err = s.cluster.local.Read(p, false, func(file store.View) error {
		return s.cluster.inTable(s.store, p, file, func() (err error) {
			row, found, err = file.Get(s.store.ID, state.ID{Key: s.Keys[0]})
			return err
		})
	})
	if err == nil && !s.store.Filling {
		return row, found, nil
	}
	for row, err := range s.Rows(ctx) {
		return row, err == nil, err
	}
	return state.Row{}, false, nil
}

// Age is how far behind the answer so far may be: 0 if only owners gave it.
func (s *Scan) Age() time.Duration { return s.age }

// Count returns the number of rows.
func (s *Scan) Count(ctx context.Context) (int64, error) {
	cursors, err := s.open(ctx, s.split(s.store, s.cluster.local.Partitions()), 0)
	var count int64
	for _, c := range cursors {
		count += c.count
	}
	return count, err
}

// Rows yields the rows in order of window, then key, in constant memory. An
// error ends the sequence. Every partition has answered once before the first row.
//
// All rows are committed ones, but not of one moment: a row that exists
// throughout is yielded exactly once, with a value that it had meanwhile.
func (s *Scan) Rows(ctx context.Context) iter.Seq2[state.Row, error] {
	return func(yield func(state.Row, error) bool) {
		reads := s.split(s.store, s.cluster.local.Partitions())
		if len(reads) == 0 {
			return
		}
		s.pageBytes = s.Memory.Portion(pageBytes*len(reads)) / len(reads)
		rows, bytes := s.firstPage(len(reads))
		if err := s.Memory.Take(ctx, bytes); err != nil {
			yield(state.Row{}, err)
			return
		}
		s.held = bytes
		defer s.hold(nil)
		cursors, err := s.open(ctx, reads, rows)
		if err != nil {
			yield(state.Row{}, err)
			return
		}
		s.hold(cursors)
		var ahead byNextRow
		for _, c := range cursors {
			if len(c.rows) > 0 {
				ahead = append(ahead, c)
			}
		}
		heap.Init(&ahead)
		for yielded := 1; len(ahead) > 0; yielded++ {
			c := ahead[0]
			if !yield(c.rows[c.next], nil) || yielded == s.Limit {
				return
			}
			c.next++
			if c.next == c.limit {
				if err := s.turnPage(ctx, c, yielded); err != nil {
					yield(state.Row{}, err)
					return
				}
				s.hold(cursors)
			}
			if c.next == len(c.rows) {
				heap.Pop(&ahead)
			} else {
				heap.Fix(&ahead, 0)
			}
		}
	}
}

// firstPage returns the rows to ask of each partition, and about what all will take.
// A limit's share is rounded up, so that a short answer usually takes one round of reads.
func (s *Scan) firstPage(partitions int) (rows, bytes int) {
	rows = firstPageRows
	if s.Limit > 0 {
		rows = min(s.Limit, rows, min(s.Limit/partitions, rows)*5/4+16)
	}
	size := int(s.rowSize().Load())
	if size == 0 {
		rows, size = min(rows, probeRows), probeSize
	}
	rows = max(1, min(rows, s.pageBytes/size))
	if len(s.Keys) > 0 && !Windowed(s.store) {
		return rows, min(len(s.Keys), partitions*rows) * size
	}
	return rows, partitions * rows * size
}

func (s *Scan) rowSize() *atomic.Int64 {
	type kind struct {
		table  *plan.Node
		states bool
	}
	size, ok := s.cluster.rowSizes.Load(kind{s.store, s.states})
	if !ok {
		size, _ = s.cluster.rowSizes.LoadOrStore(kind{s.store, s.states}, new(atomic.Int64))
	}
	return size.(*atomic.Int64)
}

// hold charges the scan's memory for just these cursors' pages.
func (s *Scan) hold(cursors []*cursor) {
	bytes := 0
	for _, c := range cursors {
		bytes += c.bytes
	}
	s.Memory.Adjust(bytes - s.held)
	s.held = bytes
}

// cursor is a place in one partition's rows.
type cursor struct {
	read
	page
	next  int // in page.rows
	bytes int // of the page
}

// open reads the first page of each partition that the scan needs.
func (s *Scan) open(ctx context.Context, reads []read, limit int) ([]*cursor, error) {
	if s.store.Filling && !s.Partial {
		return nil, &FillingError{s.store}
	}
	cursors := make([]*cursor, len(reads))
	err := inParallel(ctx, len(reads), func(ctx context.Context, i int) error {
		c := &cursor{read: reads[i]}
		c.limit, c.stale, c.states = limit, s.Stale, s.states
		cursors[i] = c
		return s.load(ctx, c)
	})
	if err != nil {
		return nil, err
	}
	for _, c := range cursors {
		s.age = max(s.age, c.age)
	}
	return cursors, nil
}

// turnPage replaces a full page by the one after it.
func (s *Scan) turnPage(ctx context.Context, c *cursor, yielded int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.span.From = c.rows[len(c.rows)-1].Next()
	c.limit = max(1, min(maxPageRows, s.pageBytes*len(c.rows)/c.bytes))
	if s.Limit > 0 {
		c.limit = min(c.limit, s.Limit-yielded)
	}
	err := s.load(ctx, c)
	s.age = max(s.age, c.age)
	return err
}

func (s *Scan) load(ctx context.Context, c *cursor) (err error) {
	c.next, c.bytes = 0, 0
	c.page, err = s.cluster.fetch(ctx, s.store, c.read)
	for _, row := range c.rows {
		c.bytes += rowOverhead + len(row.Key) + len(row.Value) + len(row.State)
	}
	if len(c.rows) > 0 {
		s.rowSize().Store(int64(c.bytes / len(c.rows)))
	}
	if err == nil && s.OnPage != nil {
		s.OnPage(c.partition, c.span.From, c.Cut)
	}
	return err
}

// byNextRow is a heap of cursors that have a next row.
type byNextRow []*cursor

func (h byNextRow) Len() int      { return len(h) }
func (h byNextRow) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h byNextRow) Less(i, j int) bool {
	return h[i].rows[h[i].next].Compare(h[j].rows[h[j].next].ID) < 0
}
func (h *byNextRow) Push(c any) { *h = append(*h, c.(*cursor)) }
func (h *byNextRow) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
