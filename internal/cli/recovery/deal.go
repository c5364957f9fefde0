package recovery

import (
	"container/heap"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/edge/edge/internal/cli/progress"
	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/sqlitestore"
	"github.com/edge/edge/state"
)

// dealer moves the rows of a cut's files into those of other partitions.
//
// It merges each table's rows from all old files in order, so every new file is
// only appended to. A goroutine reads each old file and one writes each new one,
// a page of rows at a time, so memory doesn't grow with the state.
type dealer struct {
	*engine.Resize
	old     []*file
	sums    []uint64 // of the rows read, by old partition
	hands   []hand
	advance func(rows int) error
}

// hand is a new partition being filled.
type hand struct {
	*file
	page  []state.Row
	size  int
	pages chan state.Change
}

// deal returns the files of n partitions. It has then checked every row of the old ones.
func (r *run) deal(ctx context.Context, old []*file, n int32) (files []*file, err error) {
	checkpoints := make([]state.Checkpoint, len(old))
	for p, f := range old {
		checkpoints[p] = f.checkpoint
		if f.checkpoint.Switch != checkpoints[0].Switch {
			return nil, errors.New("the pipeline was stopped in the middle of an edit: run it until that is done, and then resize")
		}
	}
	d := &dealer{old: old, sums: make([]uint64, len(old))}
	// The rows are those of the plan that wrote them. Any edit in the file takes effect at the next run.
	p := r.Plan
	if r.cut.Plan != "" {
		if p, err = plan.FromText(r.cut.Plan); err != nil {
			return nil, err
		}
	}
	if d.Resize, err = engine.NewResize(p, checkpoints, n); err != nil {
		return nil, err
	}
	r.say("Repartitioning %s rows.", humanize.Comma(totalRows(old)))
	bar := progress.Rows(r.Out, "repartitioning", totalRows(old))
	defer bar.Close()
	d.advance = bar.Add

	tables := tablesOf(old)
	for p := range n {
		f := &file{path: filepath.Join(r.dir, fmt.Sprintf("new-%d.sqlite", p)), checkpoint: checkpoints[0]}
		c := &f.checkpoint
		c.Sum, c.Rows = 0, map[string]int64{}
		dealPositions(c, checkpoints, p, n)
		if c.Engine, err = d.Engine(p); err == nil {
			f.Store, err = sqlitestore.Open(f.path, tables, sqlitestore.Options{Memory: min(r.Memory/2/int(n), fileMemory)})
		}
		if err != nil {
			discard(files)
			return nil, err
		}
		files, d.hands = append(files, f), append(d.hands, hand{file: f, pages: make(chan state.Change, 1)})
	}
	if err := d.run(ctx, tables); err != nil {
		discard(files)
		return nil, err
	}
	return files, nil
}

// tablesOf returns the tables that any of the files has.
func tablesOf(files []*file) (tables []state.Table) {
	for _, f := range files {
		for _, t := range f.Tables() {
			if !slices.ContainsFunc(tables, func(known state.Table) bool { return known.Name == t.Name }) {
				tables = append(tables, t)
			}
		}
	}
	return tables
}

func (d *dealer) run(ctx context.Context, tables []state.Table) error {
	g, ctx := errgroup.WithContext(ctx)
	for p := range d.hands {
		g.Go(func() error { return d.hands[p].write(ctx) })
	}
	g.Go(func() error {
		defer func() {
			for p := range d.hands {
				close(d.hands[p].pages)
			}
		}()
		for _, t := range tables {
			if err := d.table(ctx, g, t.Name); err != nil {
				return err
			}
		}
		return nil
	})
	if err := g.Wait(); err != nil {
		return err
	}
	for p, f := range d.old {
		if d.sums[p] != f.checkpoint.Sum {
			return fmt.Errorf("partition %d: %w", p, errWrongSum)
		}
	}
	return nil
}

func (d *dealer) table(ctx context.Context, g *errgroup.Group, table string) error {
	var piles piles
	for p := range d.old {
		pages := make(chan []state.Row)
		g.Go(func() error { return d.read(ctx, p, table, pages) })
		if first := <-pages; first != nil {
			piles = append(piles, &pile{int32(p), first, pages})
		}
	}
	heap.Init(&piles)
	put := func(to int32, row state.Row) error {
		h := &d.hands[to]
		h.page, h.size = append(h.page, row), h.size+sizeOf(row)
		if h.size < pageBytes && len(h.page) < pageRows {
			return nil
		}
		return h.pass(ctx, table)
	}
	for len(piles) > 0 {
		top := piles[0]
		if err := d.place(top.partition, table, top.rows[0], put); err != nil {
			return err
		}
		if top.rows = top.rows[1:]; len(top.rows) == 0 {
			top.rows = <-top.pages
		}
		if top.rows == nil {
			heap.Pop(&piles)
		} else {
			heap.Fix(&piles, 0)
		}
	}
	for p := range d.hands {
		if err := d.hands[p].pass(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// place is [engine.Resize.Deal], and also knows the table that isn't the engine's.
func (d *dealer) place(from int32, table string, row state.Row, put func(int32, state.Row) error) (err error) {
	if table != partition.PlansTable {
		return d.Deal(from, table, row, put)
	}
	for to := 0; from == 0 && to < len(d.hands) && err == nil; to++ {
		err = put(int32(to), row)
	}
	return err
}

// read sends the rows of one table of an old partition, and closes pages.
func (d *dealer) read(ctx context.Context, p int, table string, pages chan<- []state.Row) error {
	defer close(pages)
	for rows, err := range d.old[p].pages(ctx, table) {
		if err != nil {
			return fmt.Errorf("partition %d: %w", p, err)
		}
		d.sums[p] += sumOf(table, rows)
		select {
		case pages <- rows:
			_ = d.advance(len(rows)) // A bar is a courtesy.
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (h *hand) pass(ctx context.Context, table string) error {
	if len(h.page) == 0 {
		return nil
	}
	select {
	case h.pages <- state.Change{Table: table, Rows: h.page}:
		h.page, h.size = make([]state.Row, 0, len(h.page)), 0
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// write fills the file.
func (h *hand) write(ctx context.Context) error {
	c, ascending, last := &h.checkpoint, true, state.First
	for page := range h.pages {
		for i, row := range page.Rows {
			ascending = ascending && (last.Compare(row.ID) < 0 || i == 0 && c.Rows[page.Table] == 0)
			last = row.ID
		}
		c.Sum += sumOf(page.Table, page.Rows)
		c.Rows[page.Table] += int64(len(page.Rows))
		h.rows += int64(len(page.Rows))
		if err := h.Load([]state.Change{page}); err != nil {
			return err
		}
	}
	if err := h.Apply(&state.Batch{Checkpoint: *c}); err != nil || ascending {
		return err
	}
	// Only out of order can one row have overwritten another.
	if err := h.check(ctx); !errors.Is(err, errWrongSum) {
		return err
	}
	return errors.New("two partitions have a row of the same key, so this state can't be resized")
}

// pile is what is left of a table in an old partition.
type pile struct {
	partition int32
	rows      []state.Row
	pages     <-chan []state.Row
}

// piles is a heap, with the least row on top.
type piles []*pile

func (h piles) Len() int           { return len(h) }
func (h piles) Less(i, j int) bool { return h[i].rows[0].Compare(h[j].rows[0].ID) < 0 }
func (h piles) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *piles) Push(x any)        { *h = append(*h, x.(*pile)) }
func (h *piles) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
