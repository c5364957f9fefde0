package api_test

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/state"
)

const customers = `
name: shop
streams:
  sales: {topic: sales, time: time, to: sold}
tables:
  latest: {topic: latest, index: [n]}
  pairs: {from: sales, group_by: [who, what], aggregate: {n: count()}}
  hourly: {from: sales, group_by: who, window: {tumbling: 1h}, aggregate: {n: count()}}
  visits: {from: sales, group_by: who, window: {session: 1h}, aggregate: {n: count()}}
`

var (
	annsKeys = []string{`["ann","a"]`, `["ann","b"]`, "ann"}
	// Each of these begins as one of Ann's does, or sorts between two of them.
	othersKeys = []string{`["anna","a"]`, `["an","n"]`, `["ann\",","a"]`, `["bob","ann"]`, "anna", "an", "bob", `["ann`}
)

// startCustomers gives each of Ann's rows n = 1, and the others' 777.
func startCustomers(t *testing.T, o api.Options) *cluster {
	c := startPipeline(t, customers, o)
	for _, table := range []string{"latest", "pairs", "hourly", "visits"} {
		for _, key := range slices.Concat(annsKeys, othersKeys) {
			row := plain(key, `{"n":777}`)
			if slices.Contains(annsKeys, key) {
				row.Value = `{"n":1}`
			}
			if table == "hourly" || table == "visits" {
				row.Window, row.Time = day0, day0+hour
			}
			if table != "pairs" || strings.HasSuffix(key, "]") {
				c.put(table, row)
			}
		}
	}
	return c
}

func keysOf(rows []row) (keys []string) {
	for _, r := range rows {
		keys = append(keys, r.Key)
	}
	return keys
}

func TestLeadingParts(t *testing.T) {
	c := startCustomers(t, patient)
	for path, want := range map[string][]string{
		"pairs/%s?part=ann":             annsKeys[:2],
		"pairs/%s?part=ann&part=b":      annsKeys[1:2],
		"latest/%s?part=ann":            annsKeys,
		"hourly/%s?part=ann":            annsKeys,
		"latest/%s?part=ann&part=a":     annsKeys[:1],
		"latest/%s?part=ann&prefix=a":   annsKeys[2:],
		"latest/%s?part=ann&from_key=a": annsKeys[2:],
		"latest/%s?part=ann&prefix=b":   nil,
	} {
		if got := keysOf(c.pages("/stores/"+fmt.Sprintf(path, "rows")+"&limit=1", func() {})); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
		c.nodes[1].get("/stores/"+fmt.Sprintf(path, "count")).want(t, 200, fmt.Sprintf(`{"count":%d}`, len(want)))
	}
}

const signingSecret = "0123456789abcdef0123456789abcdef"

func sign(t *testing.T, life time.Duration, claims jwt.MapClaims) string {
	claims["exp"] = time.Now().Add(life).Unix()
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(signingSecret))
	check(t, err)
	return token
}

func forCustomers(t *testing.T) api.Options {
	guard, err := access.New(access.Config{JWTSecret: signingSecret, CORSOrigins: []string{"https://App.example:443/"}}, nil)
	check(t, err)
	return api.Options{Guard: guard, Ingest: true, Patience: time.Minute}
}

// untilReady returns a watch's events up to the first `ready`, or any other answer.
func untilReady(t *testing.T, url string) (int, string) {
	resp, text := openWatch(t, url), ""
	defer resp.Body.Close()
	for lines := bufio.NewScanner(resp.Body); lines.Scan() && lines.Text() != "event: ready"; {
		if !strings.HasPrefix(lines.Text(), "id:") {
			text += lines.Text() + "\n"
		}
	}
	return resp.StatusCode, text
}

