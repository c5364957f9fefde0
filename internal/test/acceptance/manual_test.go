package acceptance

import (
	"bufio"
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

var (
	// A block is a file if the text before it ends in its name.
	savedFile = regexp.MustCompile("`([\\w.]+)`:\n\n```(?:yaml|csv)\n((?s:.*?))```")
	console   = regexp.MustCompile("(?s)```console\n(.*?)```")
	address   = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)
)

// The manual's console blocks are run with the real binary, in order, and must
// print what they show. It must also offer all that earlier releases did.
func TestTheBinary(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-o", bin, root+"/cmd/edge").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	t.Run("released", func(t *testing.T) { checkReleased(t, filepath.Join(bin, "edge")) })
	for _, page := range []string{"README.md", "docs/tutorial/first-pipeline.md"} {
		t.Run(page, func(t *testing.T) { followPage(t, string(must(os.ReadFile(filepath.Join(root, page)))), bin) })
	}
}

func followPage(t *testing.T, text, bin string) {
	dir, served := t.TempDir(), "http://127.0.0.1:1"
	for _, file := range savedFile.FindAllStringSubmatch(text, -1) {
		if err := os.WriteFile(filepath.Join(dir, file[1]), []byte(file[2]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	ran := 0
	for _, block := range console.FindAllStringSubmatch(text, -1) {
		for _, step := range strings.Split("\n"+block[1], "\n$ ")[1:] {
			line, want, _ := strings.Cut(step, "\n")
			command := exec.CommandContext(t.Context(), "sh", "-c", "exec "+address.ReplaceAllString(line, served))
			command.Dir, command.Stderr = dir, t.Output()
			command.Env = []string{
				"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(), "EDGE_URL=" + served,
				"EDGE_LISTEN=127.0.0.1:0", "EDGE_KAFKA_LISTEN=127.0.0.1:0", "EDGE_S3_LISTEN=127.0.0.1:0",
			}
			if _, err := exec.LookPath("curl"); err != nil && strings.HasPrefix(line, "curl") {
				t.Skip("the rest needs curl")
			}
			ran++
			if strings.HasPrefix(line, "edge dev") {
				served = startDev(t, command)
			} else if got, err := command.Output(); err != nil || strings.TrimSpace(string(got)) != strings.TrimSpace(want) {
				t.Fatalf("%s: %v\ngot:\n%swant:\n%s", line, err, got, want)
			}
		}
	}
	if ran == 0 {
		t.Error("the page shows no command")
	}
}

// startDev returns the first instance's URL, once its input is processed.
func startDev(t *testing.T, command *exec.Cmd) string {
	out := must(command.StdoutPipe())
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = command.Wait() }) // The test's end kills it.
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if served := address.FindString(lines.Text()); served != "" {
			return served
		}
	}
	t.Fatal("edge dev printed no address")
	return ""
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
