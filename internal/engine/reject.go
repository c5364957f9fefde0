package engine

import (
	"encoding/base64"
	"strconv"
	"unicode/utf8"

	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// maxQuoted bounds each of a rejected record's key, value and message, so that
// even fully escaped they fit a topic with Kafka's default limit.
const maxQuoted = 48 << 10

// Reject sends a record to the rejected topic, and counts it.
func (n *node) Reject(r *op.Record, why op.Reason, message string) {
	*n.Counts.Of(why)++
	if !n.reports(why) {
		return
	}
	if why == op.Late {
		message += n.blame(r)
	}
	var topic, partition, offset value.Value
	if r.Source != nil {
		topic, partition, offset = value.Text(r.SourceTopic()), value.Int(int64(r.Partition)), value.Int(r.Offset)
	}
	key, content := n.bytesOf(r)
	fields := []value.Field{
		{Name: "topic", Value: topic}, {Name: "partition", Value: partition}, {Name: "offset", Value: offset},
		{Name: "node", Value: value.Text(n.Name)}, {Name: "reason", Value: value.Text(string(why))},
		{Name: "message", Value: value.Text(string(clip([]byte(message))))},
	}
	fields = appendQuoted(appendQuoted(fields, "key", key), "value", content)
	if len(key) > maxQuoted || len(content) > maxQuoted {
		fields = append(fields, value.Field{Name: "truncated", Value: value.Bool(true)})
	}
	s := state.Send{Topic: n.e.cfg.Plan.Rejected(), Partition: state.ByKey, Value: value.Object(fields).AppendJSON(nil)}
	if key != nil {
		s.Key = append([]byte{}, clip(key)...)
	}
	// One source partition's rejections stay in order.
	s.PartitionKey = strconv.AppendInt(nil, int64(r.Partition), 10)
	n.e.send(s)
}

// bytesOf returns a record as its topic holds it or, once it has left the
// partition that read it, what is known of it.
func (n *node) bytesOf(r *op.Record) (key, content []byte) {
	if r.Raw != nil {
		return r.Raw.Key, r.Raw.Value
	}
	if !r.Key.IsNull() {
		key = []byte(r.Key.Text())
	}
	if !r.Deleted {
		content = r.Value.AppendJSON(nil)
	}
	return key, content
}

// appendQuoted adds bytes as the text field name, or as name_base64 if they aren't UTF-8.
func appendQuoted(fields []value.Field, name string, b []byte) []value.Field {
	switch {
	case b == nil:
		return append(fields, value.Field{Name: name})
	case utf8.Valid(b):
		return append(fields, value.Field{Name: name, Value: value.Text(string(clip(b)))})
	}
	return append(fields, value.Field{Name: name},
		value.Field{Name: name + "_base64", Value: value.Text(base64.StdEncoding.EncodeToString(clip(b)))})
}

func clip(b []byte) []byte {
	if len(b) <= maxQuoted {
		return b
	}
	end := maxQuoted
	for end > maxQuoted-utf8.UTFMax && !utf8.RuneStart(b[end]) {
		end--
	}
	return b[:end]
}
