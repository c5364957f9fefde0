package op

import (
	"fmt"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/lang/wire"
)

// A Keyer makes key text from one or more expressions.
type Keyer struct {
	funcs []expr.Func
	Parts []value.Value
	buf   []byte
	// ForRows says that the keys are those of a table's rows.
	ForRows bool
}

// everything is the key of the one group that there is without `group_by` or `by`.
const everything = "all"

func (n *Node) NewKeyer(exprs []*expr.Expr) *Keyer {
	k := &Keyer{Parts: make([]value.Value, len(exprs))}
	for _, x := range exprs {
		k.funcs = append(k.funcs, x.Compile(n.Slot))
	}
	return k
}

// JoinKeyer is a keyer that defaults to the record's key.
func (n *Node) JoinKeyer(by []*expr.Expr) *Keyer {
	if by != nil {
		return n.NewKeyer(by)
	}
	ownKey := func(r *expr.Record) (value.Value, error) { return r.Key, nil }
	return &Keyer{funcs: []expr.Func{ownKey}, Parts: make([]value.Value, 1)}
}

// Eval returns r's key, valid until the next call, or false if a part is null.
func (k *Keyer) Eval(r *Record) (key string, ok bool, err error) {
	ok = true
	for i, f := range k.funcs {
		if k.Parts[i], err = f(&r.Record); err != nil {
			return "", false, err
		}
		ok = ok && !k.Parts[i].IsNull()
	}
	switch {
	case !ok:
		return "", false, nil
	case len(k.Parts) == 0:
		return everything, true, nil
	case len(k.Parts) == 1 && k.Parts[0].Kind() == value.KindText:
		return k.Parts[0].Text(), true, nil
	}
	k.buf = value.AppendKey(k.buf[:0], k.Parts)
	return wire.View(k.buf), true, nil
}

// KeyOf is eval for an operator that can't go on without a key. It accounts
// for a record that has none.
func (n *Node) KeyOf(k *Keyer, step string, r *Record) (string, bool) {
	key, ok, err := k.Eval(r)
	if err == nil && k.ForRows {
		err = n.CheckKey(key)
		ok = ok && err == nil
	}
	if err != nil {
		n.RejectInvalid(r, fmt.Errorf("%s: %w", step, err))
	} else if !ok {
		n.Counts.NullKey++
	}
	return key, ok
}
