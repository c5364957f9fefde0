package engine

import (
	"slices"

	"github.com/edge/edge/internal/codec/format"
	"github.com/edge/edge/internal/engine/lastwrite"
	"github.com/edge/edge/internal/engine/op"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
	"github.com/edge/edge/internal/plan"
)

// rekeyed serves a table of a topic that has its own `key`. A tombstone has no
// value to make that of. It finds its row by the fields of its Kafka key, if
// those are enough, and else as the one that its Kafka key wrote.
type rekeyed struct {
	keys *format.KeyDecoder // takes any JSON object for a struct
	need op.Need            // of a record, to make the key
}

func newRekeyed(n *node) (*rekeyed, error) {
	spec, env := n.Source.KeyFormat, n.e.cfg.Formats
	if spec.Name == "text" && !spec.SniffJSON {
		spec.SniffJSON, env = true, nil // bytes that only look framed must not wait for the registry
	}
	keys, err := format.NewKeyDecoder(spec.Of(n.Source.Topic), env)

	// A field that `select` or `set` gives the key stands for those that it is made of.
	need := op.Need{}.Reading(n.Key...)
	madeOf := func(f plan.Field, wanted op.Need) op.Need {
		if !slices.Contains(wanted.Fields, f.Name) {
			return op.Need{}
		}
		return op.Need{}.Reading(f.Expr)
	}
	if wanted := need; n.Select != nil {
		need.Fields = nil
		for _, f := range n.Select {
			need = need.And(madeOf(f, wanted))
		}
	}
	for _, f := range slices.Backward(n.Set) {
		need = need.Without(f.Name).And(madeOf(f, need))
	}
	need.Whole = need.Whole || n.Map != nil
	return &rekeyed{keys, need}, err
}

// identify notes which Kafka key a record has, and returns its text, or null.
func (k *rekeyed) identify(r *op.Record, raw []byte) value.Value {
	text, err := k.keys.Decode(raw)
	switch {
	case err == nil && !text.IsNull():
		r.Writer = lastwrite.Writer(text.Text())
	case raw != nil:
		r.Writer = lastwrite.Writer(wire.View(raw))
	}
	return text
}

// fieldsOf returns a record's Kafka key if it has the fields that `key` is made of, and else null.
func (k *rekeyed) fieldsOf(r *op.Record) value.Value {
	key, _ := k.keys.Value(r.Raw.Key) // one that can't be read has no fields
	if k.need.Whole || k.need.CDC || slices.ContainsFunc(k.need.Fields, func(name string) bool { return key.Field(name).IsNull() }) {
		return value.Value{}
	}
	return key
}

// aim prepares a tombstone for the node's steps.
func (k *rekeyed) aim(r *op.Record, text value.Value, fields *value.Projection) {
	if k.need.Fields == nil && !k.need.Whole && !k.need.CDC {
		return // the key needs no value
	}
	r.Value = k.fieldsOf(r)
	fields.Fill(r.Value, r.Fields)
	if r.Value.IsNull() {
		r.Key, r.ByKafkaKey = text, true
	}
}
