package edit

import "github.com/edge/edge/state"

// Preview is an edit that has not been made.
type Preview struct {
	Changes []*Change
	// Reads holds what each node that is computed would read.
	Reads map[*Change]Reading
	// Frozen says that no topic would be read until the edit has taken effect.
	Frozen bool
}

// Reading is the input of a node that is computed.
type Reading struct {
	Topics map[string]Start
	Tables []string // identities
}

func (g *composer) preview() *Preview {
	p := &Preview{Changes: g.changes, Reads: map[*Change]Reading{}, Frozen: g.frozen}
	for _, c := range g.changes {
		if !c.computed() {
			continue
		}
		reading := Reading{Topics: map[string]Start{}}
		for _, source := range sourcesOf(g.byID[c.id]) {
			for _, feed := range g.feeds {
				if feed.Suffix == source.Feed && !g.parts[c.id].Derived {
					reading.Topics[source.Topic] = feed.Start
				}
			}
		}
		for _, seed := range g.parts[c.id].Seeds {
			reading.Tables = append(reading.Tables, seed.ID)
		}
		p.Reads[c] = reading
	}
	return p
}

// BuiltFrom returns the offset in a source partition from which on a table that is
// being rebuilt has counted, and false if its rebuild needn't go back that far.
func (l *Ledger) BuiltFrom(c *Change, topic string, partition int32, at state.Position) (int64, bool) {
	e := l.Nodes[c.old]
	if c.Action != Rebuild || !c.node.Table || c.start.From == AtTime && c.start != e.Start {
		return 0, false
	}
	first, ok := e.From[topic][partition]
	if !ok {
		first = at.First[partition]
	}
	return first, first < at.Next[partition]
}
