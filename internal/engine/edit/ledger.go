// Package edit carries stored state over from one plan to the next.
//
// Most edits take effect at once: nodes are kept, added or renamed. One that has
// to read history is pending for a while. The former plan then runs on unchanged,
// beside a shadow: the nodes to compute, and private copies of the streams that lead
// to them. The shadow reads the sources again, through feeds. Once it is level with
// the live nodes, all partitions attach it at one cut, and the whole edit takes effect.
//
// Until then nothing is written about the settled nodes. So the former file cancels
// the edit, and a third one is compared with the same state as the second was.
//
// Every function here gives the same identities in every partition.
package edit

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/plan"
)

// Ledger is what a partition's checkpoint says of its nodes.
type Ledger struct {
	Nodes map[string]*Entry `json:"-"` // by identity; stored with the rest of each node's state
	Edit  *Pending          `json:"edit,omitempty"`
	// Spent lists the identities of dropped nodes, which no later node may have: some
	// partition may still be deleting their rows.
	Spent []string `json:"spent,omitempty"`
}

// Entry is what is remembered of one node.
type Entry struct {
	Shape map[string]string `json:"shape,omitempty"`
	// Since says when the node was added and, for those added later, its aggregates.
	Since           int64            `json:"since"`
	AggregatesSince map[string]int64 `json:"aggregates_since,omitempty"`
	// Retired are aggregates that were removed, and that old rows may still hold.
	Retired []string `json:"retired,omitempty"`

	Name string `json:"name,omitempty"` // unless it is the identity
	// These record the keys that have been acted on, so that they can stay in the file.
	Was      string `json:"was,omitempty"`
	Revision int    `json:"revision,omitempty"`
	Reborn   bool   `json:"reborn,omitempty"` // it was added while `dropped` had its name
	Start    Start  `json:"start,omitzero"`

	// From holds the first offsets that it read, if it is younger than the pipeline.
	From  Offsets `json:"from,omitempty"`
	Stage stage   `json:"stage,omitempty"`

	// Topics are those that it reads itself. They are stored with its clocks.
	Topics []string `json:"-"`
}

// Offsets holds an offset by topic and partition.
type Offsets map[string]map[int32]int64

type stage string

const (
	settled stage = ""
	early   stage = "early" // added by the pending edit, and live already
	shadow  stage = "shadow"
)

// Start says where in its topics a node's history begins.
type Start struct {
	// From is empty for a node that reads no history.
	From Origin `json:"from"`
	Time int64  `json:"time,omitempty"`
}

// Origin is a kind of Start.
type Origin string

// The origins.
const (
	Earliest Origin = "earliest"
	AtTime   Origin = "time"
	First    Origin = "first" // where the pipeline began to read
	Latest   Origin = "latest"
)

// Pending is an edit that has not taken effect.
type Pending struct {
	// Number is that of the cut at which its shadow began, or 0 before that.
	Number int64 `json:"number"`
	Began  int64 `json:"began"`
	// Shadow is a digest of what is being computed. A file with the same one goes on from here.
	Shadow string `json:"shadow"`
	// Stores says which table answers for each name meanwhile.
	Stores map[string]Store `json:"stores"`
	// Missed lists the nodes that could not be kept running, once a record may have gone past them.
	Missed []string `json:"missed,omitempty"`
}

// Store is the table behind a name.
type Store struct {
	ID      string `json:"id"`
	Filling bool   `json:"filling,omitempty"`
}

// StoreOf returns the table that answers for a name.
func (l *Ledger) StoreOf(name string) (Store, bool) {
	if l.Edit != nil {
		store, ok := l.Edit.Stores[name]
		return store, ok
	}
	id, ok := l.named(settled)[name]
	return Store{ID: id}, ok
}

// Plain reports whether every node has its name for an identity, and no edit has left a trace.
func (l *Ledger) Plain() bool {
	for _, e := range l.Nodes {
		if e.Name != "" {
			return false
		}
	}
	return l.Edit == nil && len(l.Spent) == 0
}

// Gone reports whether a node that isn't running was dropped or replaced on purpose.
func (l *Ledger) Gone(id string) bool {
	return l.Nodes[id] == nil && (strings.Contains(id, shadowMark) || slices.Contains(l.Spent, id))
}

// Miss notes that a record may have been meant for the settled nodes that aren't running.
func (l *Ledger) Miss(running *plan.Plan) {
	l.Edit.Missed = nil
	for _, id := range slices.Sorted(maps.Keys(l.Nodes)) {
		if len(l.Nodes[id].Shape) > 0 && !slices.ContainsFunc(running.Nodes, func(n *plan.Node) bool { return n.ID == id }) {
			l.Edit.Missed = append(l.Edit.Missed, id)
		}
	}
}

// named returns the identities of the nodes at a stage, by name.
func (l *Ledger) named(at stage) map[string]string {
	ids := map[string]string{}
	for id, e := range l.Nodes {
		if e.Stage == at && e.Name == "" {
			ids[id] = id
		} else if e.Stage == at {
			ids[e.Name] = id
		}
	}
	return ids
}

// shadowMark is in the identity of each node that began in a shadow, before the edit's number.
const shadowMark = "#"

// freeID returns an identity for a new node: its name, unless that has been taken.
func (l *Ledger) freeID(name string) string {
	id := name
	for i := 2; l.Nodes[id] != nil || slices.Contains(l.Spent, id); i++ {
		id = fmt.Sprintf("%s~%d", name, i)
	}
	return id
}

// keepOnly forgets every node that isn't wanted.
func (l *Ledger) keepOnly(wanted func(id string) bool) {
	for _, id := range slices.Sorted(maps.Keys(l.Nodes)) {
		if wanted(id) {
			continue
		}
		if e := l.Nodes[id]; (len(e.Shape) > 0 || e.Stage == early) && !strings.Contains(id, shadowMark) {
			l.Spent = append(l.Spent, id)
		}
		delete(l.Nodes, id)
	}
}

func (e *Entry) rename(id, name string) {
	e.Name = name
	if name == id {
		e.Name = ""
	}
}
