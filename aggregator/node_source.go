package aggregator

// TopicPattern reads every topic whose whole name matches a regular expression,
// also those that are made later. "$topic" tells which one a record is from.
func (n *Node) TopicPattern(pattern string) *Node {
	n.call("TopicPattern", anywhere, pattern).gives("topic_pattern")
	n.spec.TopicPattern = pattern
	return n
}

// Records makes a record of each element of the list that an expression finds in
// a source's value, such as "$value" or "batch".
func (n *Node) Records(expression string) *Node {
	n.call("Records", anywhere, expression).gives("records")
	n.spec.Records.Source = expression
	return n
}

// Compression says that the producer's own code compresses each value, with "gzip" or "zstd".
func (n *Node) Compression(name string) *Node {
	n.call("Compression", anywhere, name).gives("compression")
	n.spec.Compression = name
	return n
}

// Columns names the fields of a row in the Format "csv", in order.
func (n *Node) Columns(names ...string) *Node {
	n.call("Columns", anywhere, names...).gives("columns")
	n.spec.Columns = append([]string(nil), names...)
	return n
}

// Delimiter gives the character between a CSV row's fields. The default is a comma.
func (n *Node) Delimiter(character string) *Node {
	n.call("Delimiter", anywhere, character).gives("delimiter")
	n.spec.Delimiter = character
	return n
}

// KeyFields names the fields of a source's Kafka key that count, in order.
func (n *Node) KeyFields(names ...string) *Node {
	n.call("KeyFields", anywhere, names...).gives("key_fields")
	n.spec.KeyFields = append([]string(nil), names...)
	return n
}

// MaxJump keeps one stray record from making others late: a record that far past
// its partition's clock moves it only if the next one confirms that.
func (n *Node) MaxJump(duration string) *Node {
	n.call("MaxJump", anywhere, duration).gives("max_jump")
	n.spec.MaxJump = duration
	return n
}
