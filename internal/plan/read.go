package plan

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// reader fills a Spec from a YAML document. It takes every scalar as the text that was written,
// never as the type that YAML would guess, and goes on after a fault.
type reader struct {
	*file
	getenv func(string) (string, bool)
}

func read(f *file, root *yaml.Node, getenv func(string) (string, bool)) *Spec {
	if getenv == nil {
		getenv = func(string) (string, bool) { return "", false }
	}
	spec := &Spec{file: f, dir: filepath.Dir(f.name)}
	r := reader{f, getenv}
	r.value("", place{root, root}, spec)
	return spec
}

// fault reports that the part at p can't be read.
func (r *reader) fault(p path, n *yaml.Node, format string, args ...any) *Error {
	e := r.fail(n.Line, n.Column, format, args...)
	e.Path = string(p)
	for ; p != ""; p = p.parent() {
		r.unread[p] = true
	}
	r.unread[""] = true
	return e
}

// value reads a place into what target points to.
func (r *reader) value(p path, at place, target any) {
	at.value = resolved(at.value)
	r.places[p] = at
	if r.sound(p, at) {
		r.decode(p, at, target)
	}
}

func (r *reader) decode(p path, at place, target any) {
	n := at.value
	switch t := target.(type) {
	case *string:
		*t = r.text(p, n)
	case *int:
		*t = r.count(p, n)
	case *bool:
		*t = r.flag(p, n)
	case *Expression:
		t.Source = r.source(p, n)
	case *[]string:
		*t = list[string](r, p, at)
	case *[]Expression:
		*t = list[Expression](r, p, at)
	case *[]StepSpec:
		*t = list[StepSpec](r, p, at)
	case *[]FieldSpec:
		*t = named(r, p, n, "name: expression", func(name string, at place) FieldSpec {
			f := FieldSpec{Name: name}
			r.value(p.key(name), at, &f.Expr)
			r.quotedWord(p.key(name), at)
			return f
		})
	case *[]AggregateSpec:
		*t = named(r, p, n, "total: sum(amount)", func(name string, at place) AggregateSpec {
			var call Expression
			r.value(p.key(name), at, &call)
			return AggregateSpec{Name: name, Source: call.Source}
		})
	case *[]NodeSpec:
		*t = named(r, p, n, "orders: {topic: orders}", func(name string, at place) NodeSpec {
			node := NodeSpec{Name: name}
			r.value(p.key(name), at, &node)
			return node
		})
	case *Grouping:
		*t = r.grouping(p, at)
	default:
		if n.Kind != yaml.ScalarNode || !r.shorthand(p, n, target) {
			r.object(p, n, reflect.ValueOf(target).Elem())
		}
	}
}

// shorthand reads a scalar that stands for a map, where there is such a form.
func (r *reader) shorthand(p path, n *yaml.Node, target any) bool {
	switch t := target.(type) {
	case *OutputSpec:
		t.Topic = r.expand(p, n, r.text(p, n))
	case *WithinSpec:
		t.Before = r.text(p, n)
		t.After = t.Before
	default:
		return false
	}
	return true
}

func (r *reader) grouping(p path, at place) (parts Grouping) {
	if at.value.Kind == yaml.MappingNode {
		return named(r, p, at.value, "name: expression", func(name string, at place) FieldSpec {
			f := FieldSpec{Name: name}
			r.value(p.key(name), at, &f.Expr)
			return f
		})
	}
	for _, e := range list[Expression](r, p, at) {
		parts = append(parts, FieldSpec{Expr: e})
	}
	return parts
}

// list reads a sequence, or one item that stands for a sequence of one.
func list[T any](r *reader, p path, at place) []T {
	n := at.value
	if n.Kind != yaml.SequenceNode {
		items := make([]T, 1)
		r.decode(p, at, &items[0])
		return items
	}
	if len(n.Content) == 0 {
		r.fault(p, n, "`%s` is an empty list", p.last()).mend("Fill it, or remove the key.")
	}
	if r.cutAtComma(p, n) {
		return nil
	}
	items := make([]T, len(n.Content))
	for i, item := range n.Content {
		r.value(p.item(i), place{item, item}, &items[i])
	}
	return items
}

// named reads a map whose keys the author chooses.
func named[T any](r *reader, p path, n *yaml.Node, example string, item func(string, place) T) (items []T) {
	if n.Kind != yaml.MappingNode {
		r.fault(p, n, "`%s` must be a map, not %s", p.last(), kindOf(n)).mend("Write one entry a line below it, with no `-`, such as `%s`.", example)
		return nil
	}
	if len(n.Content) == 0 && p.parent() != "" {
		r.fault(p, n, "`%s` is empty", p.last()).mend("Add an entry such as `%s`, or remove the key.", example)
	}
	for _, at := range r.entries(p, n) {
		items = append(items, item(at.key.Value, at))
	}
	return items
}

