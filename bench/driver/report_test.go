package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAReportKeepsThePageAroundItsFigures(t *testing.T) {
	const marked = "# Speed\n<!-- figures -->\nold\n<!-- end of figures -->\nMethod\n"
	path := filepath.Join(t.TempDir(), "page.md")
	for _, step := range [][2]string{
		{"first\n", "first\n"},
		{marked, marked},
		{"new\n", "# Speed\n<!-- figures -->\nnew\n<!-- end of figures -->\nMethod\n"},
	} {
		if err := writePage(path, []byte(step[0])); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != step[1] {
			t.Fatalf("got %q (%v), want %q", got, err, step[1])
		}
	}
}
