package api_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edge/edge/internal/serve/access"
	"github.com/edge/edge/internal/serve/api"
	"github.com/edge/edge/state"
)

const kiqrPipeline = `
name: shop
streams:
  sales: {topic: sales, time: time}
tables:
  latest: {topic: latest}
  counts: {from: sales, group_by: item, aggregate: {n: count()}}
  popular: {from: counts, where: n > 1}
  by_id: {from: sales, group_by: id, aggregate: {top: max(price)}}
  both: {from: sales, group_by: item, aggregate: {n: count(), top: max(price)}}
  windows: {from: sales, group_by: item, window: {tumbling: 1h}, aggregate: {n: count()}}
  visits: {from: sales, group_by: item, window: {session: 1h}, aggregate: {n: count()}}
`

const (
	serdes      = "org.apache.kafka.common.serialization.Serdes$"
	stringSerde = serdes + "StringSerde"
)

// awkwardKeys are keys in Base64 that a router may take apart, or for another route.
var awkwardKeys = []string{"Pz8/", "YT4+", "//////////8=", "", "count+8="}

func kiqrCluster(t *testing.T, o api.Options) *cluster {
	c := startPipeline(t, kiqrPipeline, o)
	for i, encoded := range awkwardKeys {
		key, err := base64.StdEncoding.DecodeString(encoded)
		check(t, err)
		n := fmt.Sprintf(`{"n":%d}`, i+1)
		c.put("counts", plain(string(key), n))
		c.put("windows", state.Row{ID: state.ID{Key: string(key)}, Time: hour, Value: n})
		c.put("visits", state.Row{ID: state.ID{Window: 1, Key: string(key)}, Time: 9, Value: n})
	}
	for i := range int64(3) {
		n := fmt.Sprintf(`{"n":%d}`, i+1)
		c.put("windows", state.Row{ID: state.ID{Window: i * hour, Key: "a"}, Time: (i + 1) * hour, Value: n})
		c.put("visits", state.Row{ID: state.ID{Window: 2 * i * hour, Key: "a"}, Time: 2*i*hour + 5, Value: n})
	}
	return c
}

// with spells serdes as Java's client does.
func with(key, value string) string {
	return "?keySerde=" + url.QueryEscape(serdes+key+"Serde") + "&valueSerde=" + url.QueryEscape(serdes+value+"Serde")
}

// wantKIQR checks the very bytes that each instance answers, with no redirect.
func (c *cluster) wantKIQR(path, body string) {
	c.t.Helper()
	for _, n := range c.nodes {
		got := n.send(direct, http.MethodGet, "/api/v1/"+path, "")
		if got.status != 200 || got.body != body || got.header.Get("Content-Type") != "application/json" {
			c.t.Errorf("%s/api/v1/%s:\n got %d %.300s\nwant %.300s", n.url, path, got.status, got.body, body)
		}
	}
}

func TestKIQRKeysInThePath(t *testing.T) {
	c := kiqrCluster(t, patient)
	for i, key := range awkwardKeys {
		value := base64.StdEncoding.EncodeToString([]byte{0, 0, 0, 0, 0, 0, 0, byte(i + 1)})
		for _, spelt := range []string{key, url.QueryEscape(key), strings.TrimRight(key, "=")} {
			c.wantKIQR("kv/counts/values/"+spelt+with("String", "Long"), `{"value":"`+value+`"}`)
			c.wantKIQR("window/windows/"+spelt+with("ByteArray", "Long")+"&from=0&to=0", `{"values":{"0":"`+value+`"}}`)
			c.wantKIQR("session/visits/"+spelt+with("String", "Long"), `{"values":[{"startMs":1,"endMs":9,"value":"`+value+`"}]}`)
		}
	}
}

