package api_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/labstack/echo/v4"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/state"
)

func TestAwkwardKeysGiveTheirOwnRow(t *testing.T) {
	c := start(t, patient)
	keys := []string{
		"a/b", "a//b", "a%2Fb", "a%252Fb", "a#1", "a?x", "a+b", "a b", "é", "count", "rows", "a/../b", "b", "/", "a/", "a;b", "100%",
		".", "..", "", "\xff\xfe", "\xff\xfd", "a\x00b", "a\r\nb", `["SFO","JFK"]`,
	}
	for i, key := range keys {
		c.put("latest", plain(key, fmt.Sprintf(`{"i":%d}`, i)))
	}
	for i, key := range keys {
		paths := []string{"?key=" + url.QueryEscape(key) + "&"}
		if key != "" {
			paths = append(paths, "/"+url.PathEscape(key)+"?", (&url.URL{Path: "/" + key}).EscapedPath()+"?")
		}
		for _, n := range c.nodes {
			for _, path := range paths {
				for _, how := range []string{"", "route=proxy", "stale=true", "fresh=true"} {
					n.get("/stores/latest/key"+path+how).want(t, 200, fmt.Sprintf(`"value":{"i":%d}}`, i))
				}
			}
		}
	}
	c.nodes[0].get("/stores/latest/key?part=SFO&part=JFK").want(t, 200, `{"key":"[\"SFO\",\"JFK\"]"`)
	c.nodes[0].get("/stores/latest/key?part=b").want(t, 200, `{"key":"b","value"`)
	got := decode[map[string]any](t, c.nodes[0].get("/stores/latest/key?key=%FF%FE"))
	if want := base64.StdEncoding.EncodeToString([]byte("\xff\xfe")); got["key_base64"] != want {
		t.Errorf("got %v, want key_base64 %s", got, want)
	}
	for _, n := range c.nodes {
		for _, how := range []string{"", "?route=proxy", "?stale=true"} {
			n.get("/stores/latest/key/absent"+how).want(t, 404, `no row with the key "absent"`)
		}
	}
}

func TestRedirectOrProxy(t *testing.T) {
	path := "/stores/latest/key/" + keyIn(1)
	for _, test := range []struct {
		mode    api.Route
		query   string
		headers []string
		status  int
	}{
		{"", "", nil, 307},
		{"", "?fresh=true", nil, 307},
		{"", "?route=proxy", nil, 200},
		{"", "", []string{"Edge-Forwarded", "1"}, 200},
		{"", "?route=redirect", []string{"Authorization", "Bearer x"}, 200},
		{api.Proxy, "", nil, 200},
		{api.Proxy, "?route=redirect", nil, 307},
	} {
		c := start(t, api.Options{Route: test.mode})
		c.put("latest", plain(keyIn(1), "1"))
		c.nodes[1].send(direct, "GET", path+test.query, "", test.headers...).want(t, 200)
		got := c.nodes[0].send(direct, "GET", path+test.query, "", test.headers...).want(t, test.status)
		if to := got.header.Get("Location"); test.status == 307 &&
			(!strings.HasPrefix(to, c.nodes[1].url+path) || strings.Contains(to, "fresh") != strings.Contains(test.query, "fresh")) {
			t.Errorf("%+v: redirected to %s", test, to)
		}
	}
}

func TestDisagreeingTablesEndIn503(t *testing.T) {
	c := start(t, impatient)
	c.change(func() {
		for i, n := range c.nodes {
			n.table, n.states = c.tableOf((i+1)%3, 0, 0, 0), nil
		}
	})
	for _, how := range []string{"", "?route=proxy", "?stale=true"} {
		c.nodes[0].get("/stores/latest/key/"+keyIn(0)+how).want(t, 503, "Try again")
	}
}

func TestInstancesThatNameEachOtherRedirectOnce(t *testing.T) {
	c := start(t, impatient)
	c.change(func() {
		for i, n := range c.nodes[:2] {
			n.table, n.states = c.tableOf(1-i, 0, 0, 0), nil
		}
	})
	redirects := 0
	counting := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error {
		redirects++
		return nil
	}}
	c.nodes[0].send(counting, "GET", "/stores/latest/key/"+keyIn(0), "").want(t, 503)
	if redirects != 1 {
		t.Errorf("%d redirects", redirects)
	}
}

func TestHalfAnAnswerIsAskedForAgain(t *testing.T) {
	c := start(t, patient)
	c.put("latest", plain(keyIn(1), `"here"`))
	var calls atomic.Int32
	flaky := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, "half")
		} else {
			c.nodes[1].server.Config.Handler.ServeHTTP(w, r)
		}
	}))
	defer flaky.Close()
	c.change(func() { c.nodes[0].table.Owners[1] = flaky.URL })
	c.nodes[0].get("/stores/latest/key/"+keyIn(1)+"?route=proxy").want(t, 200, `"here"`)
	if calls.Load() != 2 {
		t.Errorf("%d calls", calls.Load())
	}
}

func TestQueriesWaitOutAHandover(t *testing.T) {
	for _, path := range []string{"/stores/latest/key/" + keyIn(1) + "?route=proxy", "/stores/latest/rows"} {
		for name, lose := range map[string]func(c *cluster){
			"restoring": func(c *cluster) { c.change(func() { c.nodes[1].states[1] = partition.Restoring }) },
			"gone":      func(c *cluster) { c.nodes[1].server.Close() },
			"no owner": func(c *cluster) {
				c.change(func() { c.nodes[0].table.Owners = []string{c.nodes[0].url, "", c.nodes[2].url, c.nodes[0].url} })
			},
			"frozen": func(c *cluster) {
				frozen := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
					c.assign(0, 2, 2, 0)
					<-c.t.Context().Done()
				}))
				c.t.Cleanup(frozen.Close)
				c.change(func() { c.nodes[0].table.Owners = []string{c.nodes[0].url, frozen.URL, c.nodes[2].url, c.nodes[0].url} })
			},
		} {
			t.Run(name, func(t *testing.T) {
				c := start(t, patient)
				c.put("latest", plain(keyIn(1), `"here"`))
				lose(c)
				c.nodes[0].afterReads(6, func() { c.assign(0, 2, 2, 0) })
				c.nodes[0].get(path).want(t, 200, `"here"`)
			})
		}
	}
}

