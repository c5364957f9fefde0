package plan

import (
	"slices"
	"strings"
)

// MaxIndexes is how many fields of a table may have an index.
const MaxIndexes = 16

// checkIndex sets Indexed, once the table's fields are known.
func (d *draft) checkIndex() {
	at, fields := d.at.key("index"), d.Fields()
	switch names := d.spec.Index; {
	case len(names) > 0 && !d.Table:
		d.badKey(at, "`index` belongs under `tables`, and `%s` is a stream, which stores no rows", d.Name).mend("Index a table with `from: %s`.", d.Name)
		return
	case len(names) > MaxIndexes:
		d.badValue(at, "`index` names %d fields, and the limit is %d", len(names), MaxIndexes).mend("Keep those that queries need most.")
		return
	}
	for i, name := range d.spec.Index {
		switch {
		case slices.Contains(d.Indexed, name):
			d.badValue(at.item(i), "`index` names `%s` twice", name).mend("Remove one.")
		case fields != nil && !slices.Contains(fields, name):
			d.badValue(at.item(i), "the rows of `%s` have no field `%s` to index", d.Name, name).choose(name, fields)
		case name == "" || fields == nil && strings.ContainsAny(name, "$.,()["):
			d.badValue(at.item(i), "`index` takes a list of top-level fields, and `%s` looks like something else", name).
				mend("Give it a name with `set` or `select`, and index that.")
		default:
			d.Indexed = append(d.Indexed, name)
		}
	}
}
