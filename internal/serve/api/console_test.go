package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestConsoleIsServedUnderAnyPrefix(t *testing.T) {
	c := start(t, patient)
	for _, n := range c.nodes {
		// A browser that leaves out the slash must end up where relative addresses work.
		request, err := http.NewRequest(http.MethodGet, n.url, nil)
		check(t, err)
		request.Header.Set("Accept", "text/html")
		page, err := http.DefaultClient.Do(request)
		check(t, err)
		page.Body.Close()
		policy := page.Header.Get("Content-Security-Policy")
		if at := strings.TrimSuffix(page.Request.URL.String(), "/"); page.StatusCode != 200 || at != n.url || !strings.Contains(policy, "default-src 'none'") {
			t.Errorf("%s led to %s: %s, with the policy %q", n.url, at, page.Status, policy)
		}
		n.get("/").want(t, 200, `src="console/main.js"`)
		script := n.get("/console/main.js").want(t, 200)
		n.get("/console/main.js", "If-None-Match", script.header.Get("ETag")).want(t, 304)
		n.get("/console/none.js").want(t, 404)
		n.get("/console/index.html").want(t, 404)
	}
	c.nodes[2].get("/stores", "Accept", "text/html").want(t, 200, `"stores"`)
}

func TestPipelineAndOwners(t *testing.T) {
	c := start(t, patient)
	n := c.nodes[0]
	n.get("/pipeline").want(t, 200,
		`{"name":"sales","kind":"stream","topic":"sales","from":[]`,
		`{"name":"hops","kind":"table","from":["sales"],"key_fields":["item"],"window":"hopping 1h every 30m","closes_after_ms":0`,
		`{"step":"aggregate","text":"items: count()"}`)
	for p := range int32(partitions) {
		n.get("/stores/totals/owner?key="+keyIn(p)).want(t, 200, fmt.Sprintf(`{"partition":%d,"owner":%q}`, p, c.nodes[p%3].url))
	}
	n.get("/stores/totals/owner").want(t, 400, "one key")
	n.get("/stores/totals/owner?key=a&key=b").want(t, 400, "one key")
}
