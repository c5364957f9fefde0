package main

import (
	"bufio"
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/test/acceptance"
	"github.com/edge/edge/testenv"
)

const flightsPipeline = `
name: flights
streams:
  flights:
    topic: flights
    time: at
tables:
  routes:
    from: flights
    group_by: [origin, dest]
    aggregate:
      miles: sum(miles)
  hourly:
    from: flights
    group_by: origin
    window: {tumbling: 1h}
    aggregate:
      n: count()
`

func TestAskingARunningPipeline(t *testing.T) {
	c := acceptance.NewCluster(t, flightsPipeline)
	c.CreateTopic(c.Topic("flights"), 1)
	t.Setenv("EDGE_URL", c.Start().URL)
	fly := func(at, origin, miles string) {
		c.Produce(c.Topic("flights"), testenv.Record("", fmt.Sprintf(`{"at":"2025-03-01T%s:00Z","origin":%q,"dest":"JFK","miles":%s}`, at, origin, miles)))
	}
	fly("09:10", "SFO", "9007199254740993")
	fly("09:20", "=A1\u00e9", "7")
	fly("10:10", "SFO", "2")

	for _, test := range []struct {
		line string
		code int
		want string
	}{
		{"query hourly --count --fresh", 0, "3\n"},
		{"query --format csv", 0, "hourly,tumbling 1h,"},
		{"query routes SFO JFK", 0, `{"key":"[\"SFO\",\"JFK\"]","value":{"origin":"SFO","dest":"JFK","miles":9007199254740995}}` + "\n"},
		{"query routes --format table", 0, `key             origin  dest             miles
["=A1é","JFK"]  =A1é    JFK                  7
["SFO","JFK"]   SFO     JFK   9007199254740995
`},
		{"query hourly --limit 1 --format csv", 0, "key,origin,window_start,window_end,n\n'=A1é,'=A1é,2025-03-01T09:00:00.000Z,2025-03-01T10:00:00.000Z,1\n"},
		{"query hourly --count --prefix S --from 2025-03-01T10:00:00Z --to -1h", 0, "1\n"},
		{"query hourly SFO --rollup all", 0, `"window_end":"2025-03-01T11:00:00.000Z","n":2}}`},
		{"query hourly LAX --format table", 0, "No rows."},
		{"query routes SFO LAX", 1, "has no row"},
		{"query rotes", 2, `did you mean "routes"`},
		{"query hourly --rollup 1d", 0, `"window_end":"2025-03-02T00:00:00.000Z","n":3}}`},
		{"query routes --part SFO --count --max-lag 100", 0, "1\n"},
		{"query hourly SFO --fill --from 2025-03-01T08:00:00Z --to 2025-03-01T09:00:00Z --format csv", 0, "T09:00:00.000Z,0\nSFO,"},
		{"query hourly --fill", 2, "one key"},
		{"rejected --format table", 0, "No rejected records."},
		{"rejected --reason lat", 2, `did you mean "late"`},
		{"query hourly --from soon", 2, "RFC 3339"},
		{"query hourly --to 1740823200", 0, "looks like epoch seconds"},
		{"query hourly --watch --limit 1", 2, "--watch takes"},
		{"sql SELECT(1)a,(2)a,max(miles)m/**/FROM(routes)", 0, `{"a":1,"a:2":2,"m":9007199254740995}` + "\n"},
		{"sql SELECT(1),count(*)FROM(routes) --format csv", 0, "\n1,2\n"},
		{"sql SELEC", 2, "SELEC"},
		{"status --format table", 0, "1 of 1 partitions running, 1 of 1 instances up, lag 0"},
		{"status", 0, `"complete":true`},
	} {
		if code, stdout, stderr := callEdge(t, test.line); code != test.code || !strings.Contains(stdout+stderr, test.want) {
			t.Errorf("edge %s: exit %d\n%s%s\nwant exit %d and\n%s", test.line, code, stdout, stderr, test.code, test.want)
		}
	}

	fly("10:15", "LAX", "18446744073709551617")
	if _, stdout, stderr := callEdge(t, "sql SELECT(max(miles))m/**/FROM(routes) --fresh"); !strings.Contains(stdout, "18446744073709551617") || !strings.HasPrefix(stderr, "Warning: ") {
		t.Errorf("a long number gives %s%s", stdout, stderr)
	}

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	printed, out := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer out.Close()
		code <- execute(ctx, strings.Fields("query routes SFO JFK --watch --format csv"), &terminal{nil, out, t.Output()})
	}()
	var events []string
	for lines := bufio.NewScanner(printed); lines.Scan(); {
		cells := strings.Split(lines.Text(), ",")
		events = append(events, cells[0]+" "+cells[len(cells)-1])
		if cells[0] == "ready" {
			fly("10:20", "SFO", "5")
		} else if len(events) == 5 {
			interrupt()
		}
	}
	if got := fmt.Sprint(<-code, events); got != "0 [event miles reset  row 9007199254740995 ready  row 9007199254741000]" {
		t.Errorf("got %s", got)
	}
}

func TestAnAnswerThatIsFarBehindSaysSo(t *testing.T) {
	for lag, warning := range map[string]string{"999": "", "18882": "Warning: the pipeline is behind, with 18,882 records yet to process. --fresh waits for them.\n"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Edge-Lag", lag)
			fmt.Fprint(w, `{"count":1115}`)
		}))
		if code, stdout, stderr := callEdge(t, "query s --count --url "+server.URL); code != 0 || stdout != "1115\n" || stderr != warning {
			t.Errorf("at a lag of %s: exit %d\n%s%s", lag, code, stdout, stderr)
		}
		server.Close()
	}
}

func TestAnAnswerFromSnapshotsSaysWhichCut(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Edge-Cut", "2026-03-01T12:00:00.000Z")
		fmt.Fprint(w, `{"count":1115}`)
	}))
	defer server.Close()
	if code, stdout, stderr := callEdge(t, "query s --count --url "+server.URL); code != 0 || stdout != "1115\n" || stderr != "From the cut of 2026-03-01T12:00:00.000Z.\n" {
		t.Errorf("exit %d\n%s%s", code, stdout, stderr)
	}
}

func TestReachingAnInstance(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"name":"p","partitions":[{"partition":0,"state":"stopped","error":"disk \u001b[2J full"}]}`)
	}))
	defer server.Close()
	gone := httptest.NewServer(nil)
	gone.Close()
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for flags, want := range map[string]string{
		gone.URL:                       "Name a running instance with --url",
		server.URL:                     "--tls-ca",
		server.URL + " --tls-ca " + ca: "--token",
		server.URL + " --tls-ca " + ca + " --token s3cret": `"Partition 0: disk \x1b[2J full"`,
	} {
		if code, stdout, stderr := callEdge(t, "status --format table --url "+flags); code != 1 || !strings.Contains(stdout+stderr, want) {
			t.Errorf("with %s: exit %d\n%s%s", flags, code, stdout, stderr)
		}
	}
}
