package acceptance

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// pagePatience is how long one step of a page may take before it counts as stuck.
const pagePatience = 2 * time.Minute

var (
	// A page asks for four things: to save a block, if the text before it ends in a
	// file's name; to type a console block's commands; to wait until the latest server
	// "has printed" something; and to stop that server with "press Ctrl-C".
	instruction = regexp.MustCompile("`([\\w.]+)`:\n\n```(?:yaml|csv|json|sh)\n((?s:.*?))```|```console\n((?s:.*?))```|has printed `(.+?)`|[Pp]ress Ctrl-C")
	assignment  = regexp.MustCompile(`^export (\w+)=`)
	serverStart = regexp.MustCompile(`^edge (dev|run|serve)\b`)
	httpAddress = regexp.MustCompile(`(?:Console +|url=)http://(127\.0\.0\.1:\d+)`)
	kafkaLine   = regexp.MustCompile(`Kafka +(127\.0\.0\.1:\d+)`)
	serving     = regexp.MustCompile(`Ctrl-C stops|msg=started|msg="serving snapshots"`)
	lineEnds    = regexp.MustCompile(`(?m) +$`)
)

// reader does what a page says, in a directory of its own. Servers take free
// ports, which stand in for the default ones in all that is typed.
type reader struct {
	t           *testing.T
	dir         string
	env         []string
	http, kafka string
	servers     []*terminal
}

func newReader(t *testing.T, bin string) *reader {
	return &reader{t: t, dir: t.TempDir(), http: "127.0.0.1:1", kafka: "127.0.0.1:1", env: []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir(),
		"EDGE_LISTEN=127.0.0.1:0", "EDGE_KAFKA_LISTEN=127.0.0.1:0", "EDGE_S3_LISTEN=127.0.0.1:0",
	}}
}

func followPage(t *testing.T, text, bin string) {
	r := newReader(t, bin)
	if !strings.Contains(text, "```console\n$ ") {
		t.Fatal("the page shows no command")
	}
	for _, tool := range []string{"curl", "openssl", "sqlite3"} {
		if _, err := exec.LookPath(tool); err != nil && strings.Contains(text, tool+" ") {
			t.Skipf("the page needs %s", tool)
		}
	}
	for _, match := range instruction.FindAllStringSubmatch(text, -1) {
		switch name, content, session, awaited := match[1], match[2], match[3], match[4]; {
		case name != "":
			r.save(name, content)
		case session != "":
			for _, step := range strings.Split("\n"+session, "\n$ ")[1:] {
				line, want, _ := strings.Cut(strings.ReplaceAll(step, "\\\n", ""), "\n")
				r.enter(line, want)
			}
		case len(r.servers) == 0:
			t.Fatalf("the page says %q, but nothing runs", match[0])
		case awaited != "":
			r.servers[len(r.servers)-1].await(regexp.MustCompile(regexp.QuoteMeta(awaited)))
		default:
			r.interrupt()
		}
	}
}

func (r *reader) save(name, content string) {
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

// enter runs one command, which must print what the page shows.
func (r *reader) enter(line, want string) {
	shown := pattern(want)
	switch {
	case assignment.MatchString(line):
		name := assignment.FindStringSubmatch(line)[1]
		r.env = append(r.env, name+"="+string(must(r.command(line+`; printf %s "$`+name+`"`).Output())))
	case serverStart.MatchString(line) && want == "" && !strings.Contains(line, "--until-caught-up"):
		r.serve(line)
	case strings.HasPrefix(line, "curl -sN"): // A stream has no end.
		r.open(line).await(shown)
	default:
		r.run(line, want, shown)
	}
}

// run lets a page leave out standard error. A command must fail just if the page shows edge's error.
func (r *reader) run(line, want string, shown *regexp.Regexp) {
	var out, notes bytes.Buffer
	command := r.command(line)
	command.Stdout, command.Stderr = &out, &notes
	err := command.Run()
	got, all := tidy(out.String()), tidy(out.String()+notes.String())
	if fails := strings.Contains("\n"+want, "\nedge: "); fails != (err != nil) || !shown.MatchString(got) && !shown.MatchString(all) {
		r.t.Errorf("%s: %v\ngot:\n%s\nwant:\n%s", line, err, all, want)
	}
}

func (r *reader) serve(line string) {
	server := r.open(line)
	text := server.await(serving)
	if found := httpAddress.FindStringSubmatch(text); found != nil {
		r.http = found[1]
	}
	if found := kafkaLine.FindStringSubmatch(text); found != nil {
		r.kafka = found[1]
	}
	r.servers = append(r.servers, server)
}

func (r *reader) interrupt() {
	last := r.servers[len(r.servers)-1]
	r.servers = r.servers[:len(r.servers)-1]
	if err := last.command.Process.Signal(os.Interrupt); err != nil {
		r.t.Fatal(err)
	}
	rest := must(io.ReadAll(last.out))
	if err := last.command.Wait(); err != nil {
		r.t.Fatalf("%s: %v\n%s", last.command, err, rest)
	}
}

func (r *reader) command(line string) *exec.Cmd {
	line = strings.NewReplacer("127.0.0.1:8080", r.http, "127.0.0.1:9092", r.kafka).Replace(line)
	command := exec.CommandContext(r.t.Context(), "sh", "-c", line)
	command.Dir, command.Env = r.dir, append([]string{"EDGE_URL=http://" + r.http}, r.env...)
	if !strings.Contains(line, " | ") && !strings.Contains(line, " > ") {
		command.Env = append(command.Env, "EDGE_FORMAT=table") // as on a terminal
	}
	return command
}

// terminal is a command that runs on, with all that it prints.
type terminal struct {
	t       *testing.T
	command *exec.Cmd
	out     *bufio.Reader
}

func (r *reader) open(line string) *terminal {
	command := r.command("exec " + line + " 2>&1")
	out := must(command.StdoutPipe())
	if err := command.Start(); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { _ = command.Wait() }) // The test's end kills it.
	return &terminal{t: r.t, command: command, out: bufio.NewReader(out)}
}

// await reads until the text that is new since the last call matches, and returns it.
func (term *terminal) await(want *regexp.Regexp) (text string) {
	defer time.AfterFunc(pagePatience, func() { _ = term.command.Process.Kill() }).Stop()
	for !want.MatchString(tidy(text)) {
		line, err := term.out.ReadString('\n')
		text += line
		if err != nil {
			term.t.Fatalf("%s ended, and printed:\n%s\nwant:\n%s", term.command, text, want)
		}
	}
	return text
}

// pattern matches what a page shows. An ellipsis stands for what differs between
// runs or is left out: any lines if it is alone on one, and else a part of its line.
func pattern(shown string) *regexp.Regexp {
	text := regexp.QuoteMeta(tidy(shown))
	text = regexp.MustCompile(`(?m)^…\n`).ReplaceAllLiteralString(text, `(?:.*\n)*`)
	return regexp.MustCompile(`^` + strings.ReplaceAll(text, "…", ".*") + `$`)
}

func tidy(text string) string {
	return lineEnds.ReplaceAllString(strings.TrimSpace(text), "") + "\n"
}
