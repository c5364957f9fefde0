package suggest

import "testing"

func TestNearest(t *testing.T) {
	among := []string{"topic", "from", "group_by", "aggregate", "time", "time_format", "k", "to"}
	for word, want := range map[string]string{
		"topics":      "topic",
		"form":        "from",
		"groupBy":     "group_by",
		"GROUP BY":    "group_by",
		"aggregation": "aggregate",
		"aggreg":      "aggregate",
		"timeformat":  "time_format",
		"banana":      "",
		"x":           "",
		"":            "",
	} {
		if got, ok := Nearest(word, among); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