func TestOneCustomerAgainstAnotherOnEveryRoute(t *testing.T) {
	o := forCustomers(t)
	c := startCustomers(t, o)
	topic := &memoryTopic{}
	for _, key := range slices.Concat(othersKeys, annsKeys) {
		topic.add(0, key, map[bool]string{true: `{"n":1}`, false: `{"n":777}`}[slices.Contains(annsKeys, key)])
	}
	handler := api.New(withTopic{watched{c.nodes[0], make(scriptedLog)}, topic}, o)
	live := httptest.NewServer(handler)
	t.Cleanup(live.Close)
	const serdes = "?keySerde=" + stringSerde + "&valueSerde=" + stringSerde
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	bobsCursor := *decode[page](t, c.nodes[0].get("/stores/latest/rows?limit=1", "X-Api-Key",
		sign(t, time.Hour, jwt.MapClaims{"stores": []string{"*"}, "parts": []string{"bob"}}))).Next

	for name, test := range map[string]struct {
		claim any
		own   int // keys in latest
	}{"key": {"ann", 1}, "parts": {[]string{"ann"}, 3}} {
		token := sign(t, time.Hour, jwt.MapClaims{"stores": []string{"*"}, name: test.claim})
		count, tested := fmt.Sprintf(`{"count":%d}`, test.own), map[string]bool{}
		sum := url.QueryEscape("SELECT sum(value ->> 'n') FROM latest")
		// Each case is a route, a path or body, and a part of the answer or else the status of a refusal.
		for _, ask := range []struct {
			route, path string
			want        any
		}{
			{"GET /stores", "/stores", "latest"},
			{"GET /openapi.json", "/openapi.json", "paths"},
			{"GET /stores/{store}", "/stores/latest", "latest"},
			{"GET /stores/{store}/key/{key}", "/stores/latest/key/ann", `"n":1`},
			{"GET /stores/{store}/key/{key}", "/stores/hourly/key/ann?rollup=all", `"n":1`},
			{"GET /stores/{store}/key/{key}", "/stores/latest/key/anna", 403},
			{"GET /stores/{store}/key/{key}", "/stores/latest/key/absent", 403},
			{"GET /stores/{store}/key/{key}", "/stores/hourly/key/bob?rollup=all&stale=true", 403},
			{"GET /stores/{store}/key", "/stores/pairs/key?part=bob&part=ann", 403},
			{"GET /stores/{store}/key", "/stores/hourly/key?key=ann&key=bob&rollup=all", 403},
			{"GET /stores/{store}/owner", "/stores/latest/owner?key=ann", "owner"},
			{"GET /stores/{store}/owner", "/stores/latest/owner?key=bob", 403},
			{"GET /stores/{store}/rows", "/stores/latest/rows", `"ann"`},
			{"GET /stores/{store}/rows", "/stores/latest/rows?prefix=an&format=csv", "ann"},
			{"GET /stores/{store}/rows", "/stores/latest/rows?from_key=anna", `"rows":[]`},
			{"GET /stores/{store}/rows", "/stores/latest/rows?after=" + bobsCursor, `"ann"`},
			{"GET /stores/{store}/rows", "/stores/hourly/rows?rollup=all", fmt.Sprintf(`"n":%d}`, test.own)},
			{"GET /stores/{store}/rows", "/stores/latest/rows?key=ann&key=bob", 403},
			{"GET /stores/{store}/rows", "/stores/latest/rows?part=bob", 403},
			{"GET /stores/{store}/rows", "/stores/latest/rows?prefix=anna", 403},
			{"GET /stores/{store}/rows", "/stores/latest/rows?where.n=777", `"rows":[]`},
			{"GET /stores/{store}/count", "/stores/latest/count?where.n=1", count},
			{"GET /stores/{store}/count", "/stores/latest/count", count},
			{"GET /stores/{store}/count", "/stores/latest/count?key=bob", 403},
			{"GET /stores/{store}/watch", "/stores/latest/watch?", `"ann"`},
			{"GET /stores/{store}/watch", "/stores/latest/watch?key=bob", 403},
			{"GET /streams/{name}/watch", "/streams/sales/watch?start=earliest", `"ann"`},
			{"GET /streams/{name}/watch", "/streams/sales/watch?key=bob", 403},
			{"GET /sql", "/sql?query=" + sum, fmt.Sprintf("[[%d]]", test.own)},
			{"POST /sql", "SELECT count(*) FROM latest a JOIN latest b ON b.key IN ('bob', 'ann')", fmt.Sprintf("[[%d]]", test.own)},
			{"POST /sql", "SELECT * FROM latest WHERE key = 'bob' OR key > 'ann'", `"rows":[]`},
			{"GET /api/v1/kv/{store}", "/api/v1/kv/latest" + serdes, encoded("ann")},
			{"GET /api/v1/kv/{store}/count", "/api/v1/kv/latest/count", count},
			{"GET /api/v1/kv/{store}/values/{key}", "/api/v1/kv/latest/values/" + encoded("ann") + serdes, encoded(`{"n":1}`)},
			{"GET /api/v1/kv/{store}/values/{key}", "/api/v1/kv/latest/values/" + encoded("bob") + serdes, 403},
			{"GET /api/v1/window/{store}/{key}", "/api/v1/window/hourly/" + encoded("bob") + serdes + "&from=0&to=now", 403},
			{"GET /api/v1/session/{store}/{key}", "/api/v1/session/visits/" + encoded("bob") + serdes, 403},
		} {
			tested[ask.route] = true
			for _, n := range c.nodes {
				var got answer
				switch {
				case strings.HasSuffix(ask.route, "/watch"):
					got.status, got.body = untilReady(t, live.URL+ask.path+"&access_token="+token)
				case ask.route == "POST /sql":
					got = n.post("/sql", ask.path, "X-Api-Key", token)
				default:
					got = n.get(ask.path, "Authorization", "Bearer "+token)
				}
				body := got.body
				part, answered := ask.want.(string)
				if answered && (got.status != 200 || !strings.Contains(body, part)) || !answered && got.status != ask.want ||
					strings.Contains(body, `n":777`) || strings.Contains(body, `n"":777`) || strings.Contains(body, encoded(`{"n":777}`)) {
					t.Errorf("with %s, %s: got %d %s, want %v", name, ask.path, got.status, got.body, ask.want)
				}
			}
		}
		// Every other route, also one that is added later, refuses the token.
		routes, _ := handler.Routes()
		for _, route := range routes {
			if route[0] != http.MethodHead && !tested[route[0]+" "+route[1]] && holders(route[0], route[1]) != nil {
				if got := c.nodes[1].send(direct, route[0], strings.Replace(fillPath.Replace(route[1]), "totals", "latest", 1), "", "X-Api-Key", token); got.status != 403 && got.status != 401 {
					t.Errorf("with %s, %s: got %d %s", name, route, got.status, got.body)
				}
			}
		}
	}
	one := sign(t, time.Hour, jwt.MapClaims{"stores": []string{"pairs"}, "parts": []string{"ann", "b"}})
	c.nodes[0].get("/stores/pairs/count", "X-Api-Key", one).want(t, 200, `{"count":1}`)
	c.nodes[0].get("/stores/latest/count", "X-Api-Key", one).want(t, 403, "`stores`")
	c.nodes[0].post("/sql", "SELECT * FROM latest", "X-Api-Key", one).want(t, 403)
	c.nodes[0].get("/stores/pairs/count?access_token="+one).want(t, 401)
}