// object reads a map into a struct, by its tags.
func (r *reader) object(p path, n *yaml.Node, v reflect.Value) {
	keys := keysOf(v.Type())
	if n.Kind != yaml.MappingNode {
		what := "`" + p.last() + "`"
		if p == "" {
			what = "a pipeline"
		}
		r.fault(p, n, "%s must be a map, not %s", what, kindOf(n)).mend("Give it keys such as `%s: …` and `%s: …`, with a space after each colon.", keys[0], keys[1])
		return
	}
	fields := reflect.VisibleFields(v.Type())
	for _, at := range r.entries(p, n) {
		key := at.key.Value
		if p == "" && strings.HasPrefix(key, "x-") {
			continue // a home for anchors
		}
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("key") == key })
		if i < 0 {
			explainKey(r.fault(p, at.key, "unknown key `%s`", key), at, v.Type())
			continue
		}
		field := v.Field(i)
		if field.Kind() == reflect.Pointer {
			field.Set(reflect.New(field.Type().Elem()))
			field = field.Elem()
		}
		r.value(p.key(key), at, field.Addr().Interface())
		if fields[i].Tag.Get("env") != "" {
			field.SetString(r.expand(p.key(key), at.value, field.String()))
		}
	}
}

func keysOf(t reflect.Type) (keys []string) {
	for f := range t.Fields() {
		if key := f.Tag.Get("key"); key != "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// entries returns a map's entries with `<<` written out. Its own override the merged, and the earlier merged the later.
func (r *reader) entries(p path, n *yaml.Node) []place {
	if r.cutAtComma(p, n) {
		return nil
	}
	var own, merged []place
	seen := map[string]*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolved(pair[0]), resolved(pair[1])
		switch first := seen[key.Value]; {
		case key.Kind != yaml.ScalarNode || key.Value == "" || key.Style&yaml.TaggedStyle != 0:
			r.fault(p, key, "a key must be a name").mend("Write `name: value`. If this is part of a value, quote the whole value.")
		case first != nil:
			r.fault(p, key, "`%s` is given twice, first on line %d", key.Value, first.Line).mend("%s", duplicateMend(key.Value))
		case key.Tag == "!!merge":
			seen[key.Value] = key
			merged = r.merge(p, value)
		default:
			seen[key.Value] = key
			own = append(own, place{key, value})
		}
	}
	merged = slices.DeleteFunc(merged, func(at place) bool {
		overridden := seen[at.key.Value] != nil
		seen[at.key.Value] = at.key
		return overridden
	})
	return append(merged, own...)
}

func (r *reader) merge(p path, n *yaml.Node) (entries []place) {
	maps := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		maps = n.Content
	}
	for _, m := range maps {
		m = resolved(m)
		if m.Kind != yaml.MappingNode {
			r.fault(p, m, "`<<` merges maps, not %s", kindOf(m)).mend("Write `<<: *name`, where `&name` marks a map.")
			continue
		}
		entries = append(entries, r.entries(p, m)...)
	}
	return entries
}

func (r *reader) text(p path, n *yaml.Node) string {
	switch {
	case n.Kind != yaml.ScalarNode:
		r.fault(p, n, "`%s` must be one value, not %s", keyName(p), kindOf(n)).mend("Give a single value. Quote it if it begins with a bracket.")
	case n.Tag == "!!null":
		r.fault(p, n, "`%s` is null", keyName(p)).mend("Give it a value, or remove the key.")
	default:
		return strings.TrimRight(n.Value, "\n")
	}
	return ""
}

// source reads an expression, in which `null` is a literal like any other.
func (r *reader) source(p path, n *yaml.Node) string {
	if n.Kind != yaml.ScalarNode {
		r.fault(p, n, "`%s` must be an expression, but YAML reads this as %s", keyName(p), kindOf(n)).
			mend("Quote an expression that begins with a bracket or holds `: `. Join several conditions with `and`.")
		return ""
	}
	return n.Value
}

func (r *reader) count(p path, n *yaml.Node) int {
	s := r.text(p, n)
	i, err := strconv.Atoi(s)
	if s != "" && (err != nil || i < 1 || s[0] == '0') {
		r.fault(p, n, "`%s` must be a whole number from 1 up, not `%s`", p.last(), s).mend("Write it in plain digits, or remove the key for the default.")
		return 0
	}
	return i
}

func (r *reader) flag(p path, n *yaml.Node) bool {
	switch s := r.text(p, n); strings.ToLower(s) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off", "":
	default:
		r.fault(p, n, "`%s` is on or off, and can't be `%s`", p.last(), s).mend("Write `true` or `false`.")
	}
	return false
}

var variable = regexp.MustCompile(`\$\{([A-Za-z_]\w*)(:-[^}]*)?\}`)

// expand replaces ${VAR} and ${VAR:-default}. An empty variable counts as unset, or `${ENV}-orders` would quietly name another topic.
func (r *reader) expand(p path, n *yaml.Node, s string) string {
	return variable.ReplaceAllStringFunc(s, func(ref string) string {
		m := variable.FindStringSubmatch(ref)
		if v, ok := r.getenv(m[1]); ok && v != "" {
			return v
		}
		fallback, ok := strings.CutPrefix(m[2], ":-")
		if !ok {
			r.fault(p, n, "the environment variable %s is not set, or empty", m[1]).mend("Set it, or give a default: ${%s:-value}.", m[1])
			return m[1]
		}
		return fallback
	})
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isEmpty(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && strings.TrimSpace(n.Value) == "" }

func kindOf(n *yaml.Node) string {
	switch n.Kind {
	case yaml.MappingNode:
		return "a map"
	case yaml.SequenceNode:
		return "a list"
	}
	return "a single value"
}

// keyName returns the key under which p stands, which for an item is its list's.
func keyName(p path) string {
	if _, err := strconv.Atoi(p.last()); err == nil {
		return p.parent().last()
	}
	return p.last()
}
