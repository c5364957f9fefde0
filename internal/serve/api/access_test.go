package api_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/engine"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/internal/test/testcert"
)

const tokensFile = `
tokens:
  - {token: secret-admin, admin: true}
  - {token: secret-all, read: "*"}
  - {token: secret-totals, read: [totals]}
  - {token: secret-others, read: [latest, "h*"], write: [rates]}
  - {token: secret-writer, write: [sales]}
`

func guarded(t *testing.T, o api.Options) api.Options {
	var err error
	o.Guard, err = access.New(access.Config{TokensFile: testcert.File(t, tokensFile)}, nil)
	check(t, err)
	o.Ingest = true
	return o
}

func bearer(name string) []string { return []string{"Authorization", "Bearer secret-" + name} }

// holders returns the tokens that may use a route on the store totals or the
// topic sales, or nil if it is open to all. A route that is not named here is
// expected to refuse every token.
func holders(method, path string) []string {
	switch {
	case slices.Contains([]string{"/", "/healthz", "/readyz"}, path), strings.HasPrefix(path, "/console/"):
		return nil
	case method == "DELETE":
		return []string{"admin"}
	case strings.Contains(path, "{store}"), strings.Contains(path, "{name}"):
		return []string{"admin", "all", "totals"}
	case slices.Contains([]string{"/stores", "/pipeline", "/status", "/rejected", "/sql", "/metrics", "/openapi.json"}, path):
		return []string{"admin", "all", "totals", "others"}
	case path == "/topics/{topic}":
		return []string{"admin", "writer"}
	case path == "/snapshots", path == "/pipeline/plan":
		return []string{"admin"}
	}
	return []string{}
}

var fillPath = strings.NewReplacer("{store}", "totals", "{name}", "totals", "{topic}", "sales", "{key}", "aw==", "{call}", "status")

func TestEveryRouteChecksItsCaller(t *testing.T) {
	o := guarded(t, patient)
	n := start(t, o).nodes[1]
	routes, unlisted := api.New(n, o).Routes()
	if unlisted != 0 {
		t.Errorf("%d routes bypass the table", unlisted)
	}
	for _, route := range routes {
		method, allowed := route[0], holders(route[0], route[1])
		expect := func(refusal int, headers ...string) {
			t.Helper()
			a := n.send(direct, method, fillPath.Replace(route[1]), "", headers...)
			if refused := a.status == 401 || a.status == 403; refused != (refusal != 0) || refused && a.status != refusal || a.status == 307 {
				t.Errorf("%s with %q: %d %s, want refusal %d", route, headers, a.status, a.body, refusal)
			}
			if a.status == 401 && a.header.Get("WWW-Authenticate") == "" || strings.Contains(a.body, "secret-") {
				t.Errorf("%s with %q: %v %s", route, headers, a.header, a.body)
			}
		}
		if allowed == nil {
			expect(0)
			continue
		}
		expect(401)
		expect(401, bearer("wrong")...)
		expect(401, "X-Api-Key", "secret-admi")
		expect(401, "Authorization", "Basic secret-admin")
		expect(401, "Edge-Peer", "secret-admin", "Edge-Forwarded", "1")
		expect(403, append(bearer("admin"), "Sec-Fetch-Site", "cross-site")...)
		for _, name := range []string{"admin", "all", "totals", "others", "writer"} {
			refusal := 403
			if slices.Contains(allowed, name) {
				refusal = 0
			} else if strings.HasPrefix(route[1], "/internal/") {
				refusal = 401
			}
			expect(refusal, bearer(name)...)
			expect(refusal, "X-Api-Key", "secret-"+name)
		}
	}
}

func TestEveryRouteOfAnOpenInstanceKeepsOtherSitesOut(t *testing.T) {
	server := api.New(start(t, patient).nodes[0], patient)
	routes, _ := server.Routes()
	for _, route := range routes {
		for host, origin := range map[string]string{"rebound.example.com": "", "localhost": "https://other.example.com"} {
			r, w := httptest.NewRequest(route[0], "http://"+host+fillPath.Replace(route[1]), nil), httptest.NewRecorder()
			r.Header.Set("Origin", origin)
			server.ServeHTTP(w, r)
			if (w.Code == 403) != (holders(route[0], route[1]) != nil) || w.Header().Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s at %s from %q: %d %s", route, host, origin, w.Code, w.Body)
			}
		}
	}
}

