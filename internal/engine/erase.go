package engine

import (
	"cmp"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/state"
)

// Erase deletes what this partition has of a key of a table: its rows in all
// windows, and what the node's steps keep for it. Readers and outputs see a deletion
// in the next batch. It returns how many rows there were, a global table's copies included.
//
// Records on their way may bring the key back, and a derived table's rows go only
// when messages have arrived. So call it on every partition, and again after
// [Stages] rounds, until none finds a row. After [ErrFull], Freeze and try again.
func (e *Engine) Erase(store, key string) (found int, err error) {
	served := e.Served().Node(store)
	if served == nil || !served.Table {
		return 0, nil
	}
	for _, n := range e.nodes {
		// While an edit is pending, the live nodes still have their former names.
		if !n.Table || n.ID != served.ID && (n.part == nil || n.Name != store) {
			continue
		}
		// A tick leaves nothing of the key in the operators' memory.
		if err := n.tick(); err != nil {
			return 0, stopIfDamaged(err)
		}
		if e.batch.Behind {
			return 0, ErrFull
		}
		rows, err := n.erase(key)
		if err != nil {
			return 0, stopIfDamaged(err)
		}
		found += rows
	}
	return found, nil
}

func (n *node) erase(key string) (found int, err error) {
	rows, err := n.Rows.Windows(key)
	if err == nil && n.outline.first.Keyed {
		err = n.eraseStep(n.first, n.outline.first, key)
	}
	if err == nil {
		err = n.eraseStep(nil, op.Step{Tables: debeziumTables(n.outline.Node)}, key)
	}
	if err == nil {
		err = n.eraseStep(n.sink, n.outline.last, key)
	}
	if _, byItself := n.sink.(op.Eraser); !byItself {
		for i := 0; i < len(rows) && err == nil; i++ {
			err = n.eraseRow(rows[i])
		}
	}
	for _, h := range n.Histories {
		err = cmp.Or(err, h.Erased(key))
	}
	for _, t := range timersOf(n.outline.Node) {
		if err == nil {
			err = n.private[t.Role].DeleteIf(func(timer state.Row) (bool, error) {
				if t.Owner(timer) != key {
					return false, nil
				}
				row, err := n.Rows.Get(textID(timer.Key))
				return row.Deleted(), err
			})
		}
	}
	return len(rows), err
}

func (n *node) eraseStep(operator op.Operator, step op.Step, key string) error {
	if eraser, ok := operator.(op.Eraser); ok {
		return eraser.Erase(key)
	}
	_, here := n.Owner(key)
	for _, t := range step.Tables {
		if t.Owner == nil || !here && !t.Copied && t.Reader == nil {
			continue
		}
		if err := n.private[t.Role].DeleteIf(func(row state.Row) (bool, error) { return t.Owner(row) == key, nil }); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) eraseRow(row state.Row) error {
	cause := op.Record{Seen: n.settled()}
	cause.Time = row.Time
	return n.Write(row, 0, nil, nil, &cause)
}
