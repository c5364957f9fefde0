package aggregator

import (
	"slices"
	"time"
)

// Backfill computes a new node from all that the sources still hold. Without it, a
// new reader of a stream starts at the current offsets. It does nothing to a node that exists.
func (n *Node) Backfill() *Node {
	n.call("Backfill", anywhere).gives("backfill")
	n.spec.Backfill = "true"
	return n
}

// BackfillFrom is [Node.Backfill] from the first records with that Kafka timestamp.
func (n *Node) BackfillFrom(t time.Time) *Node {
	n.call("BackfillFrom", anywhere).gives("backfill")
	n.spec.Backfill = t.UTC().Format(time.RFC3339Nano)
	return n
}

// Revision numbers the node's definition, from 1. Raising it recomputes the node,
// and those that read it, from the sources. Any change is then accepted.
func (n *Node) Revision(number int) *Node {
	n.call("Revision", anywhere).gives("revision")
	n.spec.Revision = number
	return n
}

// Was gives the node's earlier name, whose state it keeps.
func (n *Node) Was(name string) *Node {
	n.call("Was", anywhere, name).gives("was")
	n.spec.Was = name
	return n
}

// Dropped names nodes whose state is to be deleted. One that is just missing is refused.
func (b *Builder) Dropped(names ...string) *Builder {
	b.spec.Dropped, b.sites["dropped"] = slices.Concat(b.spec.Dropped, names), callSite(1)
	return b
}
