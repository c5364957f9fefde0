package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/edge/edge/routing"
)

// The proxy ends TLS, takes its own prefix off, and leads to one of two instances, which know nothing of it.
func TestBehindAnHTTPSProxy(t *testing.T) {
	t.Parallel()
	broker, twoPartitions := startBroker(t), strings.Replace(pipeline, "partitions: 1", "partitions: 2", 1)
	s := joinShop(t, twoPartitions, broker)
	joinShop(t, twoPartitions, broker)
	var keys [2]string
	for i := 0; keys[0] == "" || keys[1] == ""; i++ {
		key := fmt.Sprint("a/", i)
		keys[routing.PartitionOf(key, 2)] = key
	}
	s.send(t, sale(2, keys[0], "1")+sale(2, keys[1], "10")+sale(3, keys[0], "2")+sale(3, keys[1], "20"))

	inner, err := url.Parse(s.base)
	check(t, err)
	front := httptest.NewTLSServer(http.StripPrefix("/tools/live", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(inner) }}))
	t.Cleanup(front.Close)
	base := front.URL + "/tools/live"

	b := signedIn(t, base, "#/cluster")
	b.soon(t, ".instances .caption", "Owns 1 partition")
	for i, total := range []string{"3", "30"} {
		b.visit(t, "#/store?name=hourly&key="+url.QueryEscape(keys[i]))
		b.soon(t, "[aria-label=Total] td.right, .chip", keys[i]+"✕|"+total)
		b.sees(t, ".command", "'"+base+"/stores/hourly/rows?key=a%2F")
	}
	b.visit(t, "#/sql?query="+url.QueryEscape("SELECT sum(total) FROM hourly"))
	b.soon(t, "td", "33")
	b.expect(t, `document.querySelector('.brand img').naturalWidth > 0`, "true")

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, request := range b.requests {
		if !strings.HasPrefix(request, base+"/") {
			t.Errorf("the page asked for %s", request)
		}
	}
}
