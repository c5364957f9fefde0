package acceptance

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const (
	module                  = "github.com/edge/edge/"
	kafka, sqlite, s3, echo = "github.com/twmb/franz-go", "modernc.org/", "github.com/minio/", "github.com/labstack/"
)

// rooms are the folders of internal/. Each imports only from those before it, and
// none of the packages listed beside it.
var rooms = []struct {
	name  string
	never []string
}{
	{"lang", []string{"os", "net/http", "database", "log", kafka, sqlite, s3, echo}},
	{"codec", []string{module + "sqlitestore", s3, echo}},
	{"kafka", []string{module + "state", module + "sqlitestore", sqlite, echo}},
	{"plan", []string{module + "sqlitestore", module + "snapshot", kafka, sqlite, s3, echo}},
	{"engine", []string{"time", "os", "net", "sync", "database", "log", "math/rand", "crypto/rand", module + "sqlitestore", kafka, sqlite, s3, echo}},
	{"cluster", []string{echo}},
	{"serve", []string{module + "internal/cluster/instance"}},
	{"cli", nil},
	{"test", nil},
}

func TestRoomsImportOneWay(t *testing.T) {
	roomOf := func(pkg string) int {
		for i, room := range rooms {
			if within(pkg, module+"internal/"+room.name) {
				return i
			}
		}
		return -1
	}
	for pkg, imports := range goList("Imports", module+"internal/...") {
		room := roomOf(pkg)
		if room < 0 {
			t.Errorf("%s is in no room", pkg)
			continue
		}
		for _, imported := range imports {
			if roomOf(imported) > room || within(imported, rooms[room].never...) {
				t.Errorf("%s imports %s", pkg, imported)
			}
		}
	}
}

// Whoever imports a public package builds all that it depends on.
func TestPublicPackagesStayLight(t *testing.T) {
	for name, never := range map[string][]string{
		"state":       {module},
		"routing":     {module},
		"snapshot":    {kafka, sqlite, module + "internal/plan"},
		"sqlitestore": {kafka, s3, echo, module + "internal/plan"},
		"client":      {kafka, sqlite, s3, echo},
		"aggregator":  {"testing", kafka + "/pkg/kfake", module + "internal/cli", module + "internal/test"},
		"cmd/edge":    {module + "testenv", module + "internal/test"},
	} {
		for _, dependency := range goList("Deps", module+name)[module+name] {
			if within(dependency, never...) {
				t.Errorf("%s depends on %s", name, dependency)
			}
		}
	}
}

// goList returns one of the lists that `go list` has for each package.
func goList(field, pattern string) map[string][]string {
	lists := map[string][]string{}
	out := must(exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, pattern).Output())
	for line := range strings.Lines(string(out)) {
		packages := strings.Fields(line)
		lists[packages[0]] = packages[1:]
	}
	return lists
}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return strings.HasPrefix(pkg+"/", strings.TrimSuffix(folder, "/")+"/")
	})
}
