package aggregator

// Index lets queries find a table's rows by the value of any of these fields, without a scan.
func (n *Node) Index(fields ...string) *Node {
	n.call("Index", anywhere, fields...).gives("index")
	n.spec.Index = append(n.spec.Index, fields...)
	return n
}
