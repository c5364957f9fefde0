package rowjson

import (
	"testing"

	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/state"
)

func TestAppend(t *testing.T) {
	p, err := plan.Parse("test.yaml", []byte(`
name: test
tables:
  plain: {topic: in}
  grouped: {topic: in, group_by: [$key, g], aggregate: {n: count(), total: sum(v), best: "top(v, 2)"}}
  windowed: {topic: in, group_by: g, window: {tumbling: 1s}, aggregate: {n: count()}}
  ungrouped: {topic: in, window: {tumbling: 1s}, aggregate: {n: count()}}
  follower: {from: windowed}
`), func(string) (string, bool) { return "", false })
	if err != nil {
		t.Fatal(err)
	}
	const bounds = `"window_start":"1970-01-01T00:00:01.000Z","window_end":"1970-01-01T00:00:02.000Z"`
	for _, test := range []struct{ name, table, stored, want string }{
		{"any value", "plain", `[1,"a"]`, `[1,"a"]`},
		{"as stored", "grouped", `{"g":"a\"b","n":1,"total":0.25,"best":[2]}`, `{"g":"a\"b","n":1,"total":0.25,"best":[2]}`},
		{"added aggregates are empty", "grouped", `{"g":1,"total":5}`, `{"g":1,"n":0,"total":5,"best":[]}`},
		{"removed ones go, and order is today's", "grouped", `{"g":1,"old":9,"best":[2],"total":5,"n":1}`, `{"g":1,"n":1,"total":5,"best":[2]}`},
		{"bounds follow the group", "windowed", `{"g":true,"n":1}`, `{"g":true,` + bounds + `,"n":1}`},
		{"no group", "ungrouped", `{"n":1}`, `{` + bounds + `,"n":1}`},
		{"a follower's come first", "follower", `{"g":1}`, `{` + bounds + `,"g":1}`},
		{"only bounds", "follower", `{}`, `{` + bounds + `}`},
	} {
		row := state.Row{ID: state.ID{Window: 1000, Key: "k"}, Time: 2000, Value: test.stored}
		if got := string(New(p.Node(test.table)).Append([]byte("kept,"), row)); got != "kept,"+test.want {
			t.Errorf("%s:\n got %s\nwant kept,%s", test.name, got, test.want)
		}
	}
}
