package engine

import (
	"fmt"
	"strconv"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/state"
)

// output is a node's `to`.
type output struct {
	n        *node
	encoder  *format.Encoder
	keys     *format.KeyEncoder
	windowed bool
	limit    int // on a record's bytes, or 0
	headers  []expr.Func
	buf      []byte
}

func newOutput(n *node) (*output, error) {
	encoder, err := format.NewEncoder(n.To.Format, n.e.cfg.Formats, n.To.Topic)
	if err != nil {
		return nil, err
	}
	keys, err := format.NewKeyEncoder(n.To.KeyFormat, n.e.cfg.Formats, n.To.Topic)
	var headers []expr.Func
	for _, h := range n.To.Headers {
		headers = append(headers, h.Expr.Compile(n.Slot))
	}
	return &output{n: n, headers: headers, encoder: encoder, keys: keys, windowed: n.Table && n.windowed, limit: n.e.cfg.OutputLimits[n.To.Topic], buf: []byte{}}, err
}

func (o *output) send(r *op.Record) { o.sendAs(r, o.windowed) }

func (o *output) sendAs(r *op.Record, windowed bool) {
	e := o.n.e
	b, bare := o.buf[:0], 0
	if !r.Key.IsNull() {
		var err error
		if b, err = o.keys.Append(b, r.Key.Text()); err != nil {
			o.n.RejectInvalid(r, fmt.Errorf("to %s: key: %w", o.n.To.Topic, err))
			return
		}
		bare = len(b)
	}
	if windowed {
		b = strconv.AppendInt(append(b, '@'), r.Row.Window, 10)
		b = strconv.AppendInt(append(b, '/'), r.End, 10)
	}
	keyEnd := len(b)
	if !r.Deleted {
		var err error
		if b, err = o.encoder.Append(b, r.Value); err != nil {
			o.n.RejectInvalid(r, fmt.Errorf("to %s: %w", o.n.To.Topic, err))
			return
		}
	}
	o.buf = b
	headers, size, err := o.headersOf(r)
	if err != nil {
		o.n.RejectInvalid(r, fmt.Errorf("to %s: %w", o.n.To.Topic, err))
		return
	}
	size += len(b)
	if !o.n.Fits(r, size) {
		return
	}
	if o.limit > 0 && size > o.limit {
		o.n.Counts.OverLimit++
		o.n.RejectInvalid(r, fmt.Errorf("its output of %d bytes is too large for topic %q, which takes %d: raise the topic's max.message.bytes and restart, or select fewer fields",
			size, o.n.To.Topic, o.limit))
		return
	}

	// Brokers refuse timestamps before 1970 or far ahead of their clock.
	s := state.Send{Topic: o.n.To.Topic, Partition: state.ByKey, Time: max(1, min(r.Time, e.batch.Now))}
	if o.n.To.Now {
		s.Time = 0
	}
	b, s.Headers = e.keep(b), headers
	o.n.Held += size - len(b)
	if !r.Key.IsNull() {
		s.Key, s.PartitionKey = b[:keyEnd:keyEnd], b[:bare:bare]
	}
	if !r.Deleted {
		s.Value = b[keyEnd:]
	}
	if e.cfg.Tap != nil {
		e.cfg.Tap(Emitted{Node: o.n.outline.Node, Key: r.Key, Value: r.Value, Time: r.Time, Send: s})
	}
	e.send(s)
}

// headerOverhead is the most that Kafka adds to a header's name and value.
const headerOverhead = 10

// headersOf returns a record's headers, less those that are null, and their size.
// A tombstone must go out, so it also does without those that fail.
func (o *output) headersOf(r *op.Record) (headers []state.Header, size int, _ error) {
	for i, eval := range o.headers {
		name := o.n.To.Headers[i].Name
		v, err := eval(&r.Record)
		if err != nil && !r.Deleted {
			return nil, 0, fmt.Errorf("header %s: %w", name, err)
		} else if err == nil && !v.IsNull() {
			h := state.Header{Key: name, Value: v.AppendKey([]byte{})}
			headers, size = append(headers, h), size+len(h.Key)+len(h.Value)+headerOverhead
		}
	}
	return headers, size, nil
}
