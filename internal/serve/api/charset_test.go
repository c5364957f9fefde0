package api_test

import (
	"testing"

	"github.com/edge/edge/internal/serve/api"
)

func TestABodyIsReadInItsCharset(t *testing.T) {
	c := start(t, api.Options{Ingest: true})
	const body = "city\n\xcc\xee\xf1\xea\xe2\xe0\n"
	c.nodes[0].post("/topics/sales", body, "Content-Type", "text/csv").want(t, 400, "charset")
	c.nodes[0].post("/topics/sales", body, "Content-Type", "text/csv; charset=klingon").want(t, 400, "unknown encoding")
	c.nodes[0].post("/topics/sales", body, "Content-Type", `text/csv; charset="Windows-1251"`).want(t, 200, `{"accepted":1}`)
	if got := locked(c, func() string { return string(c.appended[0].Value) }); got != `{"city":"Москва"}` {
		t.Errorf("appended %s", got)
	}
}
