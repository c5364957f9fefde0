package sqlquery

import (
	"iter"
	"slices"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/state"
)

// cursor is a place among a table's rows.
type cursor struct {
	session *session
	table   *table
	access  *access

	// The rows to come are those of next, or else those of rest.
	next func() (state.Row, error, bool)
	stop func()
	rest []state.Row

	row   state.Row
	valid bool
	// fields are the row's, by column, once parsed is set.
	project *value.Projection
	fields  []value.Value
	parsed  bool
	buffer  []byte
}

func newCursor(s *session, t *table) *cursor {
	return &cursor{session: s, table: t, project: value.NewProjection(t.slots), fields: make([]value.Value, len(t.columns))}
}

// seek goes to the first row that may meet a's terms with these values.
func (c *cursor) seek(a *access, arguments []uintptr) error {
	c.release()
	s := c.session
	conditions := s.conditions(a, arguments)
	if slices.ContainsFunc(conditions, func(c condition) bool { return len(c.values) == 0 }) {
		return nil
	}
	f, err := c.table.filter(conditions, s.casts)
	if err != nil {
		return err
	}
	var copied bool
	if c.rest, copied, err = a.rows(s, conditions, f); err != nil {
		return err
	}
	c.access = a
	if !copied {
		c.next, c.stop = iter.Pull2(s.Scan(s.ctx, c.table.node, f))
	}
	return c.advance()
}

func (c *cursor) advance() (err error) {
	var row state.Row
	if c.next != nil {
		row, err, c.valid = c.next()
		c.access.spent++
	} else {
		c.valid = len(c.rest) > 0
		if c.valid {
			row, c.rest = c.rest[0], c.rest[1:]
		}
	}
	c.moveTo(row)
	return err
}

func (c *cursor) moveTo(row state.Row) { c.row, c.parsed = row, false }

func (c *cursor) release() {
	if c.stop != nil {
		c.stop()
	}
	c.next, c.stop, c.rest, c.valid = nil, nil, nil, false
}

// cell returns a column of the current row.
func (c *cursor) cell(number int) (cell, error) {
	column := &c.table.columns[number]
	switch column.role {
	case roleKey:
		return textCell(c.row.Key), nil
	case roleStart:
		return textCell(eventtime.Format(c.row.Window)), nil
	case roleEnd:
		return textCell(eventtime.Format(c.row.Time)), nil
	case roleValue:
		return c.session.jsonCell(c.shown(), column.source)
	}
	if !c.parsed {
		c.project.Fill(value.Trusted(c.row.Value), c.fields)
		c.parsed = true
	}
	v := c.fields[number]
	if v.IsNull() && c.table.node.Group != nil {
		v = value.Trusted(c.shown()).Field(column.field) // A count that is newer than the row is 0.
	}
	if column.fractional {
		return c.session.toFraction(v, column.source)
	}
	return c.session.toCell(v, column.source)
}

// shown returns the row's value as every other route gives it.
func (c *cursor) shown() string {
	c.buffer = c.table.values.Append(c.buffer[:0], c.row)
	return string(c.buffer)
}