func TestStaleReadsACopy(t *testing.T) {
	c := start(t, impatient)
	c.put("latest", plain(keyIn(1), "1"), plain(keyIn(2), "2"))
	if got := c.nodes[0].get("/stores/latest/count?stale=true").want(t, 200).header.Get("Edge-Stale"); got != "0" {
		t.Errorf("owners answered with Edge-Stale %q", got)
	}
	c.nodes[1].server.Close()
	c.change(func() {
		c.nodes[2].states[1] = partition.Standby
		c.nodes[0].table.Standbys = [][]string{nil, {c.nodes[2].url}, nil, nil}
	})
	for path, want := range map[string]string{"key/" + keyIn(1): `"value":1`, "count": `{"count":2}`, "rows": `"value":1`} {
		for _, n := range []*node{c.nodes[0], c.nodes[2]} {
			n.get("/stores/latest/"+path+"?route=proxy").want(t, 503)
			age, err := strconv.ParseFloat(n.get("/stores/latest/"+path+"?stale=true").want(t, 200, want).header.Get("Edge-Stale"), 64)
			if err != nil || age < 60 || age > 600 {
				t.Errorf("%s: Edge-Stale is %v (%v) for a checkpoint of a minute ago", path, age, err)
			}
		}
	}
}

func TestCopyThatIsCatchingUpIsTheLastResort(t *testing.T) {
	c := start(t, impatient)
	c.put("latest", plain(keyIn(1), "1"))
	newcomer := c.nodes[2]
	c.change(func() { newcomer.states[1], newcomer.catchingUp = partition.Restoring, true })
	age := func() string {
		return newcomer.get("/stores/latest/key/"+keyIn(1)+"?stale=true").want(t, 200).header.Get("Edge-Stale")
	}
	if age() != "0" {
		t.Error("it answers in place of a running owner")
	}
	c.nodes[1].server.Close()
	if age() == "0" {
		t.Error("its answer passes for the owner's")
	}
}

func TestRollupEqualsTheLargerWindow(t *testing.T) {
	c := start(t, patient)
	c.sell()
	for i := range 6 {
		n, key := c.nodes[i%3], fmt.Sprint("/key/item", i)
		want := decode[page](t, n.get("/stores/daily"+key)).Rows
		if diff := cmp.Diff(want, c.pages("/stores/hourly"+key+"?rollup=1d&limit=2", func() {})); diff != "" || len(want) != 3 {
			t.Errorf("%d days of %s differ:\n%s", len(want), key, diff)
		}
		total := decode[row](t, n.get("/stores/totals"+key))
		total.Value["window_start"], total.Value["window_end"] = "2024-10-04T00:00:00.000Z", "2024-10-07T00:00:00.000Z"
		if diff := cmp.Diff(page{Rows: []row{total}}, decode[page](t, n.get("/stores/daily"+key+"?rollup=all&stale=true"))); diff != "" {
			t.Errorf("all of %s differs:\n%s", key, diff)
		}
	}
	n := c.nodes[0]
	n.get("/stores/hourly/key/none?rollup=all").want(t, 200,
		`{"rows":[{"key":"none","value":{"n":0,"total":null,"buyers":0,"median":null,"newest":null}}],"next":null}`)
	n.get("/stores/hourly/key/none?rollup=1d").want(t, 200, `{"rows":[],"next":null}`)
	n.get("/stores/hourly/key/item1?rollup=1d&time_zone=Europe/Berlin").want(t, 200, `"window_start":"2024-10-04T22:00:00.000Z"`)
	n.get("/stores/hourly/key/item1?rollup=1d&time_zone=Asia/Kolkata").want(t, 400, "can't be split")
}

// BenchmarkKey compares key queries over loopback with an Echo handler that does nothing.
func BenchmarkKey(b *testing.B) {
	c := start(b, patient)
	c.assign(0, 0, 0, 0)
	rows := make([]state.Row, 10_000)
	for i := range rows {
		rows[i] = plain(strconv.Itoa(i), `{"item":"x","n":312,"total":1024.5}`)
	}
	c.put("latest", rows...)
	for _, file := range c.files {
		check(b, file.Flush())
	}
	idle := echo.New()
	idle.GET("/stores/:store/key/:key", func(c echo.Context) error { return c.String(200, "{}") })
	bare := httptest.NewServer(idle)
	defer bare.Close()
	for name, n := range map[string]*node{"edge": c.nodes[0], "echo": {cluster: c, url: bare.URL}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				n.get("/stores/latest/key/"+rows[i%len(rows)].Key).want(b, 200)
			}
		})
	}
}

func TestTooFewPartsAreRefused(t *testing.T) {
	c := startPipeline(t, "name: shop\ntables: {routes: {topic: flights, group_by: [origin, dest], aggregate: {n: count()}}}", api.Options{})
	c.nodes[0].get("/stores/routes/key?part=SFO").want(t, 400, "has 2 parts, not 1")
	c.nodes[0].get("/stores/routes/count?part=SFO&part=JFK&part=x").want(t, 400, "has 2 parts, not 3")
	c.nodes[0].get("/stores/routes/count?part=SFO&part=JFK").want(t, 200, `{"count":0}`)
}
