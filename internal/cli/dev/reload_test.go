package dev

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/edge/edge/client"
	"github.com/edge/edge/internal/serve/httpserver"
)

func TestSavingTheFileReloadsItOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	const first = "name: site\npartitions: 2\ntables:\n  views:\n    topic: views\n    group_by: page\n    aggregate:\n      n: count()\n"
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	printed, ended := make(screen, 1), make(chan error, 1)
	config := Config{
		File: filepath.Join(t.TempDir(), "site.yaml"), Instances: 2, Listen: httpserver.Address{Host: "127.0.0.1"},
		Out: printed, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	save := func(text string) { // as editors do
		check(os.WriteFile(config.File+"~", []byte(text), 0o600))
		check(os.Rename(config.File+"~", config.File))
	}
	hear := func(want ...string) (said string) {
		t.Helper()
		select {
		case err := <-ended:
			ended <- err
			t.Fatal("it has ended: ", err)
		case said = <-printed:
		}
		for _, part := range want {
			if !strings.Contains(said, part) {
				t.Fatalf("it says %q, which lacks %q", said, part)
			}
		}
		return said
	}
	save(first)
	check(config.Load())
	ctx, stop := context.WithCancel(t.Context())
	go func() { ended <- Run(ctx, config) }()
	defer func() {
		stop()
		check(<-ended)
	}()
	edge, err := client.New(client.Config{URLs: []string{regexp.MustCompile(`http://[\d.:]+`).FindString(hear("site.yaml"))}})
	check(err)
	view := func(topic string, want int) {
		t.Helper()
		_, err := edge.Append(ctx, topic, map[string]string{"page": "home"})
		check(err)
		row, err := client.StoreOf[struct{ N int }](edge.Fresh(), topic).Get(ctx, "home")
		if err != nil || row.Value.N != want {
			t.Fatalf("%s counts %d (%v), want %d", topic, row.Value.N, err, want)
		}
	}
	view("views", 1)

	save(strings.Replace(first, "count()", "cuont()", 1))
	hear("is not loaded", "cuont")
	view("views", 2)

	save(strings.Replace(first, "group_by: page", "group_by: user", 1))
	hear("is not loaded", "the key of views")
	view("views", 3)

	save(first + "  clicks:\n    topic: clicks\n    group_by: page\n    aggregate:\n      n: count()\n")
	hear("Reloaded", "clicks")
	view("views", 4)
	view("clicks", 1)
}
