package aggregator

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/edge/edge/internal/lang/value"
)

// decode reads JSON without taking any number through a float.
func decode[T any](text string, into *T) error {
	// Only an interface would get a float, and a Decoder allocates far more.
	t := reflect.TypeFor[T]()
	open, known := hasInterface.Load(t)
	if !known {
		open = holdsInterface(t, map[reflect.Type]bool{})
		hasInterface.Store(t, open)
	}
	if !open.(bool) {
		return json.Unmarshal([]byte(text), into)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// hasInterface remembers what holdsInterface says of each type.
var hasInterface sync.Map

func holdsInterface(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return holdsInterface(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if holdsInterface(field.Type, seen) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Interface
}

// encode takes a pointer, so that it finds a MarshalJSON of either receiver.
func encode[T any](v *T) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return strings.TrimSuffix(text.String(), "\n"), err
}

func valueOf[T any](v T) (value.Value, error) {
	text, err := encode(&v)
	if err != nil {
		return value.Value{}, err
	}
	return value.Parse(text)
}

// keepsState refuses a type of state that JSON would keep only in part.
func (c call) keepsState(t reflect.Type) call {
	if lost := lostField(t, map[reflect.Type]bool{}); lost != "" {
		c.refuse("keeps its state as JSON, which leaves out the field "+lost, "Export the field, or tag it `json:\"-\"` if it need not last.")
	}
	return c
}

// lostField names an unexported field within t, or returns "".
func lostField(t reflect.Type, seen map[reflect.Type]bool) string {
	pointer := reflect.PointerTo(t)
	if seen[t] || pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lostField(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			promotes := field.Anonymous && field.Type.Kind() == reflect.Struct
			if field.Tag.Get("json") == "-" || field.Name == "_" {
				continue
			} else if !field.IsExported() && !promotes {
				return fmt.Sprintf("%s of %s", field.Name, t)
			} else if lost := lostField(field.Type, seen); lost != "" {
				return lost
			}
		}
	}
	return ""
}
