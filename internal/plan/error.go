package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/edge/edge/internal/lang/suggest"
)

// Error is one fault in a pipeline.
type Error struct {
	File         string
	Line, Column int    // from 1, in characters; 0 if the fault has no place in a file
	Path         string // such as tables.orders.join.with
	Message      string
	Suggestion   string // how to mend it; may be empty

	text string // the offending line
}

func (e *Error) Error() string {
	var b strings.Builder
	switch {
	case e.Line > 0:
		fmt.Fprintf(&b, "%s:%d:%d: ", e.File, e.Line, e.Column)
	case e.File != "":
		b.WriteString(e.File + ": ")
	case e.Path != "":
		b.WriteString(printable(e.Path) + ": ")
	}
	b.WriteString(printable(e.Message))
	if strings.TrimSpace(e.text) != "" {
		text, indent := excerpt(e.text, e.Column)
		fmt.Fprintf(&b, "\n%5d | %s\n      | %*s^", e.Line, text, indent, "")
	}
	if e.Suggestion != "" {
		b.WriteString("\n  " + printable(e.Suggestion))
	}
	return b.String()
}

// mend sets the suggestion.
func (e *Error) mend(format string, args ...any) { e.Suggestion = fmt.Sprintf(format, args...) }

// choose suggests the name that word is nearest to, or else all of them.
func (e *Error) choose(word string, among []string) {
	const most = 30
	if near, ok := suggest.Nearest(word, among); ok {
		e.mend("Did you mean `%s`?", near)
	} else if len(among) > 0 && len(among) <= most {
		e.mend("Choose from: %s.", strings.Join(among, ", "))
	}
}

// excerpt returns the part of a line around a column, and the column's offset in it on a terminal.
func excerpt(line string, column int) (text string, indent int) {
	const reach = 80
	runes := []rune(line)
	at := min(max(column-1, 0), len(runes))
	before, after := string(runes[max(at-reach, 0):at]), string(runes[at:min(at+reach, len(runes))])
	if at > reach {
		before = "…" + before
	}
	if at+reach < len(runes) {
		after += "…"
	}
	for _, r := range before {
		indent++
		if k := width.LookupRune(r).Kind(); k == width.EastAsianWide || k == width.EastAsianFullwidth {
			indent++
		}
	}
	return printable(before + after), indent
}

// printable keeps a file's control characters from the terminal.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, s)
}

// Errors is every fault found, in the order of the file. errors.As finds the first *Error.
type Errors []*Error

func (l Errors) Error() string {
	const most = 20
	var parts []string
	for _, e := range l[:min(len(l), most)] {
		parts = append(parts, e.Error())
	}
	if len(l) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(l)-most))
	}
	return strings.Join(parts, "\n\n")
}

func (l Errors) Unwrap() []error {
	errs := make([]error, len(l))
	for i, e := range l {
		errs[i] = e
	}
	return errs
}

// sorted orders the faults, and drops the repeats that come of using a faulty anchor twice.
func (l Errors) sorted() Errors {
	slices.SortStableFunc(l, func(a, b *Error) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return slices.CompactFunc(l, func(a, b *Error) bool {
		return a.Line > 0 && a.Line == b.Line && a.Column == b.Column && a.Message == b.Message
	})
}

// path names a part of a Spec by the keys that lead to it.
type path string

func (p path) key(name string) path {
	if p == "" {
		return path(name)
	}
	return p + "." + path(name)
}

func (p path) item(i int) path { return p.key(strconv.Itoa(i)) }

func (p path) parent() path { return p[:max(strings.LastIndexByte(string(p), '.'), 0)] }

func (p path) last() string { return string(p[strings.LastIndexByte(string(p), '.')+1:]) }
