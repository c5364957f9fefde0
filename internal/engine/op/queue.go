package op

import (
	"slices"

	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/state"
)

// A Queue is a hidden table that is worked off in order of time, which is its
// rows' Window: timers, and records that wait for the watermark.
type Queue struct {
	Rows  *Rows
	batch *Batch
	// Every row before next is in page. So no scan passes over the same
	// deletions twice, and a watermark that hasn't moved costs nothing.
	page  []state.Row
	next  state.ID
	limit int // of the next scan
}

func (n *Node) Queue(role string) *Queue {
	q := &Queue{Rows: n.Private(role), batch: n.Batch, next: state.First, limit: FirstPage}
	q.Rows.queue = q
	return q
}

// Timer is the content of a row that only says "look at this key".
var Timer = []byte{0}

// Arm adds a timer, unless there is one for that time and key.
func (q *Queue) Arm(time int64, key string) error {
	old, err := q.Rows.Get(state.ID{Window: time, Key: key})
	if err == nil && old.Deleted() {
		q.Add(old.ID, Timer)
	}
	return err
}

// Add inserts a row whose ID is known to be new.
func (q *Queue) Add(id state.ID, content []byte) {
	row := q.Rows.Keep(state.Row{ID: id}, content)
	if id.Compare(q.next) >= 0 {
		return
	}
	at, _ := slices.BinarySearchFunc(q.page, id, state.Row.Compare)
	q.page = slices.Insert(q.page, at, row)
	if len(q.page) > 4*pageSize {
		q.next, q.page = q.page[pageSize].ID, q.page[:pageSize]
	}
}

// Drain takes out the rows whose time is before the given one, in order, and
// gives each to handle. It reports whether it got through them all.
func (q *Queue) Drain(before int64, handle func(state.Row) error) (done bool, err error) {
	return q.DrainWhile(before, nil, handle)
}

// DrainWhile is drain with a say before each row: if ready returns false, the
// row stays first in the queue.
func (q *Queue) DrainWhile(before int64, ready func(state.Row) (bool, error), handle func(state.Row) error) (done bool, err error) {
	for q.batch.BeginSweep(); ; {
		if end := (state.ID{Window: before}); len(q.page) == 0 && q.next.Compare(end) < 0 {
			if q.page, err = q.Rows.Scan(q.next, end, q.limit); err != nil {
				return false, err
			}
			q.next = end
			if len(q.page) == q.limit {
				q.next, q.limit = q.page[q.limit-1].Next(), PageAfter(q.page)
			}
		}
		if len(q.page) == 0 || q.page[0].Window >= before {
			return true, nil
		}
		if q.batch.Spent() {
			return false, nil
		}
		row := q.page[0]
		if ready != nil {
			if ok, err := ready(row); !ok || err != nil {
				return false, err
			}
		}
		q.page = q.page[1:]
		q.Rows.Delete(row)
		if err := handle(row); err != nil {
			return false, err
		}
	}
}

// First returns the time of the row at which a drain has stopped short, or Forever.
func (q *Queue) First() int64 {
	if len(q.page) == 0 {
		return Forever
	}
	return q.page[0].Window
}

// Earliest returns the time of the first row, or Forever.
func (q *Queue) Earliest() (int64, error) {
	page, err := q.page, error(nil)
	if len(page) == 0 {
		page, err = q.Rows.Scan(q.next, state.End, 1)
	}
	if len(page) == 0 {
		return Forever, err
	}
	return page[0].Window, nil
}

// Apart is the Move of queued rows whose keys end in a serial, which two partitions may have given out.
func Apart(row state.Row, from, _ int32) state.Row {
	row.Key = string(wire.AppendInt([]byte(row.Key), int64(from)))
	return row
}
