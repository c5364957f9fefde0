// Package protobuf converts between Protobuf's binary encoding and values.
//
// Libraries compile schemas and split the wire into fields. Messages are put
// together here, because a dynamic message in between costs several times more.
package protobuf

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/edge/edge/internal/codec/format/datum"
	"github.com/edge/edge/internal/lang/value"
)

// builtin holds files that Confluent's serializers import without registering them.
//
//go:embed builtin
var builtin embed.FS

// File is a compiled .proto file. It is safe for concurrent use.
type File struct {
	sources    sources
	descriptor protoreflect.FileDescriptor
	messages   map[protoreflect.FullName]*Message
	own        []*Message // not imported, and in the order of the file
}

// Parse compiles a file. source supplies the files that it imports, beyond the
// built-in ones, and is called from several goroutines.
func Parse(name, text string, source func(path string) (string, error)) (*File, error) {
	f := &File{messages: map[protoreflect.FullName]*Message{}}
	find := func(path string) (protocompile.SearchResult, error) {
		if path == name {
			return f.sources.read(path, text)
		}
		if strings.HasPrefix(path, "google/protobuf/") {
			return protocompile.SearchResult{}, errors.New("no such standard file")
		}
		imported, err := source(path)
		if err == nil {
			return f.sources.read(path, imported)
		}
		if known, missing := builtin.ReadFile("builtin/" + path); missing == nil {
			return f.sources.read(path, string(known))
		}
		return protocompile.SearchResult{}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(find))}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	f.descriptor = files[0]
	f.compileAll(files[0].Messages())
	return f, nil
}

// At returns the message at a path of indexes, as in the registry's frame.
func (f *File) At(indexes []int) (*Message, error) {
	var found protoreflect.MessageDescriptor
	among := f.descriptor.Messages()
	for _, i := range indexes {
		// The registry's frame counts the type of a map's entries only if the schema spells it out.
		found = nil
		for k := 0; k < among.Len() && i >= 0; k++ {
			if m := among.Get(k); !m.IsMapEntry() {
				i--
				if i < 0 {
					found = m
				}
			}
		}
		if found == nil {
			break
		}
		among = found.Messages()
	}
	if found == nil {
		return nil, fmt.Errorf("the schema has no message at the indexes %v", indexes)
	}
	return f.messages[found.FullName()], nil
}

