package plan

import "slices"

// checkHaving refuses a `having` that has no groups to choose among, or reads what they lack.
func (d *draft) checkHaving() {
	p := d.at.key("having")
	switch {
	case d.Having == nil:
	case d.Group == nil:
		d.badKey(p, "`having` chooses among the rows of an `aggregate`, and `%s` has none", d.Name).mend("To filter records or rows, use `where`.")
	default:
		for _, name := range d.Having.Uses().Fields {
			if !slices.Contains(d.columns, name) && d.columns != nil {
				d.badValue(p, "`having` reads the finished row, which has no field `%s`", name).choose(name, d.columns)
			}
		}
	}
}
