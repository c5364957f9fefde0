package acceptance

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const root = "../../.."

// The manual's console blocks are run with the real binary, in order, and must
// print what they show. It must also offer all that earlier releases did.
func TestTheBinary(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-pgo=off", "-o", bin, root+"/cmd/edge").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Run("released", func(t *testing.T) { checkReleased(t, filepath.Join(bin, "edge")) })
	pages := append([]string{"README.md", "docs/tutorial/first-pipeline.md"}, must(fs.Glob(os.DirFS(root), "docs/how-to/*.md"))...)
	for _, page := range pages {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			followPage(t, string(must(os.ReadFile(filepath.Join(root, page)))), bin)
		})
	}
}

var (
	link     = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading  = regexp.MustCompile(`(?m)^#+ (.*)$`)
	unspoken = regexp.MustCompile(`[^\w -]`)
)

func TestTheManualsLinks(t *testing.T) {
	err := filepath.WalkDir(root, func(page string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(page) != ".md" {
			return err
		}
		for _, match := range link.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			if err := checkLink(page, match[1]); err != nil {
				t.Errorf("%s links to %s: %v", page, match[1], err)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func checkLink(page, target string) error {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "" {
		return err
	}
	if u.Path != "" {
		page = filepath.Join(filepath.Dir(page), u.Path)
	}
	if _, err := os.Stat(page); err != nil || u.Fragment == "" {
		return err
	}
	for _, title := range heading.FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
		if strings.ReplaceAll(unspoken.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == u.Fragment {
			return nil
		}
	}
	return fmt.Errorf("%s has no such heading", page)
}
