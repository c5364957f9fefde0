package sqlquery

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"github.com/edge/edge/internal/lang/suggest"
)

// Kind says what an Error calls for.
type Kind uint8

// The kinds of Error.
const (
	Invalid      Kind = iota // mend the statement
	UnknownStore             // mend a table's name
	Forbidden                // get the right to read the store
	OverLimit                // ask for less
	Busy                     // try again
)

// Error is a statement's own failure, in words for its author.
type Error struct {
	Kind    Kind
	Message string

	column string // that is unknown, if that is the cause
}

func (e *Error) Error() string { return e.Message }

func errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func size(bytes int) string { return humanize.IBytes(uint64(bytes)) }

var errNotSelect = errorf(Invalid, "SQL here is read-only: send one SELECT (it may begin with WITH). Nothing can be written, attached or set")

// failure explains SQLite's latest error.
func (s *session) failure() error {
	message := libc.GoString(lib.Xsqlite3_errmsg(s.TLS, s.DB))
	if lib.Xsqlite3_errcode(s.TLS, s.DB) == lib.SQLITE_TOOBIG {
		return s.tooBig()
	}
	if message == "LIKE or GLOB pattern too complex" {
		return errorf(OverLimit, "a pattern of LIKE or GLOB is over the length limit of %d bytes: use a shorter one, or instr", maxPattern)
	}
	if name, ok := strings.CutPrefix(message, "no such table: "); ok {
		return s.unknownTable(strings.TrimPrefix(name, "main."))
	}
	if name, ok := strings.CutPrefix(message, "no such column: "); ok {
		return s.unknownColumn(name)
	}
	if rest, ok := strings.CutPrefix(message, "cannot join using column "); ok {
		name := strings.TrimSuffix(rest, " - column not present in both tables")
		return &Error{Invalid, fmt.Sprintf("USING needs the column %.200q in both tables: check its name, or join with ON", name), name}
	}
	if strings.HasSuffix(message, " may not be modified") || strings.HasSuffix(message, " may not be altered") || strings.HasSuffix(message, " may not be indexed") {
		return errNotSelect
	}
	if at := int(lib.Xsqlite3_error_offset(s.TLS, s.DB)); at >= 0 && at <= len(s.SQL) {
		before := s.SQL[:at]
		line := before[strings.LastIndexByte(before, '\n')+1:]
		return errorf(Invalid, "line %d, column %d: %.500s", strings.Count(before, "\n")+1, len([]rune(line))+1, message)
	}
	return errorf(Invalid, "%.500s", message)
}

func (s *session) tooBig() error {
	return errorf(OverLimit, "a value, or a row being sorted, is over the size limit of %s: build smaller ones, or select fewer columns", size(s.limits.Value))
}

func (s *session) unknownTable(name string) error {
	var readable []string
	for _, t := range s.tables {
		if s.MayRead(t.node.Name) {
			readable = append(readable, t.name)
		}
	}
	// This goes by the name alone, so as not to tell whether such a store exists.
	if !s.MayRead(name) {
		return errorf(Forbidden, "the token may not read a store %.200q: %s", name, choices(name, readable))
	}
	if n := s.plan.Node(name); n != nil && !n.Table {
		return errorf(UnknownStore, "%s is a stream, and only tables can be queried: %s", name, choices(name, readable))
	}
	return errorf(UnknownStore, "there is no store %.200q: %s", name, choices(name, readable))
}

func (s *session) unknownColumn(said string) error {
	name, _, quoted := strings.Cut(said, " - should this be")
	name = strings.Trim(name, `"`)
	field := name[strings.LastIndexByte(name, '.')+1:]
	var names []string
	var hint string
	for _, t := range s.declared {
		for _, c := range t.columns {
			if c.hidden {
				continue
			}
			if !slices.Contains(names, c.name) {
				names = append(names, c.name)
			}
			if c.role == roleValue {
				hint = fmt.Sprintf(". The fields of %s are inside its value, as in value ->> '%.200s'", t.name, field)
			}
		}
	}
	if quoted {
		hint += ". Text goes in single quotes"
	}
	if slices.Contains(names, field) {
		return &Error{Invalid, fmt.Sprintf("there is no column %.200q here: check which table has %s, and that table's alias%s", name, field, hint), field}
	}
	return &Error{Invalid, fmt.Sprintf("there is no column %.200q: %s%s", name, choices(field, names), hint), field}
}

// choices ends a sentence about an unknown name with the nearest known one, or with all.
func choices(name string, among []string) string {
	if nearest, ok := suggest.Nearest(name, among); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(among) == 0 {
		return "there are none"
	}
	return "use one of " + strings.Join(among, ", ")
}
