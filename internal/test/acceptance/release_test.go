package acceptance

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// releasedList names what releases have offered, one thing a line. It only grows.
const releasedList = "testdata/released.txt"

var release = flag.String("release", "", "add all that this released binary offers to "+releasedList)

// checkReleased fails if a binary lacks anything on the list.
func checkReleased(t *testing.T, binary string) {
	offered := surfaceOf(t, binary)
	for line := range readReleased() {
		if !offered[line] {
			t.Errorf("a release had this, and users may rely on it: %s", line)
		}
	}
}

func TestListARelease(t *testing.T) {
	if *release == "" {
		t.Skip("no -release")
	}
	all := readReleased()
	maps.Copy(all, surfaceOf(t, *release))
	must(0, os.WriteFile(releasedList, []byte(strings.Join(slices.Sorted(maps.Keys(all)), "\n")+"\n"), 0o600))
}

func readReleased() surface {
	all := surface{}
	for line := range strings.Lines(string(must(os.ReadFile(releasedList)))) {
		all[strings.TrimSpace(line)] = true
	}
	return all
}

// surface is a set of flags, pipeline keys, routes, JSON fields and metrics.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

// surfaceOf asks a binary, and a pipeline that it runs, what they offer.
func surfaceOf(t *testing.T, binary string) surface {
	s := surface{}
	s.addCommand(binary)
	var schema any
	must(0, json.Unmarshal(must(exec.Command(binary, "schema").Output()), &schema))
	s.addFields(schema, schema, "key ", nil)

	r := newReader(t, filepath.Dir(binary))
	r.save("p.yaml", "name: p\ntables: {t: {topic: in, grace: 0s, window: {tumbling: 1m}, aggregate: {n: count()}}}")
	r.save("in.jsonl", strings.Repeat("{}\n", 100))
	r.serve("'" + binary + "' dev p.yaml --instances=1 --input=in=in.jsonl")
	url := "http://" + r.http
	s.addRoutes(url)
	s.addMetrics(url)
	return s
}

var (
	commandList = regexp.MustCompile(`(?s)\nCommands:\n(.*?)\n\n`)
	commandLine = regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)*)`)
	flagLine    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )?(--[a-z0-9-]+)`)
	variable    = regexp.MustCompile(`\((\$EDGE_\w+)\)`)
)

func (s surface) addCommand(binary string, command ...string) {
	name := strings.Join(append([]string{"edge"}, command...), " ")
	if s["command "+name] {
		return
	}
	s.add("command %s", name)
	help := string(must(exec.Command(binary, append(slices.Clip(command), "--help")...).Output()))
	for _, match := range append(flagLine.FindAllStringSubmatch(help, -1), variable.FindAllStringSubmatch(help, -1)...) {
		for _, spelling := range match[1:] {
			if spelling != "" {
				s.add("flag %s %s", name, spelling)
			}
		}
	}
	if list := commandList.FindStringSubmatch(help); list != nil {
		for _, line := range commandLine.FindAllStringSubmatch(list[1], -1) {
			s.addCommand(binary, strings.Fields(line[1])...)
		}
	}
}

func (s surface) addRoutes(url string) {
	var document any
	must(0, GetJSON(url+"/openapi.json", &document))
	for path, methods := range at[map[string]any](document, "paths") {
		for method, operation := range at[map[string]any](methods) {
			route := strings.ToUpper(method) + " " + path
			s.add("route %s", route)
			for _, parameter := range at[[]any](operation, "parameters") {
				s.add("parameter %s %s", route, at[string](resolve(document, parameter), "name"))
			}
			answer := resolve(document, at[any](operation, "responses", "200"))
			s.addFields(document, at[any](answer, "content", "application/json", "schema"), "field "+route+" ", nil)
		}
	}
}

// addFields adds the path of each property that a JSON Schema allows, and the
// words of each enum. within holds the references that lead here.
func (s surface) addFields(document, schema any, path string, within []string) {
	if ref := at[string](schema, "$ref"); ref != "" && !slices.Contains(within, ref) {
		s.addFields(document, resolve(document, schema), path, append(slices.Clip(within), ref))
	}
	for name, property := range at[map[string]any](schema, "properties") {
		s.add("%s.%s", path, name)
		s.addFields(document, property, path+"."+name, within)
	}
	for _, word := range at[[]any](schema, "enum") {
		s.add("%s=%v", path, word)
	}
	for _, choice := range slices.Concat(at[[]any](schema, "allOf"), at[[]any](schema, "anyOf"), at[[]any](schema, "oneOf")) {
		s.addFields(document, choice, path, within)
	}
	for keyword, step := range map[string]string{"items": "[]", "additionalProperties": ".*"} {
		if inner := at[map[string]any](schema, keyword); inner != nil {
			s.addFields(document, inner, path+step, within)
		}
	}
}

// at returns what lies at a path of decoded JSON, or the zero value.
func at[T any](v any, path ...string) T {
	for _, name := range path {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	found, _ := v.(T)
	return found
}

func resolve(document, v any) any {
	if ref := at[string](v, "$ref"); ref != "" {
		return at[any](document, strings.Split(ref, "/")[1:]...)
	}
	return v
}

var (
	sample = regexp.MustCompile(`(?m)^(edge_\w+)\{(.*)\}`)
	label  = regexp.MustCompile(`(\w+)="`)
)

func (s surface) addMetrics(url string) {
	must(http.Post(url+"/snapshots?fresh=true", "", nil)).Body.Close() //nolint:bodyclose // It is closed. Some metrics wait for a snapshot.
	response := must(http.Get(url + "/metrics"))                       //nolint:bodyclose // The linter doesn't see through must.
	defer response.Body.Close()
	for _, series := range sample.FindAllStringSubmatch(string(must(io.ReadAll(response.Body))), -1) {
		for _, name := range label.FindAllStringSubmatch(series[2], -1) {
			s.add("metric %s %s", series[1], name[1])
		}
	}
}
