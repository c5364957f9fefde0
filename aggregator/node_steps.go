package aggregator

import "github.com/edge/edge/internal/plan"

// AsOf makes a stream's join with a table meet each row as it was at the record's event time.
func (n *Node) AsOf() *Node {
	if c := n.call("AsOf", firstStep); c.follows(n.spec.Join != nil, "a join") {
		c.gives("join.as_of")
		n.spec.Join.AsOf = true
	}
	return n
}

// OverLastRecords is Over for a number of earlier records, however old they are.
// Right after Over, it bounds that step's records by number as well.
func (n *Node) OverLastRecords(count int) *Node {
	c := n.call("OverLastRecords", firstStep)
	if count < 1 {
		c.refuse("needs a count of at least 1", "For a stretch of time, use Over.")
	}
	if n.spec.Over == nil {
		c.gives("over")
		n.spec.Over = &plan.OverSpec{}
	}
	c.gives("over.last_records")
	n.spec.Over.LastRecords = count
	return n
}

// RankHighest keeps, of a table's rows with the same By and window, those with the
// greatest values of the expression, up to limit. It numbers them in the field "rank".
func (n *Node) RankHighest(expression string, limit int) *Node {
	n.call("RankHighest", firstStep, expression).gives("rank")
	n.spec.Rank = &plan.RankSpec{Highest: plan.Expression{Source: expression}, Limit: limit}
	return n
}

// RankLowest is RankHighest for the least values.
func (n *Node) RankLowest(expression string, limit int) *Node {
	n.call("RankLowest", firstStep, expression).gives("rank")
	n.spec.Rank = &plan.RankSpec{Lowest: plan.Expression{Source: expression}, Limit: limit}
	return n
}
