package agg

import (
	"fmt"

	"github.com/edge/edge/internal/lang/expr"
	"github.com/edge/edge/internal/lang/value"
)

// Custom is an aggregate written in Go. States reach it as JSON, so it can
// neither keep nor damage one that another group uses. Its methods don't panic,
// and several goroutines may call them at once.
type Custom interface {
	// Merge adds a state to a decoded one, which is nil if empty, and which it may reuse.
	Merge(into any, state string) (any, error)
	Encode(decoded any) (state string, err error)
	Result(state string) (value.Value, error)
}

// NewCustom returns the Spec of an aggregate written in Go. one gives, as a text,
// the state of a single record. It runs in Eval, where a failure changes nothing.
func NewCustom(name string, one expr.Func, c Custom) *Spec {
	return &Spec{Name: name, Func: "custom", Args: []*expr.Expr{expr.Native(name, one)}, Limit: 1, op: opCustom, custom: c}
}

// Err returns the first failure of a Custom. From then on the Set's states lack
// records, and nothing made from them may be kept or shown.
func (s *Set) Err() error { return s.err }

func (s *Set) failed(a *aggregate, err error) bool {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("aggregate %s: %w", a.spec.Name, err)
	}
	return s.err != nil
}

// customState has one or both of its forms. A nil one is empty.
type customState struct {
	json    string
	decoded any
	// size is that of the JSON when last measured, and added that of the states merged since.
	size, added int
}

// remeasureAfter keeps a small state from being encoded only to learn its size.
const remeasureAfter = 4 << 10

func (c *customState) bytes() int {
	if c == nil {
		return 0
	}
	return c.size + c.added
}

func (s *Set) mergeCustom(a *aggregate, into *cell, state string) {
	if state == "" || s.err != nil {
		return
	}
	if into.write().custom == nil {
		into.more.custom = new(customState)
	}
	c := into.more.custom
	var err error
	if c.decoded == nil && c.json != "" {
		c.decoded, err = a.spec.custom.Merge(nil, c.json)
	}
	if err == nil {
		c.decoded, err = a.spec.custom.Merge(c.decoded, state)
	}
	c.json, c.added = "", c.added+len(state)
	if !s.failed(a, err) && c.added > c.size+remeasureAfter {
		s.encodeCustom(a, c)
	}
}

func (s *Set) encodeCustom(a *aggregate, c *customState) string {
	if c == nil {
		return ""
	}
	if c.json == "" && c.decoded != nil && s.err == nil {
		json, err := a.spec.custom.Encode(c.decoded)
		if !s.failed(a, err) {
			c.json, c.size, c.added = json, len(json), 0
		}
	}
	return c.json
}

func (s *Set) customResult(a *aggregate, c *customState) value.Value {
	state := s.encodeCustom(a, c)
	if state == "" {
		return value.Value{}
	}
	result, err := a.spec.custom.Result(state)
	if err == nil {
		err = s.checkDepth(result)
	}
	if s.failed(a, err) {
		return value.Value{}
	}
	return result
}
