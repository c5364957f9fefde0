package aggregator

// Split follows Session, and ends every session at the bounds of tumbling windows
// of that size, in the TimeZone that comes next.
func (n *Node) Split(size string) *Node {
	if c := n.call("Split", tableStep, size); c.follows(n.spec.Window != nil, "Session") {
		c.gives("window.split")
		n.spec.Window.Split = size
	}
	return n
}

// TimeZoneFrom follows Tumbling, and makes each record's windows follow the zone that an expression names.
func (n *Node) TimeZoneFrom(expression string) *Node {
	if c := n.call("TimeZoneFrom", tableStep, expression); c.follows(n.spec.Window != nil, "Tumbling") {
		c.gives("window.time_zone_from")
		n.spec.Window.TimeZoneFrom.Source = expression
	}
	return n
}

// Derive adds a field that is computed from a group's aggregates, before Having.
func (n *Node) Derive(field, expression string) *Node {
	n.call("Derive", tableStep, field, expression).adds("derive", field)
	n.spec.Derive = append(n.spec.Derive, named(field, expression))
	return n
}

// Header follows To, and gives each record a Kafka header, unless the expression is null.
func (n *Node) Header(name, expression string) *Node {
	if c := n.call("Header", outputStep, name, expression); c.follows(n.spec.To != nil, "To") {
		c.adds("to.headers", name)
		n.spec.To.Headers = append(n.spec.To.Headers, named(name, expression))
	}
	return n
}
