package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/codec/format"
)

// formatKeys is what a source or an output says of its keys, or of its values.
type formatKeys struct {
	prefix                  string // of the file's keys: "key_" or none
	format, schema, message string
}

func (s *NodeSpec) formatKeys() (values, keys formatKeys) {
	return formatKeys{"", s.Format, s.Schema, s.Message}, formatKeys{"key_", s.KeyFormat, s.KeySchema, s.KeyMessage}
}

func (s *OutputSpec) formatKeys() (values, keys formatKeys) {
	return formatKeys{"", s.Format, s.Schema, s.Message}, formatKeys{"key_", s.KeyFormat, s.KeySchema, s.KeyMessage}
}

// formats compiles the keys at p that say how a topic's records are encoded.
func (c *compiler) formats(p path, values, keys formatKeys, registry *bool, output bool) (valueFormat, keyFormat format.Spec) {
	faults := len(c.errs)
	valueNames, keyNames := format.Names()
	if output {
		valueNames = keyNames
	}
	valueFormat = c.format(p, values, "json", valueNames, output)
	keyFormat = c.format(p, keys, "text", keyNames, output)
	if registry != nil && values.schema == "" && keys.schema == "" && len(c.errs) == faults {
		c.badKey(p.key("registry"), "`registry` says whether the records of a `schema` file have the registry's frame, and there is no such file").
			mend("Remove it. The registry's address is given with --schema-registry.")
	}
	// Either default fails loudly if it is wrong: a framed record doesn't pass
	// for a bare one, and an output that finds no registry doesn't start.
	for _, f := range []*format.Spec{&valueFormat, &keyFormat} {
		if f.File != nil && registry != nil {
			f.Framed, f.SurelyBare = *registry, !*registry
		} else {
			f.Framed = f.HasSchema() && (f.File == nil || output)
		}
	}
	return valueFormat, keyFormat
}

func (c *compiler) format(p path, e formatKeys, fallback string, among []string, output bool) format.Spec {
	formatKey, schemaKey, messageKey := e.prefix+"format", e.prefix+"schema", e.prefix+"message"
	name := cmp.Or(e.format, fallback)
	f := format.Spec{Name: c.choice(p.key(formatKey), name, among...), Message: e.message}
	switch {
	case f.Name != name:
	case e.schema != "" && !f.HasSchema():
		c.badKey(p.key(schemaKey), "the format `%s` takes no `%s`", name, schemaKey).mend("Set `%s` to avro or protobuf, or remove the file.", formatKey)
	case e.schema != "" && name == "json_schema" && !output:
		c.badKey(p.key(schemaKey), "JSON is read without its schema").mend("Remove `%s`.", schemaKey)
	case e.message != "" && name != "protobuf":
		c.badKey(p.key(messageKey), "`%s` picks a Protobuf message, and the format is `%s`", messageKey, name).mend("Remove it.")
	case e.message != "" && e.schema == "" && !output:
		c.badKey(p.key(messageKey), "`%s` picks a message of a `%s` file", messageKey, schemaKey).mend("Remove it: each record from the registry names its own.")
	case e.schema != "":
		var err error
		if f.File, err = c.schema(name, e.schema); err != nil {
			c.badValue(p.key(schemaKey), "can't use the schema: %s", printable(err.Error())).mend("Give the path of a valid %s schema, relative to the pipeline file.", name)
		} else if err := f.File.CheckMessage(e.message); err != nil {
			c.badValue(p.key(schemaKey), "%s: %s", e.schema, err).mend("Set `%s`.", messageKey)
		}
	}
	return f
}

// checkOutputKey refuses a key format that has no place for a window's bounds.
func (d *draft) checkOutputKey() {
	if d.To != nil && d.Table && d.windowed() && d.To.KeyFormat.Name != "text" {
		d.badKey(d.at.key("to").key("key_format"), "a window's key is the text KEY@START/END").
			mend("Remove `key_format`, or write from a stream that reads this table and has the `key` that you want.")
	}
}

// RegistryNeeds says what the pipeline needs a schema registry for, if anything.
func (p *Plan) RegistryNeeds() (needs []string) {
	for _, n := range p.Nodes {
		if s := n.Source; s != nil {
			for _, f := range []format.Spec{s.KeyFormat, s.Format} {
				if need := fmt.Sprintf("reads %s from %s", f.Name, s.Topic); f.Framed && f.Name != "json_schema" && !slices.Contains(needs, need) {
					needs = append(needs, need)
				}
			}
		}
		if o := n.To; o != nil {
			subjects := []string{o.Topic + "-key", cmp.Or(o.Format.Subject, o.Topic+"-value")}
			for i, f := range []format.Spec{o.KeyFormat, o.Format} {
				if f.Framed && f.File != nil {
					needs = append(needs, fmt.Sprintf("registers %s in the subject %s", f.File.Path, subjects[i]))
				} else if f.Framed {
					needs = append(needs, fmt.Sprintf("writes %s with the latest schema of the subject %s", f.Name, subjects[i]))
				}
			}
		}
	}
	return needs
}

// format spells a format with all that decides its bytes.
func (s spelling) format(f format.Spec) string {
	var details []string
	if f.File != nil {
		details = append(details, s.file(f.File))
	}
	if f.Columns != nil {
		details = append(details, fmt.Sprintf("columns %q between %q", f.Columns, f.Delimiter))
	}
	if f.Fields != nil {
		details = append(details, fmt.Sprintf("fields %q", f.Fields))
	}
	if f.Compression != "" {
		details = append(details, f.Compression)
	}
	if f.Message != "" {
		details = append(details, "message "+f.Message)
	}
	if f.Subject != "" {
		details = append(details, "subject "+f.Subject)
	}
	if f.File != nil && f.Framed {
		details = append(details, "framed")
	} else if f.File != nil {
		details = append(details, "no frame")
	}
	if details == nil {
		return f.Name
	}
	return printable(f.Name + " [" + strings.Join(details, ", ") + "]")
}
