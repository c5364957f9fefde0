package format

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/edge/edge/internal/lang/value"
)

// csvReader reads rows whose columns the pipeline names.
type csvReader struct {
	columns []string
	fields  []value.Field
	data    bytes.Reader
	buffer  *bufio.Reader
	rows    *csv.Reader
}

func openCSVReader(u use) (reader, error) {
	c := &csvReader{columns: u.Columns, fields: make([]value.Field, len(u.Columns))}
	c.buffer = bufio.NewReader(&c.data)
	c.rows = csv.NewReader(c.buffer)
	c.rows.Comma, c.rows.FieldsPerRecord, c.rows.ReuseRecord = cmp.Or(u.Delimiter, ','), -1, true
	return c, nil
}

// read returns the first row of data, and its length.
func (c *csvReader) read(data []byte) (cells []string, size int, err error) {
	c.data.Reset(data)
	c.buffer.Reset(&c.data)
	start := c.rows.InputOffset()
	cells, err = c.rows.Read()
	return cells, int(c.rows.InputOffset() - start), err
}

func (c *csvReader) cut(data []byte) (record, rest []byte) {
	record, rest, _ = bytes.Cut(data, []byte("\n"))
	if len(rest) > 0 && bytes.IndexByte(record, '"') >= 0 {
		// A broken row costs only its own line.
		if _, size, err := c.read(data); err == nil {
			return data[:size], data[size:]
		}
	}
	return record, rest
}

func (c *csvReader) decode(data []byte) (value.Value, error) {
	if !utf8.Valid(data) {
		return value.Value{}, fmt.Errorf("not CSV, nor UTF-8 text: %s", binaryAdvice(data, "format"))
	}
	cells, _, err := c.read(data)
	if broken, ok := errors.AsType[*csv.ParseError](err); ok {
		err = broken.Err // its line is counted over all records
	}
	switch {
	case err != nil:
		return value.Value{}, fmt.Errorf(`not a CSV row (%w): a field with quotes must be quoted as a whole, with "" for each inside`, err)
	case len(cells) != len(c.columns):
		return value.Value{}, fmt.Errorf("the row has %d fields between %q, and `columns` names %d: check `columns` and `delimiter`", len(cells), c.rows.Comma, len(c.columns))
	case len(cells) > 1 && slices.Equal(cells, c.columns):
		return value.Value{}, errors.New("the row is a header: it repeats the names in `columns`")
	}
	for i, cell := range cells {
		c.fields[i] = value.Field{Name: c.columns[i], Value: cellValue(cell)}
	}
	return value.DistinctObject(c.fields), nil
}

// cellValue types a field as in an input file, less the notations that only a whole column can show.
func cellValue(cell string) value.Value {
	bare := strings.TrimSpace(cell)
	switch {
	case bare == "":
		return value.Value{}
	case strings.EqualFold(bare, "true"), strings.EqualFold(bare, "false"):
		return value.Bool(len(bare) == len("true"))
	case strings.Trim(bare, "0123456789.eE+-") != "":
	case strings.ContainsAny(bare, "eE") && !strings.ContainsAny(bare[1:], ".+-"): // a code, such as 12E3
	default:
		if number, err := value.Parse(bare); err == nil && number.Kind() == value.KindNumber {
			return number
		}
	}
	return value.Text(cell)
}

// csvRow writes an object's fields as the row that a csvReader reads.
func csvRow(spec Spec, v value.Value) ([]byte, error) {
	cells, found := make([]string, len(spec.Columns)), false
	for i, name := range spec.Columns {
		field, given := v.Lookup(name)
		found = found || given
		if !field.IsNull() {
			cells[i] = string(field.AppendKey(nil))
		}
	}
	if !found {
		return nil, fmt.Errorf("the record has none of the topic's columns, %s", strings.Join(spec.Columns, ", "))
	}
	var row bytes.Buffer
	w := csv.NewWriter(&row)
	w.Comma = cmp.Or(spec.Delimiter, ',')
	err := w.WriteAll([][]string{cells})
	return bytes.TrimSuffix(row.Bytes(), []byte("\n")), err
}