// Named returns the message with a name, in full or without its package. The
// name may be empty if the file has just one message at its top level.
func (f *File) Named(name string) (*Message, error) {
	if len(f.own) == 0 {
		return nil, errors.New("it defines no message")
	}
	var names []string
	for _, m := range f.own {
		short := strings.TrimPrefix(m.Name, string(f.descriptor.Package())+".")
		if name == m.Name || name == short || name == "" && f.descriptor.Messages().Len() == 1 {
			return m, nil
		}
		names = append(names, short)
	}
	if name == "" {
		return nil, fmt.Errorf("it has several messages, so name one of %.300s", strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("it has no message %s, only %.300s", name, strings.Join(names, ", "))
}

// Message is a message type. It is safe for concurrent use.
type Message struct {
	// Name includes the package.
	Name string
	// Indexes is the path to it within its file, if that is the file that was parsed.
	Indexes []int

	fields   []field
	template []value.Field // the fields when none is set
	order    []int         // of the fields by number
	places   map[string]int
	numbers  map[protowire.Number]int
	low      [32]int16 // numbers, counted from 1, for the usual ones
	oneofs   int
	known    *wellKnown
}

type field struct {
	protoreflect.FieldDescriptor
	// These repeat the descriptor, whose methods are too slow for each value.
	kind                  protoreflect.Kind
	wire                  protowire.Type
	list, isMap           bool
	required, hasPresence bool
	oneof                 int // counted from 1
	message               *Message
	symbols               map[int32]string
	raw                   bool // bytes that a well-known type reads, not a user
}

// Parts returns the names of the fields, and nil if the message stands for a single value.
func (m *Message) Parts() (names []string) {
	for i := 0; i < len(m.template) && m.known == nil; i++ {
		names = append(names, m.template[i].Name)
	}
	return names
}

// PartsOf is Parts for the message in a field.
func (m *Message) PartsOf(name string) []string {
	if at, found := m.places[name]; found && m.fields[at].message != nil {
		return m.fields[at].message.Parts()
	}
	return nil
}

func (f *File) compileAll(messages protoreflect.MessageDescriptors, path ...int) {
	index := 0
	for i := range messages.Len() {
		if d := messages.Get(i); !d.IsMapEntry() {
			m := f.compile(d)
			m.Indexes, f.own = append(slices.Clone(path), index), append(f.own, m)
			f.compileAll(d.Messages(), m.Indexes...)
			index++
		}
	}
}

func (f *File) compile(d protoreflect.MessageDescriptor) *Message {
	if m := f.messages[d.FullName()]; m != nil {
		return m
	}
	m := &Message{
		Name: string(d.FullName()), places: map[string]int{}, numbers: map[protowire.Number]int{},
		oneofs: d.Oneofs().Len(), known: wellKnowns[d.FullName()],
	}
	f.messages[d.FullName()] = m
	for i := range d.Fields().Len() {
		from := d.Fields().Get(i)
		fd := field{
			FieldDescriptor: from, kind: from.Kind(), wire: wireType(from.Kind()), list: from.IsList(),
			required: from.Cardinality() == protoreflect.Required, hasPresence: from.HasPresence(), raw: m.Name == confluentDecimal,
		}
		if o := from.ContainingOneof(); o != nil {
			fd.oneof = o.Index() + 1
		}
		if from.Message() != nil {
			fd.message = f.compile(from.Message())
			if from.Cardinality() == protoreflect.Repeated && f.sources.isEntry(from.Message()) {
				fd.list, fd.isMap = false, true
			}
		}
		if e := from.Enum(); e != nil {
			fd.symbols = map[int32]string{}
			for k := e.Values().Len() - 1; k >= 0; k-- { // of aliases, the first counts
				fd.symbols[int32(e.Values().Get(k).Number())] = string(e.Values().Get(k).Name())
			}
		}
		name := string(from.Name())
		m.fields, m.template = append(m.fields, fd), append(m.template, value.Field{Name: name, Value: fd.unset(f.sources.isEntry(d))})
		m.places[name], m.numbers[from.Number()], m.order = i, i, append(m.order, i)
		if int(from.Number()) < len(m.low) && i < 1<<15-1 {
			m.low[from.Number()] = int16(i + 1)
		}
	}
	slices.SortFunc(m.order, func(a, b int) int { return int(m.fields[a].Number() - m.fields[b].Number()) })
	return m
}

// unset returns the value of a field that is not on the wire.
func (f *field) unset(inMap bool) value.Value {
	switch {
	case f.list:
		return value.List(nil)
	case f.isMap:
		return value.Object(nil)
	case f.message != nil, f.hasPresence && !inMap && (!f.HasDefault() || f.oneof > 0):
		return value.Value{}
	}
	switch d := f.Default().Interface().(type) {
	case bool:
		return value.Bool(d)
	case string:
		return value.Text(d)
	case []byte:
		return new(datum.Arena).Bytes(d)
	case float32:
		return datum.Float(d)
	case float64:
		return datum.Double(d)
	case protoreflect.EnumNumber:
		return f.symbol(int32(d))
	default:
		number, _ := value.ParseNumber(fmt.Sprint(d))
		return number
	}
}

// symbol returns an enum value's name, or its number if a newer schema added it.
func (f *field) symbol(n int32) value.Value {
	if name, ok := f.symbols[n]; ok {
		return value.Text(name)
	}
	return value.Int(int64(n))
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	}
	return protowire.VarintType
}
