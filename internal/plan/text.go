package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/edge/edge/internal/codec/format"
)

const (
	textVersion = 1
	// maxText keeps a stored plan within one row.
	maxText = 3 << 20
)

// storedPlan is a plan's text. The names of Spec's fields are thus part of the stored format.
type storedPlan struct {
	Version int                     `json:"version"`
	Spec    any                     `json:"spec"`
	Schemas map[string]format.Texts `json:"schemas,omitempty"` // by path
}

// Text returns all that [FromText] needs to make the same plan anywhere, with its
// variables expanded and its schema files. It is empty for a plan that has Go
// functions, or would take more than 3 MiB.
func (p *Plan) Text() string {
	spec, ok := plainData(reflect.ValueOf(p.spec))
	if !ok {
		return ""
	}
	stored := storedPlan{Version: textVersion, Spec: spec, Schemas: map[string]format.Texts{}}
	add := func(formats ...format.Spec) {
		for _, f := range formats {
			if f.File != nil {
				stored.Schemas[f.File.Path] = f.File.Texts()
			}
		}
	}
	for _, n := range p.Nodes {
		if n.Source != nil {
			add(n.Source.Format, n.Source.KeyFormat)
		}
		if n.To != nil {
			add(n.To.Format, n.To.KeyFormat)
		}
	}
	text, err := json.Marshal(stored)
	if err != nil || len(text) > maxText {
		return ""
	}
	if again, err := FromText(string(text)); err != nil || again.Fingerprint() != p.Fingerprint() {
		return ""
	}
	return string(text)
}

// plainData returns a part of a Spec for encoding, less its zero fields: an edge
// that lacks a key can then read every plan that doesn't use it. It reports
// false if the part holds anything compiled.
func plainData(v reflect.Value) (_ any, ok bool) {
	switch v.Kind() {
	case reflect.Pointer:
		return plainData(v.Elem())
	case reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			if items[i], ok = plainData(v.Index(i)); !ok {
				return nil, false
			}
		}
		return items, true
	case reflect.Struct:
		fields := map[string]any{}
		for field, value := range v.Fields() {
			if !field.IsExported() || value.IsZero() {
				continue
			}
			if fields[field.Name], ok = plainData(value); !ok {
				return nil, false
			}
		}
		return fields, v.Type().PkgPath() == reflect.TypeFor[Spec]().PkgPath()
	case reflect.Func, reflect.Interface, reflect.Invalid:
		return nil, false
	}
	return v.Interface(), true
}

// FromText is the inverse of [Plan.Text].
func FromText(text string) (*Plan, error) {
	var spec Spec
	stored := storedPlan{Spec: &spec}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&stored)
	if err == nil && stored.Version != textVersion {
		err = fmt.Errorf("it has format version %d", stored.Version)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the stored pipeline, which a newer edge may have written: %w", err)
	}
	return compile(&spec, stored.Schemas)
}

// schema compiles a schema file that the Spec names.
func (c *compiler) schema(formatName, path string) (*format.File, error) {
	if texts, ok := c.schemas[path]; ok {
		return texts.File(formatName, path)
	}
	return format.LoadFile(formatName, cmp.Or(c.plan.spec.dir, "."), path)
}
