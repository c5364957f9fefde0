package format

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/edge/edge/internal/codec/registry"
)

// Env holds what the formats of one process share. A nil Env is valid.
type Env struct {
	// Registry may be nil.
	Registry *registry.Client
	// Rehearsal is for a run over files. Any topic's records may then be JSON,
	// output is checked against whatever schema is at hand, and nothing is registered.
	Rehearsal bool

	compiled  sync.Map // from *registry.Schema to a func() (*schema, error)
	keyOrders sync.Map // from a topic to the fields of its first key that had several
	online    *Env     // set in an offline view
}

// Need is wrapped by the error of a format whose offline Env lacks a schema.
type Need = registry.Need

// Offline returns a view of e that never asks the registry, nor waits for it.
func (e *Env) Offline() *Env {
	if e == nil || e.online != nil {
		return e
	}
	return &Env{Registry: e.Registry.Offline(), Rehearsal: e.Rehearsal, online: e}
}

// Supply fetches the schema that err needs, if any, and reports whether to try again now.
func Supply(err error) bool {
	need, ok := errors.AsType[*Need](err)
	return ok && need.Supply()
}

// ErrNoRegistry is the error of a format that needs a schema registry, and has none.
var ErrNoRegistry = errors.New("a schema registry is needed, and none is set: give --schema-registry URL (in Go, Config.SchemaRegistry)")

func (e *Env) hasRegistry() bool { return e != nil && e.Registry != nil }

func (e *Env) rehearsal() bool { return e != nil && e.Rehearsal }

// compile compiles each of the registry's schemas once.
func (e *Env) compile(source *registry.Schema) (*schema, error) {
	once, _ := cmp.Or(e.online, e).compiled.LoadOrStore(source, sync.OnceValues(func() (*schema, error) { return compileSchema(source) }))
	return once.(func() (*schema, error))()
}

// firstKeyOrder returns the order in which a topic's keys first had their fields.
func (e *Env) firstKeyOrder(topic string, order []string) []string {
	first, _ := cmp.Or(e.online, e).keyOrders.LoadOrStore(topic, slices.Clone(order))
	return first.([]string)
}
