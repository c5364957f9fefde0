package protobuf

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/ast"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"github.com/bufbuild/protocompile/walk"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// sources reads files as a registry prints them, which protoc would refuse: a map
// is a repeated message with the option map_entry, and custom options stand
// without the imports that define them. It is safe for concurrent use.
type sources struct {
	// entries holds the full names of those messages. The compiler sees ordinary ones.
	entries sync.Map
}

// read takes .proto text, or the Base64 descriptor that some clients register in its place.
func (s *sources) read(path, text string) (protocompile.SearchResult, error) {
	descriptor := new(descriptorpb.FileDescriptorProto)
	if b, err := base64.StdEncoding.DecodeString(text); err == nil && len(b) > 0 && proto.Unmarshal(b, descriptor) == nil {
		descriptor.Name = &path
		return protocompile.SearchResult{Proto: descriptor}, walk.DescriptorProtos(descriptor, func(name protoreflect.FullName, d proto.Message) error {
			if m, ok := d.(*descriptorpb.DescriptorProto); ok && m.GetOptions().GetMapEntry() {
				m.Options.MapEntry = nil
				s.entries.Store(name, true)
			}
			return nil
		})
	}

	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	entries := map[ast.Node]bool{}
	_ = ast.Walk(tree, &ast.SimpleVisitor{DoVisitMessageNode: func(m *ast.MessageNode) error { // it never fails
		m.Decls = slices.DeleteFunc(m.Decls, func(element ast.MessageElement) bool {
			option, ok := element.(*ast.OptionNode)
			if !ok || option.Name.Parts[0].Value() != "map_entry" {
				return false
			}
			entries[m] = option.Val.Value() == ast.Identifier("true")
			return true
		})
		return nil
	}})
	result, err := parser.ResultFromAST(tree, true, handler)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	dropCustomOptions(result.FileDescriptorProto())
	return protocompile.SearchResult{ParseResult: result}, walk.DescriptorProtos(result.FileDescriptorProto(), func(name protoreflect.FullName, d proto.Message) error {
		dropCustomOptions(d)
		if entries[result.Node(d)] {
			s.entries.Store(name, true)
		}
		return nil
	})
}

// dropCustomOptions removes options in parentheses, which have no bearing on the wire.
func dropCustomOptions(d proto.Message) {
	m := d.ProtoReflect()
	field := m.Descriptor().Fields().ByName("options")
	if !m.Has(field) {
		return
	}
	options := m.Mutable(field).Message()
	list := options.Mutable(options.Descriptor().Fields().ByName("uninterpreted_option")).List()
	kept := 0
	for i := range list.Len() {
		if option := list.Get(i); !option.Message().Interface().(*descriptorpb.UninterpretedOption).GetName()[0].GetIsExtension() {
			list.Set(kept, option)
			kept++
		}
	}
	list.Truncate(kept)
}

// isEntry reports whether d is the type of a map's entries, however it was spelled.
func (s *sources) isEntry(d protoreflect.MessageDescriptor) bool {
	_, marked := s.entries.Load(d.FullName())
	fields := d.Fields()
	return d.IsMapEntry() || marked && fields.Len() == 2 && fields.Get(0).Name() == "key" && fields.Get(1).Name() == "value"
}

// Imports returns the paths that the text of a valid file imports.
func Imports(text string) []string {
	found, err := new(sources).read("", text)
	if err != nil || found.ParseResult == nil {
		return nil
	}
	return found.ParseResult.FileDescriptorProto().GetDependency()
}
