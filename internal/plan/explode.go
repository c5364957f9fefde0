package plan

// Explode makes one record of each element of a list.
type Explode struct{ Field string }

func compileExplode(d *draft, p path) Step {
	e := d.expression(p, d.spec.Explode)
	if names := e.Path(); len(names) == 1 && names[0] != "" {
		return &Explode{names[0]}
	} else if e != unparsable {
		d.badValue(p, "`explode` takes a top-level field, not `%s`", e).mend("Give the list a field with `set`, and explode that in a node that reads this one.")
	}
	return &Explode{}
}

func (*Explode) check(d *draft) { d.needsRecords("explode") }

func (x *Explode) spell(*Node, spelling) []Line { return []Line{{"explode", x.Field}} }

func (*Explode) shape(*Node) []Line { return nil }

func (*Explode) fields(in []string) []string { return in }
