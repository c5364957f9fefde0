package inputfile

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
)

var (
	sepLine     = regexp.MustCompile(`^"?(?i:sep)=([,;|\t:^~ ])"?[,;\t]*$`)
	dataCell    = regexp.MustCompile(`^([-+]?\d+([.,]\d+)*|\d{4}-\d\d-\d\d[T ]\d.*)$`)
	jsonOpening = regexp.MustCompile(`^\s*([\[{]\s*$|\[\s*\{\s*("|$))`)
	yearCell    = regexp.MustCompile(`^(19|20)\d\d$`)
)

// layout is a guess at a table's delimiter and header.
type layout struct {
	delimiter byte
	header    int // index in the file's head
	width     int
	rows      int // lines of that width
}

// findLayout picks the delimiter that splits the header, and most lines under
// it, alike. A file that none splits has one column.
func findLayout(head []line, delimiters string) layout {
	best := layout{delimiter: delimiters[0]}
	for _, d := range []byte(delimiters) {
		l := layoutWith(head, d)
		if l.width > 1 && (l.rows > best.rows || l.rows == best.rows && l.width > best.width) {
			best = l
		}
	}
	return best
}

func layoutWith(head []line, delimiter byte) layout {
	rows := make([][]string, len(head))
	widths := map[int]int{}
	usual := 0
	for i, l := range head {
		rows[i], _ = split(l, delimiter, nil) // a broken line counts for nothing
		if n := len(rows[i]); n > 1 {
			widths[n]++
			if widths[n] >= widths[usual] {
				usual = n
			}
		}
	}
	for i, row := range rows {
		n := filled(row)
		aside := bytes.HasPrefix(head[i].text, []byte("#")) && len(row) != usual
		// A title, a comment or a "name: value" line is far narrower than the
		// table, or set off from it by a blank line.
		setOff := i+1 < len(head) && head[i+1].number > head[i].number+1
		if i+1 < len(rows) && (n == 0 || aside || n < usual && (n == 1 || 2*n <= usual || setOff) && headerBelow(rows[i+1:], usual)) {
			continue
		}
		if i > 0 && len(rows[0]) == 1 && 2*widths[usual] < len(head)-i {
			break // one column, with a few delimiters in its text
		}
		return layout{delimiter, i, len(row), widths[len(row)]}
	}
	return layout{}
}

// headerBelow reports whether the first full row is one of names.
func headerBelow(rows [][]string, width int) bool {
	i := slices.IndexFunc(rows, func(row []string) bool { return len(row) == width && filled(row) > max(1, width/2) })
	return i >= 0 && !slices.ContainsFunc(rows[i], isData)
}

// opensJSON recognises the first line of an array or of a pretty-printed object.
func opensJSON(l line) bool { return jsonOpening.Match(l.text) }

// isUnits reports whether a row has no number, and text above some number of the
// next row.
func isUnits(r, next row) (units bool) {
	for i, cell := range r.cells {
		if isData(cell) {
			return false
		}
		units = units || strings.TrimSpace(cell) != "" && readings(cell) == 0 && i < len(next.cells) && isData(next.cells[i])
	}
	return units
}

func sortedNames(cells []string) []string {
	names := make([]string, len(cells))
	for i, cell := range cells {
		names[i] = strings.TrimSpace(cell)
	}
	slices.Sort(names)
	return names
}

var totals = []string{"total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "gesamtergebnis", "totale", "totaal", "total général", "total general"}

// isTotal reports whether a cell is how spreadsheets label a row of totals.
func isTotal(cell string) bool {
	cell = strings.Trim(cell, " :")
	return slices.ContainsFunc(totals, func(label string) bool { return strings.EqualFold(cell, label) })
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			n++
		}
	}
	return n
}

// isData reports whether a cell is a number or a time. Years often name columns.
func isData(cell string) bool {
	cell = strings.TrimSpace(cell)
	return dataCell.MatchString(cell) && !yearCell.MatchString(cell)
}

// namesColumns reports whether a file has a header with most of the given names, perhaps under a title.
func namesColumns(head []line, columns []string) bool {
	return slices.ContainsFunc(head[:min(len(head), 10)], func(l line) bool {
		cells := strings.FieldsFunc(string(l.text), func(r rune) bool { return strings.ContainsRune(",;|\t\"", r) })
		found := 0
		for _, name := range columns {
			if slices.ContainsFunc(cells, func(cell string) bool { return sameName(cell, name) }) {
				found++
			}
		}
		return 2*found > len(columns)
	})
}