func TestKIQRBodies(t *testing.T) {
	c := kiqrCluster(t, patient)
	c.put("by_id", plain("-1", `{"top":1.5}`), plain("2", `{"top":2}`), plain("10", `{"top":3000000000}`), plain("3", `{"top":null}`))
	c.put("latest", plain("a", `"hé"`), plain("b", `7`), plain("c", `{"n":1}`), plain("1.5", `true`), plain("007", `1`))
	c.put("both", plain("a", `{"item":"a","n":1,"top":2}`))
	c.put("popular", plain("a", `{"item":"a","n":2}`))
	text := func(s string) string { return `{"value":"` + base64.StdEncoding.EncodeToString([]byte(s)) + `"}` }
	for path, body := range map[string]string{
		"kv/counts/count": `{"count":5}`,
		"kv/by_id/values///////////8=" + with("Long", "Double"):    `{"value":"P/gAAAAAAAA="}`,
		"kv/by_id/values/AAAAAg==" + with("Integer", "Integer"):    `{"value":"AAAAAg=="}`,
		"kv/by_id/values/QCQAAAAAAAA=" + with("Double", "String"):  text("3000000000"),
		"kv/latest/values/P/gAAAAAAAA=" + with("Double", "String"): text("true"),
		"kv/latest/values/YQ==" + with("String", "String"):         text("hé"),
		"kv/latest/values/Yg==" + with("String", "Integer"):        `{"value":"AAAABw=="}`,
		"kv/latest/values/Yw==" + with("String", "ByteArray"):      text(`{"n":1}`),
		"kv/both/values/YQ==" + with("String", "String"):           text(`{"item":"a","n":1,"top":2}`),
		"kv/popular/values/YQ==" + with("String", "Integer"):       `{"value":"AAAAAg=="}`,

		"kv/counts" + with("String", "String"):                           `{"results":{"":"NA==","Pz8/":"MQ==","YT4+":"Mg==","count+8=":"NQ==","//////////8=":"Mw=="}}`,
		"kv/counts" + with("String", "String") + "&from=Pz8/&to=YT4+":    `{"results":{"Pz8/":"MQ==","YT4+":"Mg=="}}`,
		"kv/counts" + with("String", "String") + "&from=YT4%2B&to=Pz8/":  `{"results":{}}`,
		"kv/counts" + with("String", "String") + "&from=&to=&fresh=true": `{"results":{"":"NA=="}}`,
		// From 2 to 10, which as text is no range. And by their bytes, negative numbers come last.
		"kv/by_id" + with("Long", "String") + "&from=AAAAAAAAAAI=&to=AAAAAAAAAAo=": `{"results":{"AAAAAAAAAAo=":"MzAwMDAwMDAwMA==","AAAAAAAAAAI=":"Mg=="}}`,
		"kv/by_id" + with("Long", "String") + "&from=AAAAAAAAAAs=":                 `{"results":{"//////////8=":"MS41"}}`,

		"window/windows/YQ==" + with("String", "String") + "&from=1&to=7200000":             `{"values":{"3600000":"Mg==","7200000":"Mw=="}}`,
		"window/windows/eg==" + with("String", "String") + "&from=0&to=9223372036854775807": `{"values":{}}`,
		"session/visits/YQ==" + with("String", "String"): `{"values":[{"startMs":0,"endMs":5,"value":"MQ=="},` +
			`{"startMs":7200000,"endMs":7200005,"value":"Mg=="},{"startMs":14400000,"endMs":14400005,"value":"Mw=="}]}`,
		"session/visits/eg==" + with("String", "String"): `{"values":[]}`,
	} {
		c.wantKIQR(path, body)
	}

	n := c.nodes[0]
	n.get("/api/v1/kv/counts/values/eg=="+with("String", "Long")).want(t, 404, "no row")
	n.get("/api/v1/kv/by_id/values/AAAAAw=="+with("Integer", "Long")).want(t, 404, "no row")
	n.get("/api/v1/kv/count/count").want(t, 404, `did you mean "counts"?`)
	for path, words := range map[string]string{
		"kv/counts/values/YQ==":                                    "keySerde is missing",
		"kv/counts?keySerde=" + stringSerde:                        "valueSerde is missing",
		"kv/counts" + with("String", "UUID"):                       "LongSerde",
		"kv/counts/values/a_b-" + with("String", "Long"):           "Base64",
		"kv/counts/values/YQ==" + with("Long", "Long"):             "no key that LongSerde writes",
		"kv/counts/values/" + with("Long", "Long"):                 "no key that LongSerde writes",
		"kv/latest" + with("Long", "String"):                       `the key "007"`,
		"kv/by_id/values///////////8=" + with("Long", "Long"):      "1.5",
		"kv/by_id/values/AAAACg==" + with("Integer", "Integer"):    "3000000000",
		"kv/latest/values/Yw==" + with("String", "Long"):           "use StringSerde",
		"kv/windows/count":                                         "/api/v1/window/windows/KEY",
		"window/visits/YQ==" + with("String", "Long"):              "/api/v1/session/visits/KEY",
		"window/windows/YQ==" + with("String", "Long") + "&from=0": "from and to",
	} {
		n.get("/api/v1/"+path).want(t, 400, words)
	}
}

func TestKIQRAndSQLNeedEveryPartition(t *testing.T) {
	c := kiqrCluster(t, impatient)
	var rows []state.Row
	for i := range 9000 {
		rows = append(rows, plain(fmt.Sprint("k", i), "1"))
	}
	c.put("latest", rows...)
	n, all := c.nodes[0], "/api/v1/kv/latest"+with("String", "Long")
	if got := decode[struct{ Results map[string]string }](t, n.get(all)); len(got.Results) != len(rows) {
		t.Errorf("got %d of %d rows", len(got.Results), len(rows))
	}
	c.change(func() { delete(c.nodes[1].states, 1) })
	n.get(all).want(t, 503, "partition 1")
	n.get("/api/v1/kv/latest/count").want(t, 503, "partition 1")
	n.get("/api/v1/kv/latest/values/"+base64.StdEncoding.EncodeToString([]byte(keyIn(1)))+with("String", "Long")).want(t, 503, "partition 1")
	n.post("/sql", "SELECT count(*) FROM latest").want(t, 503, "partition 1")
	n.post("/sql", "SELECT value FROM latest WHERE key = '"+keyIn(2)+"'").want(t, 200, `[["1"]]`)
}

func TestKIQRAndSQLObeyRights(t *testing.T) {
	file := filepath.Join(t.TempDir(), "tokens.yaml")
	check(t, os.WriteFile(file, []byte("tokens:\n- {token: admin-0123456789abcdef, admin: true}\n- {token: reader-0123456789abcdef, read: [counts]}\n"), 0o600))
	options := patient
	var err error
	options.Guard, err = access.New(access.Config{TokensFile: file}, nil)
	check(t, err)
	n, reader := kiqrCluster(t, options).nodes[0], []string{"X-Api-Key", "reader-0123456789abcdef"}
	n.post("/sql", "SELECT 1").want(t, 401)
	n.post("/sql", "SELECT count(*) FROM counts", reader...).want(t, 200, "[[5]]")
	n.post("/sql", "SELECT * FROM counts WHERE key IN (SELECT key FROM visits)", reader...).want(t, 403)
	// A store that exists and a misspelling of it get the same answer.
	if got := n.post("/sql", "SELECT * FROM visit", reader...).want(t, 403); strings.Contains(got.body, "visits") {
		t.Errorf("a hidden store is named: %s", got.body)
	}
	n.get("/api/v1/kv/counts/values/Pz8/"+with("String", "Long"), reader...).want(t, 200)
	n.get("/api/v1/session/visits/Pz8/"+with("String", "Long"), reader...).want(t, 403)
}
