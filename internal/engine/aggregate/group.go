package aggregate

import (
	"strings"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// A grouper is `group_by`: it gives a record's key, and a row's group fields.
//
// The fields are the key's parts with their types. Those follow from the key
// text and one bit per part, set if the part has ever come as anything but text.
type grouper struct {
	*op.Keyer
	names  []string // by part; "" adds no field
	labels []string
}

func newGrouper(n *op.Node) *grouper {
	g := &grouper{Keyer: n.NewKeyer(plan.Exprs(n.Group.By))}
	g.ForRows = true
	for _, part := range n.Group.By {
		g.names = append(g.names, part.Name)
		g.labels = append(g.labels, string(value.AppendString(nil, part.Name))+":")
	}
	return g
}

// typed returns the bits of the key that was evaluated last.
func (g *grouper) typed() (bits uint64) {
	for i := range g.Parts {
		if g.Parts[i].Kind() != value.KindText {
			bits |= 1 << i
		}
	}
	return bits
}

// appendFields opens a row's JSON: a brace, and each group field with a comma.
func (g *grouper) appendFields(dst []byte, key string, typed uint64) []byte {
	dst = append(dst, '{')
	if len(g.names) == 1 {
		return g.appendField(dst, 0, key, typed)
	}
	if len(g.names) > 1 {
		i := 0
		for part := range value.Trusted(key).Items() {
			if i < len(g.names) {
				dst = g.appendField(dst, i, part.Text(), typed)
			}
			i++
		}
	}
	return dst
}

func (g *grouper) appendField(dst []byte, i int, text string, typed uint64) []byte {
	switch {
	case g.names[i] == "":
		return dst
	case typed&(1<<i) != 0:
		return append(append(append(dst, g.labels[i]...), text...), ',')
	}
	return append(value.AppendString(append(dst, g.labels[i]...), text), ',')
}

// reopen is appendFields for a row that may exist, and keeps its fields' types.
func (g *grouper) reopen(dst []byte, key string, typed uint64, old string) []byte {
	fields := g.appendFields(dst, key, typed)
	if old == "" || strings.HasPrefix(old, string(fields[len(dst):])) {
		return fields
	}
	return g.appendFields(dst, key, typed|g.typedIn(old))
}

// typedIn returns the bits of a stored row.
func (g *grouper) typedIn(json string) (bits uint64) {
	row := value.Trusted(json)
	for i, name := range g.names {
		if kind := row.Field(name).Kind(); name != "" && kind != value.KindText && kind != value.KindNull {
			bits |= 1 << i
		}
	}
	return bits
}