func TestATokenIsToldOnlyOfWhatItReads(t *testing.T) {
	c := start(t, guarded(t, impatient))
	c.put("totals", plain("k", `{"item":"k","n":1}`))
	c.rejected = []json.RawMessage{
		[]byte(`{"topic":"latest","node":"latest","reason":"malformed","value":"private"}`),
		[]byte(`{"topic":"sales","offset":7,"node":"totals","reason":"invalid","message":"private","value":"private"}`),
	}
	n := c.nodes[0]
	lacks := func(a answer, words ...string) {
		t.Helper()
		for _, word := range append(words, "latest", "hourly", "sales", "private", "disk") {
			if strings.Contains(a.body, word) {
				t.Errorf("%s tells of %s", a.body, word)
			}
		}
	}
	lacks(n.get("/stores", bearer("totals")...).want(t, 200, "totals"))
	lacks(n.get("/pipeline", bearer("totals")...).want(t, 200, `"name":"totals"`, `"from":[]`, `"steps":[]`))
	lacks(n.get("/metrics", bearer("totals")...).want(t, 200, `store="totals"`))
	if a := n.get("/openapi.json", bearer("totals")...).want(t, 200); strings.Contains(a.body, "hops") {
		t.Error("/openapi.json names a store without the right")
	}
	lacks(n.get("/rejected", bearer("totals")...).want(t, 200, `"offset":7`, `"withheld":true`))
	lacks(n.get("/rejected?node=latets", bearer("totals")...).want(t, 400, "totals"))
	lacks(n.get("/stores/hourl", bearer("totals")...).want(t, 403))
	lacks(n.get("/storse/hourl"))
	lacks(n.post("/sql", "SELECT n FROM totals", bearer("totals")...).want(t, 200, "[[1]]"))
	lacks(n.post("/sql", "SELECT * FROM hourl", bearer("totals")...))
	lacks(n.post("/sql", "SELECT * FROM sqlite_master", bearer("totals")...))
	lacks(n.post("/sql", "SELECT * FROM pragma_table_list", bearer("totals")...))
	if a := n.post("/sql", "SELECT 1 FROM totals, daily", bearer("totals")...); a.status != 403 && a.status != 404 {
		t.Errorf("SQL on a store without the right: %d %s", a.status, a.body)
	}
	if a := n.get("/stores/haily", bearer("others")...).want(t, 404); strings.Contains(a.body, "daily") {
		t.Errorf("suggests a store without the right: %s", a.body)
	}
	n.get("/rejected", bearer("others")...).want(t, 200, `"value":"private"`)

	c.change(func() { n.states[0], n.stopped = partition.Stopped, errDisk })
	lacks(n.get("/status", bearer("totals")...).want(t, 200, `"totals"`, `"stopped"`))
	lacks(n.get("/stores/totals/count", bearer("totals")...).want(t, 503))
	for _, asked := range c.nodes {
		lacks(asked.get("/stores/totals/key/"+keyIn(0), bearer("totals")...).want(t, 503))
	}
	n.get("/status", bearer("all")...).want(t, 200, "hourly", "disk")
}

func TestInstancesKnowEachOther(t *testing.T) {
	o := guarded(t, patient)
	c := start(t, o)
	key := keyIn(1)
	c.put("totals", plain(key, `{"n":1}`), plain(keyIn(2), `{"n":2}`))
	for _, n := range c.nodes {
		n.send(direct, "GET", "/stores/totals/key/"+key, "", "X-Api-Key", "secret-totals").want(t, 200, `"n":1`)
		n.get("/stores/totals/count?fresh=true", bearer("totals")...).want(t, 200, `"count":2`)
	}
	// This path looks like a peer's, so it is sent with the instance's credential.
	c.nodes[1].send(api.NewClient(o.Guard), "GET", "/stores/totals/key/internal/v1/k", "").want(t, 401)

	var err error
	o.Guard, err = access.New(access.Config{Token: "another"}, nil)
	check(t, err)
	r, w := httptest.NewRequest("GET", "/stores/totals/count", nil), httptest.NewRecorder()
	r.Header.Set("X-Api-Key", "another")
	api.New(c.nodes[0], o).ServeHTTP(w, r)
	if w.Code != 503 || !strings.Contains(w.Body.String(), "same --token") {
		t.Errorf("an instance with another token: %d %s", w.Code, w.Body)
	}
}

func TestAPageOfTheSameOriginIsNotRedirected(t *testing.T) {
	c := start(t, patient)
	c.put("totals", plain(keyIn(1), `{"n":1}`))
	c.nodes[0].send(direct, "GET", "/stores/totals/key/"+keyIn(1), "", "Sec-Fetch-Site", "same-origin").want(t, 200)
}

func TestQueriesAtOnce(t *testing.T) {
	c := start(t, api.Options{Patience: patient.Patience, MaxQueries: 1})
	n, waiting, release := c.nodes[0], make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(waiting) })
	c.change(func() {
		c.hold = func(context.Context, *node, int32) error {
			arrive()
			<-release
			return nil
		}
	})
	first := make(chan answer)
	go func() { first <- n.get("/stores/totals/count?fresh=true") }()
	<-waiting
	n.get("/stores").want(t, 503, "1 requests, which is its limit")
	n.get("/readyz").want(t, 200)
	close(release)
	(<-first).want(t, 200)
	n.get("/stores").want(t, 200)
}

func TestLongestKey(t *testing.T) {
	c := start(t, patient)
	key := strings.Repeat(" ", engine.MaxKeySize)
	c.put("latest", plain(key, "{}"), plain("z", "{}"))
	path := "/stores/latest/key/" + strings.Repeat("%20", engine.MaxKeySize)
	for _, n := range c.nodes {
		n.get(path).want(t, http.StatusOK)
		n.get(path+"x").want(t, 400, "65537 bytes")
	}
	if rows := c.pages("/stores/latest/rows?limit=1", func() {}); len(rows) != 2 {
		t.Errorf("paged through %d rows, want 2", len(rows))
	}
}
