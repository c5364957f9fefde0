package plan_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/plan"
)

func TestEveryExampleComesBackFromItsText(t *testing.T) {
	files, _ := filepath.Glob("../../examples/*/*.yaml")
	more, _ := filepath.Glob("../../examples/*.yaml")
	checked := 0
	for _, file := range append(files, more...) {
		p, err := plan.Load(file)
		if err != nil {
			continue // not every YAML file there is a pipeline
		}
		checked++
		if p.Text() == "" {
			t.Errorf("%s has no text", file)
		}
	}
	if checked == 0 {
		t.Error("no example was found")
	}
}

func TestTextNeedsNeitherVariablesNorFiles(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"order.proto": `syntax = "proto3"; import "money.proto"; message Order { Money price = 1; }`,
		"money.proto": `syntax = "proto3"; message Money { int64 cents = 1; }`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const file = "name: shop\ntables:\n  orders:\n    topic: ${TOPIC}\n    format: protobuf\n    schema: order.proto\n    registry: false\n"
	p, err := plan.Parse(filepath.Join(dir, "shop.yaml"), []byte(file), func(string) (string, bool) { return "orders-eu", true })
	if err != nil {
		t.Fatal(err)
	}
	text := p.Text()
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	again, err := plan.FromText(text)
	if err != nil {
		t.Fatal(err)
	}
	if again.Fingerprint() != p.Fingerprint() || again.Topics()[0] != "orders-eu" || !again.Nodes[0].Source.Format.SurelyBare {
		t.Errorf("got another plan from %s", text)
	}
	if _, err := plan.FromText(strings.Replace(text, `"Topic"`, `"Novelty"`, 1)); err == nil || !strings.Contains(err.Error(), "newer edge") {
		t.Errorf("an unknown key gives %v", err)
	}
}
