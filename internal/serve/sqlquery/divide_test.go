package sqlquery

import (
	"strings"
	"testing"
)

func TestDivisionKeepsTheFraction(t *testing.T) {
	s := newStores(t, Limits{})
	s.put("people", plain("a", `{"x":12.00}`), plain("b", `{"x":12.50}`))
	s.put("raw", plain("a", `{"a/b":12.00}`))
	for _, c := range []struct{ sql, rows, warning string }{
		{`SELECT x / 5 FROM people`, "[2.4] [2.5]", ""},
		{`SELECT key FROM people WHERE x/5 > 2`, `["a"] ["b"]`, ""},
		{`SELECT count(*) / 4 FROM people`, "[0.5]", ""},
		{`SELECT value ->> 'a/b' / 5 FROM raw`, "[2.4]", ""},
		{`SELECT 1 + 7 % 4 / 2, -1/2/2, 1 / 0, null / 2, 1 || 1 / 2`, "[2.5,-0.25,null,null,5.5]", ""},
		{"SELECT 'it''s 1/2' \"a/'\", 1 /* ' / */ / 2 [b/'], 1 -- ' /\n/ 4 `c/'`, 1/8 /* /", `["it's 1/2",0.5,0.25,0.125]`, ""},
		{`SELECT div(7, 2), div(-7, 2), div(1, 0), div(9007199254740995, 1)`, "[3,-3,null,9007199254740995]", ""},
		{`SELECT (90 / 60) * 60`, "[90]", "div(x, 60) * 60"},
		{`SELECT floor(90 / 60) * 60`, "[60]", ""},
		{`SELECT 9007199254740993 / 1`, "[9007199254740992]", "about 16 digits"},
	} {
		if got := strings.Join(s.want(t, c.sql, c.rows).Warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
			t.Errorf("%s warns %q, want %q", c.sql, got, c.warning)
		}
	}
	if got := s.want(t, `SELECT 1/2`, "[0.5]").Columns[0]; got != "1/2" {
		t.Errorf("the column is named %q, want it as written", got)
	}
	s.refuses(t, `SELECT div(1.5, 2)`, Invalid, "trunc(a / b)")
}
