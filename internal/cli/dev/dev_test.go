package dev

import (
	"context"
	"log/slog"
	"os/exec"
	"strings"
	"testing"

	"github.com/edge/edge/internal/serve/httpserver"
)

type screen chan string

func (s screen) Write(b []byte) (int, error) {
	s <- string(b)
	return len(b), nil
}

// pasteAll starts config, and returns what each printed command prints in a shell.
func pasteAll(t *testing.T, config Config) []string {
	t.Helper()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("curl is not installed")
	}
	printed, ended := make(screen, 1), make(chan error, 1)
	config.Listen, config.Out = httpserver.Address{Host: "127.0.0.1"}, printed
	config.Log = slog.New(slog.NewTextHandler(t.Output(), nil))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go func() { ended <- Run(ctx, config) }()

	var answers []string
	select {
	case err := <-ended:
		t.Fatal(err)
	case welcome := <-printed:
		for line := range strings.Lines(welcome) {
			line = strings.TrimSpace(line)
			if strings.HasPrefix(line, "curl ") && !strings.Contains(line, "@FILE") {
				answer, err := exec.Command("sh", "-c", line+" --fail --silent --show-error --noproxy '*'").CombinedOutput()
				if err != nil {
					t.Errorf("%s: %v: %s", line, err, answer)
				}
				answers = append(answers, string(answer))
			}
		}
	}
	stop()
	if err := <-ended; err != nil {
		t.Error(err)
	}
	return answers
}

func expectAnswers(t *testing.T, answers []string, want ...string) {
	t.Helper()
	if len(answers) != len(want) {
		t.Fatalf("got %d answers, want %d: %q", len(answers), len(want), answers)
	}
	for i, answer := range answers {
		if !strings.Contains(answer, want[i]) {
			t.Errorf("answer %d lacks %s: %s", i+1, want[i], answer)
		}
	}
}

func TestDemoQueriesWorkWhenPasted(t *testing.T) {
	t.Parallel()
	expectAnswers(t, pasteAll(t, Config{Instances: 3}),
		`"country":"DE"`, `"country":"DE"`, "grinder", `"accepted":1`, `"units":2,"revenue":49`, `"running"`)
}

func TestQueriesForAFileWorkWhenPasted(t *testing.T) {
	t.Parallel()
	config := fedWith(t, "tables:\n  views:\n    topic: in\n    group_by: page\n    aggregate:\n      n: count()\n",
		"{\"page\":\"/it's #1 $HOME\"}\n{\"page\":\"/it's #1 $HOME\"}\n{broken\n")
	config.Instances, config.JWTSecret = 2, strings.Repeat("s", 32)
	answers := pasteAll(t, config)
	expectAnswers(t, answers, `"n":2`, `"page":"/it's #1 $HOME","n":2`, "malformed", `"running"`)
}
