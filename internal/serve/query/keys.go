package query

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
)

// Key spells the key that has these parts.
func Key(parts []string) string {
	values := make([]value.Value, len(parts))
	for i, part := range parts {
		values[i] = value.Text(part)
	}
	return string(value.AppendKey(nil, values))
}

// KeyParts returns how many parts the keys of n have, or 0 if only the data tells.
// It does for a grouping by one part, which may be a list.
func KeyParts(n *plan.Node) int {
	if n.Group != nil && len(n.Group.By) > 1 {
		return len(n.Group.By)
	}
	return 0
}

// Leading returns the filter for the keys of n that begin with parts, or have no others.
func Leading(n *plan.Node, parts []string) (Filter, error) {
	// The key of one more, empty, part ends in these three bytes.
	longer := strings.TrimSuffix(Key(append(slices.Clip(parts), "")), `""]`)
	switch all := KeyParts(n); {
	case all == 0:
		return Filter{Prefix: longer, Also: []string{Key(parts)}}, nil
	case len(parts) < all:
		return Filter{Prefix: longer}, nil
	case len(parts) == all:
		return Filter{Keys: []string{Key(parts)}}, nil
	default:
		return Filter{none: true}, fmt.Errorf("a key of %s has %d parts, not %d: give no more than that", n.Name, all, len(parts))
	}
}

// Admits reports whether f picks a key's rows, or some of them.
func (f Filter) Admits(key string) bool {
	return f.inRange(key) && (len(f.Keys) == 0 || slices.Contains(f.Keys, key))
}

// inRange is Admits but for f.Keys.
func (f Filter) inRange(key string) bool {
	return !f.none && (strings.HasPrefix(key, f.Prefix) || slices.Contains(f.Also, key)) &&
		(f.FromKey == nil || key >= *f.FromKey) && (f.ToKey == nil || key <= *f.ToKey)
}

// Empty reports whether [Filter.And] has left no key.
func (f Filter) Empty() bool { return f.none }

// And returns f with only the keys that g picks too. g has no other conditions
// than Keys, Prefix and Also.
func (f Filter) And(g Filter) Filter {
	named := slices.DeleteFunc(slices.Concat(f.Also, g.Keys, g.Also), func(key string) bool { return !f.Admits(key) })
	named = slices.DeleteFunc(append(named, f.Keys...), func(key string) bool { return !f.inRange(key) || !g.Admits(key) })
	short, long := min(f.Prefix, g.Prefix), max(f.Prefix, g.Prefix)
	if len(f.Keys)+len(g.Keys) > 0 || f.none || g.none || !strings.HasPrefix(long, short) {
		f.Keys, f.Prefix, f.Also, f.none = named, "", nil, len(named) == 0
	} else {
		f.Prefix, f.Also = long, slices.DeleteFunc(named, func(key string) bool { return strings.HasPrefix(key, long) })
	}
	return f
}
