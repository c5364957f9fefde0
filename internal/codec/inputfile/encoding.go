package inputfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const (
	bufferBytes = 64 << 10
	bom         = "\uFEFF"
)

// foreign holds the first bytes of files that are given by mistake.
var foreign = map[string]string{
	"PK\x03\x04":          "a zip archive or a spreadsheet: unpack it, or save the sheet as CSV",
	"\xd0\xcf\x11\xe0":    "an Excel workbook: save the sheet as CSV",
	"\x28\xb5\x2f\xfd":    "compressed with zstd: pipe it through zstd -dc",
	"\xfd7zXZ\x00":        "compressed with xz: pipe it through xz -dc",
	"BZh91AY":             "compressed with bzip2: pipe it through bzip2 -dc",
	"\x1f\x8b":            "gzipped twice: pipe it through gzip -dc",
	"PAR1\x15":            "in Parquet format: export it as JSON lines or CSV",
	"Obj\x01":             "an Avro container: export it as JSON lines",
	"SQLite format 3\x00": "a SQLite database: export a table as CSV",
	"<?xml":               "XML: convert it to JSON lines or CSV",
}

// Encoding is a character encoding. With the zero one a file is read as UTF-8,
// or as docs/reference/input-files.md says if it is not.
type Encoding struct {
	name  string
	codec encoding.Encoding
}

// UnmarshalText takes the names that browsers know, and IANA's.
func (e *Encoding) UnmarshalText(name []byte) error {
	codec, err := htmlindex.Get(string(name))
	if err != nil {
		codec, _ = ianaindex.IANA.Encoding(string(name)) // nil if it is unknown
	}
	if codec == nil {
		return fmt.Errorf("unknown encoding %.40q: use a name such as utf-8, utf-16, windows-1251, iso-8859-2, shift_jis or gbk", name)
	}
	*e = Encoding{string(name), codec}
	return nil
}

// openText undoes gzip, and any encoding that is named or that a byte-order mark gives.
func openText(r io.Reader, o Options) (*bufio.Reader, error) {
	in, start := peek(r)
	if strings.HasPrefix(start, "\x1f\x8b") {
		z, err := gzip.NewReader(in)
		if err != nil {
			return nil, damaged(err)
		}
		in, start = peek(gunzip{z})
	}
	for magic, advice := range foreign {
		if strings.HasPrefix(start, magic) {
			return nil, errors.New("the file is " + advice)
		}
	}
	r = in
	if o.Limit > 0 {
		r = &limited{r: r, limit: o.Limit}
	}
	if e := cmp.Or(wideEncoding(start), o.Encoding.codec); e != nil && e != unicode.UTF8 && !strings.HasPrefix(start, bom) {
		r = e.NewDecoder().Reader(r)
	}
	return bufio.NewReaderSize(&sticky{r: r}, bufferBytes), nil
}

func peek(r io.Reader) (*bufio.Reader, string) {
	in := bufio.NewReader(&sticky{r: r}) // small, so that large reads pass it by
	start, _ := in.Peek(16)              // an error comes again at the next read
	return in, string(start)
}

func wideEncoding(start string) encoding.Encoding {
	switch {
	case strings.HasPrefix(start, "\xff\xfe\x00\x00"), strings.HasPrefix(start, "\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)
	case strings.HasPrefix(start, "\xff\xfe"), len(start) > 3 && start[0] != 0 && start[1] == 0 && start[3] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case strings.HasPrefix(start, "\xfe\xff"), len(start) > 3 && start[1] != 0 && start[0] == 0 && start[2] == 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// toUTF8 reads a line that is not UTF-8 as Windows-1252, unless the file or a
// named encoding speaks against that. A line that is not whole may have been cut inside a character,
// and is left alone.
func (l *lines) toUTF8(in line, whole func([]byte) bool) ([]byte, error) {
	if isASCII(in.text) {
		return in.text, nil
	}
	valid := utf8.Valid(in.text)
	if !valid && whole != nil && !whole(in.text) {
		return in.text, nil
	}
	// A decoder writes U+FFFD for what its encoding lacks, and no legacy encoding has that character.
	if named := l.encoding.name; named != "" && (!valid || bytes.ContainsRune(in.text, utf8.RuneError) && !strings.HasPrefix(strings.ToLower(named), "utf")) {
		return nil, errorAt(in.number, "the text is not %s: name the encoding that the file was saved in", named)
	}
	if valid && l.sawLegacy || !valid && l.sawUTF8 {
		return nil, errorAt(in.number, "the file mixes UTF-8 with another encoding: save all of it as UTF-8")
	}
	if valid {
		l.sawUTF8 = true
		return in.text, nil
	}
	text, err := charmap.Windows1252.NewDecoder().Bytes(in.text)
	if err != nil || bytes.ContainsRune(text, utf8.RuneError) || otherScript(in.text) {
		return nil, errorAt(in.number, "the text is neither UTF-8 nor Windows-1252: name its encoding with --encoding (over HTTP, a charset in Content-Type)")
	}
	if !l.sawLegacy {
		l.warn(in.number, "the file is not UTF-8, and is read as Windows-1252; if it is something else, name that with --encoding (over HTTP, a charset in Content-Type)")
	}
	l.sawLegacy = true
	return text, nil
}

func isASCII(text []byte) bool {
	var all uint64
	for ; len(text) >= 8; text = text[8:] {
		all |= binary.LittleEndian.Uint64(text)
	}
	for _, c := range text {
		all |= uint64(c)
	}
	return all&0x8080808080808080 == 0
}

// otherScript finds four bytes beyond ASCII in a row, which Cyrillic, Greek and
// East Asian text has and Western text does not.
func otherScript(text []byte) bool {
	run := 0
	for _, c := range text {
		if c < utf8.RuneSelf {
			run = 0
			continue
		}
		run++
		if run == 4 {
			return true
		}
	}
	return false
}

// sticky repeats its reader's error, which bufio reports only once.
type sticky struct {
	r   io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.r.Read(p)
	}
	return n, s.err
}

type limited struct {
	r           io.Reader
	read, limit int64
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	l.read += int64(n)
	if l.read > l.limit {
		return 0, ErrFileTooLarge
	}
	return n, err
}

type gunzip struct{ r io.Reader }

func (g gunzip) Read(p []byte) (int, error) {
	n, err := g.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

func damaged(err error) error {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("the gzip data is damaged or cut short (%w): copy the file again", err)
}
