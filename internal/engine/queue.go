package engine

import (
	"slices"

	"github.com/edge/edge/state"
)

// A queue is a hidden table that is worked off in order of time, which is its
// rows' Window: timers, and records that wait for the watermark.
type queue struct {
	rows *rowSet
	e    *Engine
	// Every row before next is in page. So no scan passes over the same
	// deletions twice, and a watermark that hasn't moved costs nothing.
	page  []state.Row
	next  state.ID
	limit int // of the next scan
}

func (n *node) queue(role string) *queue {
	return &queue{rows: n.hidden(role), e: n.e, next: state.First, limit: firstPage}
}

// timer is the content of a row that only says "look at this key".
var timer = []byte{0}

// arm adds a timer, unless there is one for that time and key.
func (q *queue) arm(time int64, key string) error {
	old, err := q.rows.get(state.ID{Window: time, Key: key})
	if err == nil && old.Deleted() {
		q.add(old.ID, timer)
	}
	return err
}

// add inserts a row whose ID is known to be new.
func (q *queue) add(id state.ID, content []byte) {
	row := q.rows.keep(state.Row{ID: id}, content)
	if id.Compare(q.next) >= 0 {
		return
	}
	at, _ := slices.BinarySearchFunc(q.page, id, state.Row.Compare)
	q.page = slices.Insert(q.page, at, row)
	if len(q.page) > 4*pageSize {
		q.next, q.page = q.page[pageSize].ID, q.page[:pageSize]
	}
}

// drain takes out the rows whose time is before the given one, in order, and
// gives each to handle. It reports whether it got through them all.
func (q *queue) drain(before int64, handle func(state.Row) error) (done bool, err error) {
	return q.drainWhile(before, nil, handle)
}

// drainWhile is drain with a say before each row: if ready returns false, the
// row stays first in the queue.
func (q *queue) drainWhile(before int64, ready func(state.Row) (bool, error), handle func(state.Row) error) (done bool, err error) {
	for q.e.beginSweep(); ; {
		if end := (state.ID{Window: before}); len(q.page) == 0 && q.next.Compare(end) < 0 {
			if q.page, err = q.rows.scan(q.next, end, q.limit); err != nil {
				return false, err
			}
			q.next = end
			if len(q.page) == q.limit {
				q.next, q.limit = q.page[q.limit-1].Next(), pageAfter(q.page)
			}
		}
		if len(q.page) == 0 || q.page[0].Window >= before {
			return true, nil
		}
		if q.e.spent() {
			return false, nil
		}
		row := q.page[0]
		if ready != nil {
			if ok, err := ready(row); !ok || err != nil {
				return false, err
			}
		}
		q.page = q.page[1:]
		q.rows.delete(row)
		if err := handle(row); err != nil {
			return false, err
		}
	}
}
