package engine

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// reason says why a record is set aside.
type reason string

const (
	malformed reason = "malformed"
	invalid   reason = "invalid"
	late      reason = "late"
	future    reason = "future"
)

// maxQuoted bounds each of a rejected record's key, value and message, so that
// even fully escaped they fit a topic with Kafka's default limit.
const maxQuoted = 48 << 10

func (n *node) rejectInvalid(r *record, err error) { n.reject(r, invalid, err.Error()) }

func (n *node) rejectLate(r *record, watermark int64) {
	n.reject(r, late, fmt.Sprintf("its time %s came after the watermark had reached %s: raise grace (now %s) to take such records",
		eventtime.Format(r.Time), eventtime.Format(min(watermark, lastTimestamp)), eventtime.FormatDuration(n.Grace)))
}

// fits reports whether a row or message of the given size is within the limit,
// and otherwise rejects the record that caused it.
func (n *node) fits(r *record, size int) bool {
	if size <= MaxRowSize {
		return true
	}
	n.counts.OverLimit++
	n.reject(r, invalid, fmt.Sprintf("it makes a row or record of %d bytes, and the limit is %d: select fewer fields, or collect fewer values",
		size, MaxRowSize))
	return false
}

// checkKey returns why key can't be that of a table's row, and counts that.
func (n *node) checkKey(key string) error {
	if len(key) <= MaxKeySize {
		return nil
	}
	n.counts.OverLimit++
	return fmt.Errorf("it makes a key of %d bytes, and the limit is %d: key the table by a shorter field", len(key), MaxKeySize)
}

// reject sends a record to the rejected topic, and counts it.
func (n *node) reject(r *record, why reason, message string) {
	*n.counts.of(why)++
	var topic, partition, offset value.Value
	if r.source != nil {
		topic, partition, offset = value.Text(r.source.Source.Topic), value.Int(int64(r.partition)), value.Int(r.offset)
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
	s.PartitionKey = strconv.AppendInt(nil, int64(r.partition), 10)
	n.e.send(s)
}

// bytesOf returns a record as its topic holds it or, once it has left the
// partition that read it, what is known of it.
func (n *node) bytesOf(r *record) (key, content []byte) {
	if r.raw != nil {
		return r.raw.Key, r.raw.Value
	}
	if !r.Key.IsNull() {
		key = []byte(r.Key.Text())
	}
	if !r.deleted {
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
