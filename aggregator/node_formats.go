package aggregator

// Format names the format of the source's values or, after To, the output's.
// The default is "json".
func (n *Node) Format(name string) *Node {
	*n.call("Format", anywhere, name).formatKey("format").format = name
	return n
}

// KeyFormat is Format for the keys. The default is "text".
func (n *Node) KeyFormat(name string) *Node {
	*n.call("KeyFormat", anywhere, name).formatKey("key_format").keyFormat = name
	return n
}

// Schema names the schema file of the source's values or, after To, the
// output's. Build reads it. The path is relative to the working directory or,
// after [Pipeline.Extend], to the pipeline file.
func (n *Node) Schema(path string) *Node {
	*n.call("Schema", anywhere, path).formatKey("schema").schema = path
	return n
}

// KeySchema is Schema for the keys.
func (n *Node) KeySchema(path string) *Node {
	*n.call("KeySchema", anywhere, path).formatKey("key_schema").keySchema = path
	return n
}

// Message picks the Protobuf message of the source's values or, after To, the output's.
func (n *Node) Message(name string) *Node {
	*n.call("Message", anywhere, name).formatKey("message").message = name
	return n
}

// KeyMessage is Message for the keys.
func (n *Node) KeyMessage(name string) *Node {
	*n.call("KeyMessage", anywhere, name).formatKey("key_message").keyMessage = name
	return n
}

// Registry says whether records with a schema file have the schema registry's
// frame. The default is false for the source, and true after To.
func (n *Node) Registry(framed bool) *Node {
	*n.call("Registry", anywhere).formatKey("registry").registry = &framed
	return n
}

// Subject follows To, and names the values' subject in the schema registry. The
// default is the topic's name with "-value".
func (n *Node) Subject(name string) *Node {
	if c := n.call("Subject", anywhere, name); c.follows(n.spec.To != nil, "To") {
		c.gives("to.subject")
		n.spec.To.Subject = name
	}
	return n
}

// Timestamp follows To, and says what each record's Kafka timestamp is: "event",
// its event time, which is the default, or "now", the time of writing.
func (n *Node) Timestamp(which string) *Node {
	if c := n.call("Timestamp", anywhere, which); c.follows(n.spec.To != nil, "To") {
		c.gives("to.timestamp")
		n.spec.To.Timestamp = which
	}
	return n
}

// formatKeys points to the keys that a source and an output both have.
type formatKeys struct {
	format, keyFormat, schema, keySchema, message, keyMessage *string
	registry                                                  **bool
}

// formatKey notes that the call gives one of those keys, and returns the
// output's if there is one yet, or else the source's.
func (c call) formatKey(key string) formatKeys {
	if o := c.spec.To; o != nil {
		c.gives("to." + key)
		return formatKeys{&o.Format, &o.KeyFormat, &o.Schema, &o.KeySchema, &o.Message, &o.KeyMessage, &o.Registry}
	}
	c.gives(key)
	s := &c.spec
	return formatKeys{&s.Format, &s.KeyFormat, &s.Schema, &s.KeySchema, &s.Message, &s.KeyMessage, &s.Registry}
}
