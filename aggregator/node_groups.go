package aggregator

// Offset follows Tumbling or Hopping, and makes the windows begin that much later.
func (n *Node) Offset(duration string) *Node {
	if c := n.call("Offset", tableStep, duration); c.follows(n.spec.Window != nil, "a window") {
		c.gives("window.offset")
		n.spec.Window.Offset = duration
	}
	return n
}

// Having shows only the groups whose row meets the condition. The others keep their totals.
func (n *Node) Having(condition string) *Node {
	n.call("Having", tableStep, condition).gives("having")
	n.spec.Having.Source = condition
	return n
}
