package routing_test

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/edge/edge/routing"
)

func TestPartitionOfMatchesPublishedHashes(t *testing.T) {
	text, err := os.ReadFile("../../shared/data/partitioners.tsv")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the table of published hashes is absent")
	} else if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for line := range strings.Lines(string(text)) {
		cells := strings.Split(line, "\t")
		if !strings.HasPrefix(cells[0], "murmur2") {
			continue
		}
		checked++
		if got := routing.PartitionOf(cells[1], 17); strconv.Itoa(int(got)) != cells[3] {
			t.Errorf("PartitionOf(%q, 17) = %d, want %s", cells[1], got, cells[3])
		}
	}
	if checked == 0 {
		t.Fatal("the table has no murmur2 rows")
	}
}

func TestOwner(t *testing.T) {
	table := routing.Table{Owners: []string{"http://a", "", "http://c"}}
	for key := range 20 {
		key := strconv.Itoa(key)
		if got, want := table.Owner(key), table.Owners[routing.PartitionOf(key, 3)]; got != want {
			t.Errorf("Owner(%q) = %q, want %q", key, got, want)
		}
	}
	if got := new(routing.Table).Owner("a"); got != "" {
		t.Errorf("before the first rebalance, the owner is %q", got)
	}
}
