package api

import (
	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// csvTable writes a store's rows as RFC 4180 lines.
type csvTable struct {
	store *store
	// project fills cells, in the order of the fields, in one pass over a row.
	project *value.Projection
	cells   []value.Value
	json    []byte
}

func newCSV(st *store) *csvTable {
	slots := make(map[string]int, len(st.fields))
	for i, name := range st.fields {
		slots[name] = i
	}
	return &csvTable{store: st, project: value.NewProjection(slots), cells: make([]value.Value, len(st.fields))}
}

func (t *csvTable) header() []byte {
	line := []byte("key")
	if t.store.fields == nil {
		line = append(line, ",value"...)
	}
	for _, name := range t.store.fields {
		line = appendText(append(line, ','), name)
	}
	return append(line, '\n')
}

func (t *csvTable) appendRow(dst []byte, row state.Row) []byte {
	dst = appendText(dst, row.Key)
	t.json = t.store.values.Append(t.json[:0], row)
	if t.store.fields == nil {
		return append(appendText(append(dst, ','), string(t.json)), '\n')
	}
	t.project.Fill(value.Trusted(string(t.json)), t.cells)
	for _, cell := range t.cells {
		dst = tabular.AppendCell(append(dst, ','), cell)
	}
	return append(dst, '\n')
}

func appendText(dst []byte, text string) []byte { return tabular.AppendCell(dst, value.Text(text)) }
