package inputfile

import (
	"errors"
	"io"
	"strings"
)

// split cuts a CSV row into cells. A quoted cell may go on in the lines that more
// gives, if it is not nil.
//
// encoding/csv either refuses the quote in `5" disk`, or with LazyQuotes lets an
// unclosed one swallow the following rows; and it has no limit on a row's size.
func split(first line, delimiter byte, more func() (line, error)) ([]string, error) {
	var cells []string
	rest, size := string(first.text), len(first.text)
	padding := strings.Trim(" ", string(delimiter))
	for len(cells) < MaxColumns {
		body, quoted := strings.CutPrefix(strings.TrimLeft(rest, padding), `"`)
		if !quoted {
			cell, after, found := strings.Cut(rest, string(delimiter))
			cells, rest = append(cells, cell), after
			if !found {
				return cells, nil
			}
			continue
		}
		var cell strings.Builder
		for {
			part, after, found := strings.Cut(body, `"`)
			cell.WriteString(part)
			if found {
				body, found = strings.CutPrefix(after, `"`)
				if !found {
					break
				}
				cell.WriteByte('"')
				continue
			}
			next, err := line{}, io.EOF
			if more != nil {
				next, err = more()
			}
			if errors.Is(err, io.EOF) {
				return nil, errorAt(first.number, "the quote that opens cell %d is never closed: close it, or quote the cell and double the quotes inside", len(cells)+1)
			} else if err != nil {
				return nil, err
			}
			size += len(next.text) + 1
			if size > MaxRecordBytes {
				return nil, tooLarge(first.number)
			}
			cell.WriteByte('\n')
			body = string(next.text)
		}
		cells = append(cells, cell.String())
		rest = strings.TrimLeft(body, padding)
		if rest == "" {
			return cells, nil
		}
		if rest[0] != delimiter {
			return nil, errorAt(first.number, `cell %d goes on after its closing quote: write a quote inside a quoted cell as ""`, len(cells))
		}
		rest = rest[1:]
	}
	// The cells so far let the row count as a table's, and not as one column of text.
	return cells, errorAt(first.number, "the row is %w, over %d cells: export fewer columns", ErrTooLarge, MaxColumns)
}
