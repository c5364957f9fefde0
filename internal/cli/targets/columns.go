package targets

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/mirror"
)

// The columns that every table has, besides those of the fields.
const (
	keyColumn   = "key"
	startColumn = "window_start"
	endColumn   = "window_end"
	// batchColumn has the number of the batch that last wrote the row. It marks the
	// table, and the row, as a mirror's.
	batchColumn = "edge_batch"
	// cursorTable has a row for each mirrored table beside it.
	cursorTable = "edge_mirror"
)

// sheet is a batch laid out in columns, for the targets that have tables.
type sheet struct {
	columns       []column
	puts, deletes []mirror.Change
	places        map[string]int // of each field in columns
}

type column struct {
	field, name string
	// kind is that of all its cells that aren't null. If they differ, it is an object's.
	kind value.Kind
	// cells has one for each of the sheet's puts.
	cells []value.Value
	// former columns are set to null if they exist, and never added.
	former bool
}

func tabulate(b mirror.Batch) (*sheet, error) {
	s, puts := &sheet{puts: b.Changes, places: map[string]int{}}, 0
	for _, c := range b.Changes {
		switch isText := utf8.ValidString(c.Key); {
		case c.Value != nil && !isText:
			return nil, refusef("it isn't UTF-8, and the column is text: set the source's key_format, or derive a key that is text")
		case c.Value != nil:
			puts++
		case isText:
			s.deletes = append(s.deletes, c)
		}
	}
	if puts < len(b.Changes) {
		s.puts = slices.DeleteFunc(slices.Clone(b.Changes), func(c mirror.Change) bool { return c.Value == nil })
	}
	isBound := func(field string) bool { return b.Source.Windowed && (field == startColumn || field == endColumn) }
	if b.Source.Fields == nil {
		s.column("value").kind = value.KindObject
	}
	for _, field := range slices.Concat(b.Source.Fields, b.Source.Former) {
		if !isBound(field) {
			s.column(field).former = slices.Contains(b.Source.Former, field)
		}
	}
	for i, c := range s.puts {
		row := value.Trusted(string(c.Value))
		if b.Source.Fields == nil {
			s.columns[0].cells[i] = row
			continue
		}
		at := 0 // Fields mostly come in the order of their columns.
		for field, cell := range row.Fields() {
			switch {
			case isBound(field):
			case at < len(s.columns) && s.columns[at].field == field:
				s.columns[at].set(i, cell)
				at++
			default:
				s.column(field).set(i, cell)
			}
		}
	}
	return s, nil
}

// column returns a field's column, which it adds if need be. A field named like
// one of the mirror's own columns gets an underscore, as in edge's SQL.
func (s *sheet) column(field string) *column {
	at, found := s.places[field]
	if !found {
		at, s.places[field] = len(s.columns), len(s.columns)
		name := field
		if bare := strings.TrimRight(field, "_"); bare == keyColumn || bare == batchColumn {
			name += "_"
		}
		s.columns = append(s.columns, column{field: field, name: name, cells: make([]value.Value, len(s.puts))})
	}
	return &s.columns[at]
}

func (c *column) set(i int, cell value.Value) {
	c.cells[i] = cell
	switch kind := cell.Kind(); {
	case kind == value.KindNull, kind == c.kind:
	case c.kind == value.KindNull:
		c.kind, c.former = kind, false
	default:
		c.kind = value.KindObject
	}
}

// keep drops the columns that the table lacks.
func (s *sheet) keep(types map[string]string) {
	s.columns = slices.DeleteFunc(s.columns, func(c column) bool { return types[c.name] == "" })
}

func primaryKey(s mirror.Source) []string {
	if s.Windowed {
		return []string{keyColumn, startColumn}
	}
	return []string{keyColumn}
}

// names lists all that a put writes: the primary key, a window's end, the batch's number and the fields.
func (s *sheet) names(source mirror.Source) []string {
	names := primaryKey(source)
	if source.Windowed {
		names = append(names, endColumn)
	}
	names = append(names, batchColumn)
	for _, c := range s.columns {
		names = append(names, c.name)
	}
	return names
}

// quote makes a name an identifier, in SQL and in CQL.
func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// each joins a phrase for each name, in which $ stands for the quoted name.
func each(names []string, phrase, separator string) string {
	phrases := make([]string, len(names))
	for i, name := range names {
		phrases[i] = strings.ReplaceAll(phrase, "$", quote(name))
	}
	return strings.Join(phrases, separator)
}

func errForeignTable(table string) error {
	return refusef("the table %s exists, and no mirror made it: name another with --table, or drop it", table)
}
