package inputfile

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestANamedEncodingIsUsed(t *testing.T) {
	for _, c := range []struct{ encoding, file, want string }{
		{"windows-1251", "city\n\xcc\xee\xf1\xea\xe2\xe0\n", `{"city":"Москва"}`},
		{"CP1251", gzipped(`{"city":"` + "\xcc\xee\xf1\xea\xe2\xe0" + `"}`), `{"city":"Москва"}`},
		{"shift_jis", `{"a":"` + "\x95\x5c" + `"}`, `{"a":"表"}`}, // its second byte is a backslash
		{"iso-8859-2", "city\n\xa3\xf3d\xbc\n", `{"city":"Łódź"}`},
		{"cp850", "city\nK\x94ln\n", `{"city":"Köln"}`},
		{"utf-16le", utf16("市\n京\n", unicode.IgnoreBOM), `{"市":"京"}`},
		{"latin1", "\uFEFFcity\nKöln\n", `{"city":"Köln"}`},
		{"latin1", utf16("city\nKöln\n", unicode.UseBOM), `{"city":"Köln"}`},
		{"utf-8", "city\n\uFFFD\n", "{\"city\":\"\uFFFD\"}"},
		{"utf-8", "city\nK\xf6ln\n", "line 2: the text is not utf-8"},
		{"shift_jis", "city\nK\xf6\n", "line 2: the text is not shift_jis"},
		{"klingon", "", `unknown encoding "klingon"`},
	} {
		first := func() (Record, error) {
			var o Options
			if err := o.Encoding.UnmarshalText([]byte(c.encoding)); err != nil {
				return Record{}, err
			}
			r, err := NewReader(strings.NewReader(c.file), o)
			if err != nil {
				return Record{}, err
			}
			return r.Next()
		}
		record, err := first()
		got := string(record.Value)
		if err != nil {
			got = err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%q as %s gave %s, want %s", c.file, c.encoding, got, c.want)
		}
	}
}
