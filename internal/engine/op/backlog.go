package op

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// A Backlog holds what records have left to do that their batch had no room
// for, in order of arrival. The engine is full until it is worked off,
// so it stays short, and its operator can hold its watermark meanwhile.
type Backlog struct{ *Queue }

func (n *Node) Backlog(role string) Backlog { return Backlog{n.Queue(role)} }

func (b Backlog) Empty() bool { return b.Rows.Count == 0 }

func (b Backlog) Put(task []byte) { b.Add(state.ID{Window: b.batch.Serial()}, task) }

// Work gives each task to do, which goes on until the sweep is spent, and
// returns what is then left of the task.
func (b Backlog) Work(do func(task string) (rest []byte, err error)) error {
	if b.Empty() {
		return nil
	}
	done, err := b.DrainWhile(Forever, func(row state.Row) (bool, error) {
		rest, err := do(row.State)
		if rest != nil {
			b.page[0] = b.Rows.Keep(row, rest)
		}
		return rest == nil, err
	}, func(state.Row) error { return nil })
	b.batch.Behind = b.batch.Behind || !done
	return err
}

// Bypassed reports whether a merge gets both what stems from n, and records of
// n's topics that have not passed through it.
func (n *Node) Bypassed() bool {
	topics := n.Topics()
	through, around := map[*plan.Node]bool{n.Node: true}, map[*plan.Node]bool{}
	for _, m := range n.Nodes {
		if m == n.Node {
			continue
		}
		fedBy := func(set map[*plan.Node]bool) bool {
			return slices.ContainsFunc(m.From, func(parent *plan.Node) bool { return set[parent] })
		}
		if len(m.From) > 1 && fedBy(through) && fedBy(around) {
			return true
		}
		through[m] = fedBy(through) || through[m.With]
		around[m] = fedBy(around) || around[m.With] || m.Source != nil && slices.Contains(topics, m.Source.Topic)
	}
	return false
}

// The roles of the backlogs that hold records, which are lost without their step.
const (
	Exploding = "exploding"
	Joining   = "joining"
)

// CheckBacklogs refuses tables that lack a backlog in which records wait.
func CheckBacklogs(tables []state.Table, c state.Checkpoint) error {
	for role, verb := range map[string]string{Exploding: "explode", Joining: "join"} {
		for table, rows := range c.Rows {
			id, waits := strings.CutSuffix(table, "."+role)
			if waits && rows > 0 && !slices.ContainsFunc(tables, func(t state.Table) bool { return t.Name == table }) {
				return &StopError{Err: fmt.Errorf("%s has records yet to %s, and this pipeline lacks that step: run the previous pipeline "+
					"with --until-caught-up so that they are applied, then this one", id, verb)}
			}
		}
	}
	return nil
}
