package main

import (
	"os"
	"strings"
	"testing"

	"github.com/edge/edge/testenv"
)

func TestRecoverAndResizeFromTheCommandLine(t *testing.T) {
	env := testenv.Services(t)
	useServices(t, env)
	t.Setenv("EDGE_SNAPSHOTS", t.TempDir())
	t.Setenv("EDGE_YES", "true") // which must mean nothing
	topic := env.Name("ops")
	env.CreateTopic(topic, 2)
	env.ProduceTo(topic, 1, testenv.Record("", "{}"))
	file, sized := countingPipeline(t, topic, "count()"), countingPipeline(t, topic, "count()\npartitions: 2")

	for _, step := range []struct {
		line string
		code int
		want string
	}{
		{"recover " + file, 1, "no snapshots"},
		{"resize " + file + " --partitions 3", 1, "no state on these brokers"},
		{"run " + file + " --snapshot-keep-last 0", 2, "1 or more"},
		{"run " + file + " --snapshot-keep-daily=-1", 2, "0 or more"},
		{"serve --cache-size 10", 2, "1MiB or more"},
		{"run " + sized + " --until-caught-up", 0, ""},
		{"resize " + file, 2, "--partitions"},
		{"resize " + file + " --partitions 0", 2, "from 1 to"},
		{"resize " + sized + " --partitions 3", 2, "must agree"},
		{"resize " + file + " --partitions 3", 1, "nothing was deleted"},
		{"resize " + file + " --partitions 3 --yes", 0, "has 3 partitions"},
		{"run " + sized, 1, "edge resize"},
		{"run " + file + " --until-caught-up --snapshot-keep-last 1", 0, ""},
		{"snapshot list --format table", 0, "before a resize"},
		{"snapshot verify", 0, "ok: the cut of"},
		{"recover " + file + " --sources newest", 2, "same-offsets"},
		{"recover " + file + " --snapshots nowhere", 1, "neither s3://"},
		{"recover " + file + " --at -1h", 1, "no cut from before"},
		{"recover " + file + " --yes", 0, "is recovered"},
	} {
		if code, stdout, stderr := callEdge(t, step.line); code != step.code || !strings.Contains(stdout+stderr, step.want) {
			t.Fatalf("edge %s: exit %d, %q, %q; want exit %d and a mention of %q", step.line, code, stdout, stderr, step.code, step.want)
		}
	}
	if left, _ := os.ReadDir(os.Getenv("EDGE_STATE_DIR")); len(left) != 1 {
		t.Errorf("the state directory holds %v", left)
	}
}
