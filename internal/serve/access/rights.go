package access

import (
	"slices"
	"strings"
)

// Rights are what one caller may do. The zero value allows nothing.
type Rights struct {
	admin       bool
	read, write patterns
	signed      bool
	keys        *Keys
}

// Keys are the only ones that a caller may read, in any store: those that begin
// with Parts or, if there are none, Key.
type Keys struct {
	Key   string
	Parts []string
}

// everything is the rights of an admin, and of anyone where no token is set.
var everything = &Rights{admin: true}

// Admin reports whether the caller may do everything.
func (r *Rights) Admin() bool { return r.admin }

// Reads reports whether the caller may read a table, or be told of a stream.
func (r *Rights) Reads(node string) bool { return r.admin || r.read.match(node) }

// ReadsAll reports whether the caller may read every key of every store.
func (r *Rights) ReadsAll() bool { return r.admin || r.keys == nil && slices.Contains(r.read, "*") }

// Keys returns those that the caller is limited to, or nil.
func (r *Rights) Keys() *Keys { return r.keys }

// Signed reports whether the rights come from a signed token.
func (r *Rights) Signed() bool { return r.signed }

// ReadsSome reports whether Reads holds for any name.
func (r *Rights) ReadsSome() bool { return r.admin || len(r.read) > 0 }

// Writes reports whether the caller may append to a topic.
func (r *Rights) Writes(topic string) bool { return r.admin || r.write.match(topic) }

// patterns are names, or prefixes that end in a star.
type patterns []string

func (p patterns) match(name string) bool {
	return slices.ContainsFunc(p, func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	})
}
