package acceptance

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/edge/edge/"

func TestImportsPointOneWay(t *testing.T) {
	const kafka, sqlite, s3, echo = "github.com/twmb/franz-go", "modernc.org/", "github.com/minio/", "github.com/labstack/"
	forbidden := map[string][]string{
		"state":                      {module},
		"snapshot":                   {module, kafka, sqlite},
		"sqlitestore":                {kafka, s3, echo, module + "internal/plan"},
		"routing":                    {kafka, sqlite, s3, "net/http", module + "internal/plan"},
		"internal/kafka/balancer":    {kafka, sqlite, s3, "net/http"},
		"client":                     {kafka, sqlite, s3, echo},
		"internal/lang/value":        {module},
		"internal/plan":              {sqlite, s3, echo, module + "internal/engine"},
		"internal/engine":            {sqlite, s3, echo, kafka + "/pkg/kgo"},
		"internal/cluster/partition": {echo, module + "routing", module + "internal/cluster/instance"},
		"internal/serve/query":       {echo, module + "internal/cluster/instance"},
		"internal/serve/api":         {module + "internal/cluster/instance"},
		"aggregator":                 {"testing", kafka + "/pkg/kfake", module + "internal/cli/embedded"},
		"cmd/edge":                   {module + "testenv", module + "internal/test/oracle"},
	}
	args := []string{"list", "-f", `{{.ImportPath}} {{join .Deps " "}}`}
	for name := range forbidden {
		args = append(args, module+name)
	}
	for line := range strings.Lines(string(must(exec.Command("go", args...).Output()))) {
		packages := strings.Fields(line)
		name := strings.TrimPrefix(packages[0], module)
		for _, prefix := range forbidden[name] {
			for _, imported := range packages[1:] {
				if strings.HasPrefix(imported, prefix) {
					t.Errorf("%s depends on %s", name, imported)
					break
				}
			}
		}
	}
}

func TestOperatorsTouchNothingOutside(t *testing.T) {
	for _, imported := range strings.Fields(string(must(exec.Command("go", "list", "-f", `{{join .Imports " "}}`, module+"internal/engine").Output()))) {
		if root, _, _ := strings.Cut(imported, "/"); strings.Contains(" time os net sync database log ", " "+root+" ") || strings.Contains(imported, "rand") {
			t.Errorf("the engine imports %s", imported)
		}
	}
}
