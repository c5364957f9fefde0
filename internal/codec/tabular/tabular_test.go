package tabular

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

func TestTableAlignsAndDisarms(t *testing.T) {
	var out strings.Builder
	table := NewTable(&out, []string{"key", "n"})
	for _, row := range [][]value.Value{
		{value.Text("東京"), value.Int(5)},
		{value.Text("\x1b[2J"), value.Int(1234)},
		{value.Text("a"), {}},
	} {
		if err := table.Write(row); err != nil {
			t.Fatal(err)
		}
	}
	if err := table.Flush(); err != nil {
		t.Fatal(err)
	}
	want := "" +
		"key           n\n" +
		"東京          5\n" +
		`"\x1b[2J"  1234` + "\n" +
		"a          null\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestCSVCells(t *testing.T) {
	for json, want := range map[string]string{
		`null`: ``, `""`: `""`, `-1.5`: `-1.5`, `"-1.5"`: `-1.5`, `"a,\"b\""`: `"a,""b"""`, `[1,2]`: `"[1,2]"`,
		`"=1+1"`: `'=1+1`, `" @x"`: `' @x`, `"-1+1"`: `'-1+1`, `"+1"`: `'+1`,
	} {
		if got := string(AppendCell(nil, value.Trusted(json))); got != want {
			t.Errorf("%s gives %s; want %s", json, got, want)
		}
	}
}
