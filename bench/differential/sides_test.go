package differential

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/edge/edge/internal/cluster/local"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/plan"
)

type scenario struct {
	Topology string  `json:"topology"`
	Inputs   []input `json:"inputs"`
}

// input is a record. An empty key is a null one.
type input struct {
	Topic string `json:"topic"`
	Key   string `json:"key,omitempty"`
	Time  int64  `json:"time"`
	Value *value `json:"value,omitempty"`
}

type value struct {
	V   int    `json:"v"`
	Ref string `json:"ref,omitempty"` // a key of the topic r
}

type output struct {
	Key   string
	Value map[string]any
}

// endKey marks the records that move time past every window. Their own results don't count.
const endKey = "end"

func newScenario(t *testing.T, topology string, inputs []input) scenario {
	inputs = slices.Clone(inputs)
	for _, topic := range planOf(t, topology).Topics() {
		inputs = append(inputs, input{topic, endKey, 1_000_000, &value{1, endKey}})
	}
	return scenario{topology, inputs}
}

func planOf(t *testing.T, topology string) *plan.Plan {
	p, err := plan.Parse(topology, pipelines[topology].file(), os.LookupEnv)
	must(t, err)
	return p
}

// results gives the final rows of a table, or all the records of a stream, as sorted lines.
func (s scenario) results(outputs []output) (lines []string) {
	rows := map[string]string{}
	for _, out := range outputs {
		line := out.Key
		for _, field := range slices.Sorted(maps.Keys(out.Value)) {
			// edge repeats in the value what the key holds.
			if !slices.Contains([]string{"window_start", "window_end", "ref"}, field) {
				line += fmt.Sprintf(" %s=%v", field, out.Value[field])
			}
		}
		switch {
		case strings.HasPrefix(out.Key, endKey):
		case !pipelines[s.Topology].changes:
			lines = append(lines, line)
		case out.Value == nil:
			delete(rows, out.Key)
		default:
			rows[out.Key] = line
		}
	}
	lines = slices.AppendSeq(lines, maps.Values(rows))
	slices.Sort(lines)
	return lines
}

// throughEdge commits at random points, which must not matter.
func throughEdge(t *testing.T, s scenario) []string {
	var outputs []output
	p := planOf(t, s.Topology)
	running, err := local.Open(engine.Config{Plan: p, Now: 2_000_000, Tap: func(e engine.Emitted) {
		out := output{Key: string(e.Send.Key)}
		if e.Send.Value != nil {
			must(t, json.Unmarshal(e.Send.Value, &out.Value))
		}
		outputs = append(outputs, out)
	}}, func([]byte) {})
	must(t, err)
	defer func() { must(t, running.Close()) }()

	for _, topic := range p.Topics() {
		running.AddPartition(topic, 0)
	}
	round, tables := running.Loading()
	for _, topic := range tables {
		running.Loaded(topic, round)
	}
	must(t, running.Settle())

	random := rand.New(rand.NewPCG(1, uint64(len(s.Inputs))))
	for offset, in := range s.Inputs {
		record := engine.Input{Topic: in.Topic, Offset: int64(offset), Timestamp: in.Time}
		if in.Key != "" {
			record.Key = []byte(in.Key)
		}
		if in.Value != nil {
			record.Value, err = json.Marshal(in.Value)
		}
		must(t, errors.Join(err, running.Send(&record)))
		// Which version of a row a stream meets does depend on commits.
		if len(tables) > 0 || random.IntN(8) == 0 {
			must(t, running.Settle())
		}
	}
	must(t, running.Settle())
	return s.results(outputs)
}

// throughStreams runs all the scenarios in one JVM.
func throughStreams(t *testing.T, scenarios []scenario) (results [][]string) {
	build, err := exec.CommandContext(t.Context(), "mvn", "-B", "-q", "-f", "../streams/pom.xml", "compile").CombinedOutput()
	if err != nil {
		t.Fatalf("mvn: %v\n%s", err, build)
	}
	var stdin, stderr bytes.Buffer
	for _, s := range scenarios {
		must(t, json.NewEncoder(&stdin).Encode(s))
	}
	java := exec.CommandContext(t.Context(), "java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", "../streams/target/classes:../streams/target/lib/*",
		"peer.Differential", t.TempDir())
	java.Stdin, java.Stderr = &stdin, &stderr
	stdout, err := java.Output()
	if err != nil {
		t.Fatalf("java: %v\n%s", err, &stderr)
	}
	lines := json.NewDecoder(bytes.NewReader(stdout))
	for _, s := range scenarios {
		var outputs []output
		must(t, lines.Decode(&outputs))
		results = append(results, s.results(outputs))
	}
	return results
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