func TestACustomersWatchBringsOnlyTheirChangesUntilTheTokenExpires(t *testing.T) {
	o := forCustomers(t)
	w := watched{startPipeline(t, customers, o).nodes[0], make(scriptedLog)}
	server := httptest.NewServer(api.New(w, o))
	t.Cleanup(server.Close)
	token := sign(t, 3*time.Second, jwt.MapClaims{"stores": []string{"latest"}, "parts": []string{"ann"}})
	lines := bufio.NewScanner(openWatch(t, server.URL+"/stores/latest/watch?access_token="+token).Body) //nolint:bodyclose // openWatch does.
	rows := 0
	for number := int64(1); ; number++ {
		w.log <- partition.Stretch{Next: 4 * number, Commits: []partition.Commit{{Number: number, Next: 4*number - 1, Rows: map[string][]state.Row{
			"latest": {plain(`["ann","a"]`, "1"), plain(`["anna","a"]`, "777")},
		}}}}
		for lines.Scan() && !strings.Contains(lines.Text(), `"value"`) && !strings.Contains(lines.Text(), `"detail"`) {
			continue
		}
		if !strings.HasSuffix(lines.Text(), `"value":1}`) {
			break
		}
		rows++
		time.Sleep(100 * time.Millisecond) // the pace of the commits
	}
	if rows == 0 || !strings.Contains(lines.Text(), "expired") {
		t.Errorf("after %d rows: %s", rows, lines.Text())
	}
}

func TestPagesOfAnAllowedOrigin(t *testing.T) {
	c := startCustomers(t, forCustomers(t))
	token := sign(t, time.Hour, jwt.MapClaims{"stores": []string{"latest"}, "key": "ann"})
	for origin, allowed := range map[string]bool{"https://app.example": true, "http://app.example": false, "https://app.example.org": false, "null": false} {
		shared := func(a answer) answer {
			t.Helper()
			if got := a.header.Get("Access-Control-Allow-Origin"); got != map[bool]string{true: origin}[allowed] || !slices.Contains(a.header.Values("Vary"), "Origin") {
				t.Errorf("%s: %v", origin, a.header)
			}
			return a
		}
		page := []string{"Origin", origin, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "cors"}
		for _, n := range c.nodes {
			preflight := shared(n.send(direct, "OPTIONS", "/sql", "", append(page, "Access-Control-Request-Method", "POST", "Access-Control-Request-Headers", "authorization")...))
			got := shared(n.send(direct, "GET", "/stores/latest/rows", "", append(page, "X-Api-Key", token)...))
			if !allowed {
				got.want(t, 403, "--cors-origin")
				continue
			}
			got.want(t, 200, "ann")
			shared(n.send(direct, "GET", "/stores/latest/rows", "", page...)).want(t, 401)
			if preflight.header.Get("Access-Control-Allow-Headers") != "authorization" || !strings.Contains(got.header.Get("Access-Control-Expose-Headers"), "Edge-Lag") {
				t.Errorf("got %v and %v", preflight.header, got.header)
			}
		}
	}
}
