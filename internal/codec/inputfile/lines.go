package inputfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"
)

// line is a line without its end, or the text of a record that starts there.
type line struct {
	text   []byte
	number int
	// more tells that this is a piece of a long line, and not its last.
	more bool
}

// lines reads lines, and takes back those that were read ahead.
type lines struct {
	in      *bufio.Reader
	eol     byte
	count   int    // of the lines whose end has been read
	unread  []line // the next one last
	midLine bool   // the last piece did not end its line

	encoding           Encoding
	sawUTF8, sawLegacy bool
	warnings           []string
}

func openLines(r io.Reader, o Options) (*lines, error) {
	in, err := openText(r, o)
	if err != nil {
		return nil, err
	}
	l := &lines{in: in, eol: '\n', encoding: o.Encoding}
	start, _ := in.Peek(bufferBytes) // an error comes again at the next read
	if bytes.Count(start, []byte("\r")) > 2*bytes.Count(start, []byte("\n"))+1 ||
		bytes.IndexByte(start, '\n') < 0 && bytes.IndexByte(bytes.TrimSuffix(start, []byte("\r")), '\r') >= 0 {
		l.eol = '\r'
	}
	return l, nil
}

// piece returns the next line, or as much of it as passes MaxRecordBytes. A JSON
// array may be one line of any length.
func (l *lines) piece() (line, error) {
	if n := len(l.unread); n > 0 {
		next := l.unread[n-1]
		l.unread[n-1], l.unread = line{}, l.unread[:n-1]
		return next, nil
	}
	next := line{number: l.count + 1}
	for {
		part, err := l.in.ReadSlice(l.eol)
		next.text = append(next.text, part...)
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
			next.more = len(next.text) > MaxRecordBytes
			if next.more {
				next.text = trimBOM(next.text, !l.midLine)
				l.midLine = true
				return next, nil
			}
		case err == nil, errors.Is(err, io.EOF) && len(next.text) > 0:
			// Files that were joined by cat have a mark at each joint, and
			// old Windows tools end a file with Ctrl-Z.
			next.text = trimEnd(trimBOM(next.text, !l.midLine))
			l.count, l.midLine = l.count+1, false
			return next, nil
		default:
			return line{}, err
		}
	}
}

func trimBOM(text []byte, lineStart bool) []byte {
	for lineStart && bytes.HasPrefix(text, []byte(bom)) {
		text = text[len(bom):]
	}
	return text
}

// trimEnd and trim spare most lines the set of bytes that bytes.Trim builds at each call.
func trimEnd(text []byte) []byte {
	n := len(text)
	for n > 0 && (text[n-1] == '\n' || text[n-1] == '\r' || text[n-1] == '\x1a') {
		n--
	}
	return text[:n]
}

func trim(text []byte) []byte {
	if len(text) > 0 && text[0] > ' ' && text[len(text)-1] > ' ' {
		return text
	}
	return bytes.Trim(text, " \t\r\n")
}

// next returns the next whole line.
func (l *lines) next() (line, error) {
	next, err := l.piece()
	if next.more {
		return line{}, tooLarge(next.number)
	}
	return next, err
}

// nextStarts reports whether the next line is known to start with c. It never waits for input.
func (l *lines) nextStarts(c byte) bool {
	next, _ := l.in.Peek(min(l.in.Buffered(), 1))
	return len(l.unread) == 0 && len(next) == 1 && next[0] == c
}

// loneObject returns the next line where it lies in the buffer, if it is a record that
// needs no further look, or else nil. Most are, and the long way takes a third of `edge eval`'s time.
func (l *lines) loneObject() []byte {
	buffered, _ := l.in.Peek(l.in.Buffered())
	end := bytes.IndexByte(buffered, l.eol)
	if len(l.unread) > 0 || l.midLine || end <= 0 || end+1 == len(buffered) || buffered[end+1] != '{' {
		return nil
	}
	text := trimEnd(buffered[:end])
	knownUTF8 := l.sawUTF8 && l.encoding.name == ""
	if len(text) == 0 || !standsAlone(text) || !isASCII(text) && (!knownUTF8 || !utf8.Valid(text)) {
		return nil
	}
	_, _ = l.in.Discard(end + 1) // It is buffered.
	l.count++
	return slices.Clip(text)
}

// nonBlank skips blank lines before the next whole one.
func (l *lines) nonBlank() (line, error) {
	for {
		if next, err := l.next(); err != nil || len(trim(next.text)) > 0 {
			return next, err
		}
	}
}

// plain returns the next line that is not blank, in UTF-8.
func (l *lines) plain() (line, error) {
	next, err := l.nonBlank()
	if err == nil {
		next.text, err = l.toUTF8(next, nil)
	}
	return next, err
}

// row is plain, and goes on in the next lines while a quote is open.
func (l *lines) row() (line, error) {
	row, err := l.plain()
	for open := bytes.Count(row.text, []byte(`"`))%2 == 1; open && err == nil; {
		var next line
		if next, err = l.next(); errors.Is(err, io.EOF) {
			return row, errorAt(row.number, "a quote is never closed: close it, or quote the cell and double the quotes inside")
		} else if err == nil {
			next.text, err = l.toUTF8(next, nil)
		}
		row.text, open = append(append(row.text, '\n'), next.text...), bytes.Count(next.text, []byte(`"`))%2 == 0
		if len(row.text) > MaxRecordBytes {
			return row, tooLarge(row.number)
		}
	}
	return row, err
}

// push makes the given lines the next ones.
func (l *lines) push(back ...line) {
	for _, b := range slices.Backward(back) {
		l.unread = append(l.unread, b)
	}
}

// head drops leading blank lines, and returns those of the next n lines that are
// not blank without consuming them. The error tells why there are fewer.
func (l *lines) head(n int) (head []line, err error) {
	var read []line
	for size := 0; len(read) < n && size < MaxRecordBytes; {
		var next line
		if next, err = l.piece(); err != nil {
			break
		}
		if len(trim(next.text)) > 0 {
			head = append(head, next)
		}
		if len(head) > 0 {
			read, size = append(read, next), size+len(next.text)
		}
	}
	l.push(read...)
	return head, err
}

func (l *lines) warn(number int, format string, args ...any) {
	if len(l.warnings) < maxWarnings {
		l.warnings = append(l.warnings, fmt.Sprintf("line %d: ", number)+fmt.Sprintf(format, args...))
	}
}

func indent(text []byte) int { return len(text) - len(bytes.TrimLeft(text, " \t")) }
