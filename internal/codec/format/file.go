package format

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/edge/edge/internal/codec/format/avro"
	"github.com/edge/edge/internal/codec/format/protobuf"
	"github.com/edge/edge/internal/codec/registry"
)

const maxFileSize = 4 << 20

// File is a schema that a pipeline brings with it. Nothing modifies it.
type File struct {
	// Path is as the pipeline spells it.
	Path string
	// Digest changes with the text of the file, or of one that it imports.
	Digest string

	schema *schema
}

// LoadFile compiles the schema at path, which is relative to dir, for a format that has schemas.
func LoadFile(format, dir, path string) (*File, error) {
	full := path
	if !filepath.IsAbs(path) {
		full = filepath.Join(dir, path)
	}
	text, err := readText(full)
	if err != nil {
		return nil, err
	}
	return newFile(format, path, text, func(name string) (string, error) { return findImport(full, name) })
}

// Texts holds the text of a schema file under "", and those of its imports under their names.
type Texts map[string]string

// Texts returns all that f was compiled from.
func (f *File) Texts() Texts {
	texts := Texts{"": f.schema.source.Text}
	for _, imported := range f.schema.source.Imports {
		texts[imported.Name] = imported.Text
	}
	return texts
}

// File compiles the schema again, without the disk.
func (t Texts) File(format, path string) (*File, error) {
	return newFile(format, path, t[""], func(name string) (string, error) {
		if text, ok := t[name]; ok {
			return text, nil
		}
		return "", fmt.Errorf("the import %s is missing", name)
	})
}

func newFile(format, path, text string, imported func(name string) (string, error)) (_ *File, err error) {
	s := &schema{source: &registry.Schema{Type: schemaTypes[format], Text: text}}
	switch s.source.Type {
	case registry.Avro:
		s.avro, err = avro.Parse(text)
	case registry.Protobuf:
		err = s.loadProto(filepath.Base(path), imported)
	default:
		s.json, err = compileJSONSchema(s.source)
	}
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", text, s.source.Imports))
	return &File{Path: path, Digest: fmt.Sprintf("%x", sum[:8]), schema: s}, nil
}

// CheckMessage reports whether name picks one message of a Protobuf file.
func (f *File) CheckMessage(name string) error {
	_, _, err := f.schema.writer(name)
	return err
}

// findImport looks beside the file at path, and then in each folder above:
// imports are written relative to a root that the file doesn't name.
func findImport(path, name string) (string, error) {
	start, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return "", err
	}
	for dir := start; filepath.IsLocal(name); dir = filepath.Dir(dir) {
		text, err := readText(filepath.Join(dir, name))
		if !errors.Is(err, fs.ErrNotExist) {
			return text, err
		} else if dir == filepath.Dir(dir) {
			break
		}
	}
	return "", fmt.Errorf("the import %s is not in %s, nor in a folder above", name, filepath.Dir(path))
}

func (s *schema) loadProto(name string, find func(name string) (string, error)) (err error) {
	var loaded sync.Map
	s.proto, err = protobuf.Parse(name, s.source.Text, func(name string) (string, error) {
		text, err := find(name)
		if err == nil {
			loaded.Store(name, text)
		}
		return text, err
	})
	var list func(text string)
	list = func(text string) {
		for _, name := range protobuf.Imports(text) {
			if imported, ok := loaded.LoadAndDelete(name); ok {
				list(imported.(string))
				s.source.Imports = append(s.source.Imports, registry.Import{Name: name, Text: imported.(string)})
			}
		}
	}
	list(s.source.Text)
	return err
}

// readText reads a file in UTF-8, or in UTF-16 with a byte-order mark.
func readText(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > maxFileSize) {
		return "", fmt.Errorf("%s is not a file of at most 4 MiB", path)
	}
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), err
}
