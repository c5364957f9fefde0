package query

// A rebuilt store moves to another table, and its old one is deleted from that commit
// on. Partitions get there one by one, so each read is held against its own checkpoint.

import (
	"errors"
	"fmt"
	"slices"

	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/engine/store"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

// ErrReplaced means that a store was rebuilt, renamed or dropped during a query,
// which must start again under the plan that runs now.
var ErrReplaced = errors.New("the store was rebuilt, renamed or dropped during the query")

// tableAt names a table of a partition's plan, which changes only at a switch.
type tableAt struct {
	node      *plan.Node
	partition int32
	at        int64
}

// inTable calls read, and fails unless n's table answered for its name all the while.
func (c *Cluster) inTable(n *plan.Node, p int32, view store.View, read func() error) error {
	err := c.checkTable(n, p, view.Checkpoint())
	if err != nil {
		return err
	}
	err = read()
	if moved := c.checkTable(n, p, view.Checkpoint()); moved != nil {
		return moved // Any other error may be only its echo.
	}
	return err
}

func (c *Cluster) checkTable(n *plan.Node, p int32, checkpoint state.Checkpoint) error {
	at := tableAt{n, p, checkpoint.Switch}
	if _, ok := c.tables.Load(at); ok {
		return nil
	}
	ledger, err := engine.LedgerOf(checkpoint)
	if err != nil {
		return err
	}
	// Until its plan is stored with it, a partition knows only the nodes that it has committed.
	current, known := ledger.StoreOf(n.Name)
	if known && current.ID != n.ID || !known && (checkpoint.Switch != 0 || ledger.Gone(n.ID)) {
		return notServed{fmt.Sprintf("it is switching %s to an edited pipeline", n.Name)}
	}
	c.tables.Store(at, true)
	return nil
}

// replaced reports whether the instance has gone on to a plan in which n's name has another table, or none.
func (c *Cluster) replaced(n *plan.Node) bool {
	now := c.local.Plan().Node(n.Name)
	return now == nil || now.ID != n.ID
}

// table returns the store of an identity that a peer asks for.
func (c *Cluster) table(id string) (*plan.Node, error) {
	if i := slices.IndexFunc(c.plan.Nodes, func(n *plan.Node) bool { return n.Table && n.ID == id }); i >= 0 {
		return c.plan.Nodes[i], nil
	}
	return nil, notServed{fmt.Sprintf("it serves no table %q, as one of the two instances has yet to switch to an edited pipeline", id)}
}
