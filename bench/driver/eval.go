package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// duckDBQuery is the twin of bench/pipelines/eval.yaml. It is told the types, and reads only what it needs.
const duckDBQuery = `SET threads = 1; SET autoinstall_known_extensions = false;
CREATE MACRO shown(t) AS strftime(epoch_ms(t), '%%Y-%%m-%%dT%%H:%%M:%%S.%%gZ');
COPY (
  SELECT "user", shown(m * 60000) AS window_start, shown(m * 60000 + 60000) AS window_end,
    count(*) AS n, sum(amount) AS total, min(amount) AS "least", max(amount) AS most
  FROM (SELECT *, "at" // 60000 AS m FROM read_ndjson('%s', columns = {'user': 'VARCHAR', 'amount': 'BIGINT', 'at': 'BIGINT'}))
  GROUP BY "user", m
) TO '/dev/stdout' (FORMAT csv)`

// eval compares edge eval with DuckDB, from a file of keyed's records to CSV.
func (b *bench) eval(ctx context.Context) error {
	ctx, cancel := b.withDeadline(ctx)
	defer cancel()
	n, input := b.scaled(2_000_000), filepath.Join(b.dir, "events.jsonl")
	defer os.Remove(input)
	if err := writeEvents(input, n); err != nil {
		return err
	}
	var same agreement
	rate := func(argv ...string) (sample, error) {
		spans, err := repeat(b.Runs, func() (span, error) { return runOnFile(ctx, n, &same, argv) })
		return outcome{spans: spans}.rate(), err
	}
	ours, err := rate(b.edgeBinary(), "eval", filepath.Join(b.Home, "pipelines", "eval.yaml"), "--input", "job-events="+input, "--only", "results", "--format", "csv")
	if err != nil {
		return err
	}
	var theirs sample
	var against string
	if !b.EdgeOnly {
		duckDB, version, err := b.findDuckDB(ctx)
		if err != nil {
			return err
		}
		against = "DuckDB " + version + ", one thread"
		if theirs, err = rate(duckDB, "-bail", "-c", fmt.Sprintf(duckDBQuery, input)); err != nil {
			return err
		}
	}
	b.add(compare("eval", "records per CPU-second", 0.6, more, ours, theirs, against))
	return nil
}

func writeEvents(path string, n int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	lines := bufio.NewWriter(file)
	for i := range n {
		_, _ = lines.Write(append(keyed.event(i).appendJSON(lines.AvailableBuffer()), '\n')) // Flush reports an error.
	}
	return errors.Join(lines.Flush(), file.Close())
}

// runOnFile measures a command that turns n events into CSV, and checks what it prints.
func runOnFile(ctx context.Context, n int, same *agreement, argv []string) (span, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "JOB=job"), &complaints
	name := filepath.Base(argv[0])
	out, err := cmd.Output()
	if err != nil {
		return span{}, fmt.Errorf("%s: %w: %s", name, cmp.Or(context.Cause(ctx), err), &complaints)
	}
	s := span{records: n, cpu: (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()}
	log.Printf("eval, %s: %d records, CPU %.2f s", name, n, s.cpu)
	d, err := digestCSV(bytes.NewReader(out), append([]string{"user"}, windowColumns[1:]...))
	if err == nil && d.Counted != n {
		err = fmt.Errorf("%w: %s counts %d records, not %d", errWrong, name, d.Counted, n)
	}
	if err != nil {
		return s, err
	}
	return s, same.admit(d, name)
}

// findDuckDB takes the one on the PATH, or else has it installed as for the tests.
func (b *bench) findDuckDB(ctx context.Context) (path, version string, err error) {
	if path, err = exec.LookPath("duckdb"); err != nil {
		find := exec.CommandContext(ctx, filepath.Join(b.Home, "..", "testenv", "with-databases"), "sh", "-c", "command -v duckdb")
		find.Env, find.Stderr = append(os.Environ(), "EDGE_TEST_ONLY="), os.Stderr
		out, err := find.Output()
		if err != nil {
			return "", "", fmt.Errorf("put duckdb or micromamba on the PATH: %w", err)
		}
		path = strings.TrimSpace(string(out))
	}
	out, err := exec.CommandContext(ctx, path, "-version").Output()
	version, _, _ = strings.Cut(strings.TrimPrefix(string(out), "v"), " ")
	return path, version, err
}
