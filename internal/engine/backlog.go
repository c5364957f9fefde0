package engine

import "github.com/edge/edge/state"

// A backlog holds what records have left to do that their batch had no room
// for, in order of arrival. The engine is [Engine.Full] until it is worked off,
// so it stays short, and its operator can hold its watermark meanwhile.
type backlog struct{ *queue }

func (n *node) backlog(role string) backlog { return backlog{n.queue(role)} }

func (b backlog) empty() bool { return b.rows.count == 0 }

func (b backlog) put(task []byte) { b.add(state.ID{Window: b.e.serial()}, task) }

// work gives each task to do, which goes on until the sweep is spent, and
// returns what is then left of the task.
func (b backlog) work(do func(task string) (rest []byte, err error)) error {
	if b.empty() {
		return nil
	}
	done, err := b.drainWhile(Forever, func(row state.Row) (bool, error) {
		rest, err := do(row.State)
		if rest != nil {
			b.page[0] = b.rows.keep(row, rest)
		}
		return rest == nil, err
	}, func(state.Row) error { return nil })
	b.e.behind = b.e.behind || !done
	return err
}

// A step of a fan-out may add nothing to the batch. It counts all the same, so
// that a commit's time is bounded as its memory is.
const (
	stepCost   = 8
	lookupCost = 64 // of a step that reads a row
)

// overdrawn reports whether the batch is so far past its memory that what a
// record has left to do belongs in a backlog.
func (e *Engine) overdrawn() bool { return e.size()/2 >= e.cfg.Memory }
