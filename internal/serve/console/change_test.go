package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

const oneStore = `
name: shop
partitions: 1
streams:
  sales: {topic: sales, time: at}
tables:
  %s:
    from: sales
    group_by: item
    %s
    aggregate: {%s: sum(amount)}
`

func TestThePageFollowsRestarts(t *testing.T) {
	t.Parallel()
	const hourly = "window: {tumbling: 1h}"
	s := startShop(t, fmt.Sprintf(oneStore, "first", hourly, "total"))
	s.send(t, saleAt(time.Now(), "tea", "1"))
	b := signedIn(t, s.base, "")
	b.sees(t, "td", "tea")

	// The page's time stands still meanwhile, so it sees no outage, and each group has the same generation.
	restart := func(store, window, field, records string) {
		t.Helper()
		s.run(t, fmt.Sprintf(oneStore, store, window, field), startBroker(t))
		s.send(t, records)
		b.refresh(t)
	}
	restart("first", hourly, "total", sale(3, "older", "2"))
	b.sees(t, "td", "older|2015-09-12 03:00:00")
	restart("first", hourly, "revenue", sale(3, "older", "3"))
	b.sees(t, "th, td.right", "revenue||3")
	restart("first", "", "revenue", sale(3, "plain", "4"))
	b.sees(t, ".bars", "plain4")
	restart("second", hourly, "n", sale(3, "other", "5"))
	b.sees(t, "h1, .readout", "second", "other5")
	b.lacks(t, "nav", "first")
	b.visit(t, "#/store?name=first")
	b.sees(t, ".empty", "no such store", "renamed")
}

// withBackfill adds one to the status, and has rows answer as it asks.
func withBackfill(backfill string, rows proxy) proxy {
	return func(w http.ResponseWriter, r *http.Request, instance http.Handler) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/status"):
			status := httptest.NewRecorder()
			instance.ServeHTTP(status, r)
			fmt.Fprint(w, strings.TrimSuffix(strings.TrimSpace(status.Body.String()), "}"), `,"backfills":[{"node":"hourly",`, backfill, "}]}")
		case strings.HasSuffix(r.URL.Path, "/rows"):
			rows(w, r, instance)
		default:
			instance.ServeHTTP(w, r)
		}
	}
}

// withHeader overrules the instance in one header of every answer.
func withHeader(name, value string) proxy {
	return func(w http.ResponseWriter, r *http.Request, instance http.Handler) {
		answer := httptest.NewRecorder()
		instance.ServeHTTP(answer, r)
		w.Header().Set(name, value)
		w.WriteHeader(answer.Code)
		fmt.Fprint(w, answer.Body)
	}
}

func TestPartialNumbersAreMarked(t *testing.T) {
	t.Parallel()
	s := startShop(t, pipeline)
	s.send(t, sale(3, "tea", "1"))
	b := signedIn(t, s.base, "#/store?name=hourly")
	b.sees(t, "td", "tea")

	const filling = `"read":430,"total":1000,"seconds_left":95,"rebuild":false`
	s.tamper(withBackfill(filling, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		refuse(w, http.StatusServiceUnavailable, `{"detail":"not yet","code":"backfilling","backfill":{`+filling+`}}`)
	}))
	b.refresh(t)
	b.sees(t, "main", "being backfilled", "43%: 430 of 1000 records, about 1m 35s left")
	b.sees(t, "nav", "hourly43%")
	b.lacks(t, "main", "tea")
	for _, view := range []string{"#/cluster", "#/pipeline?node=hourly"} {
		b.visit(t, view)
		b.refresh(t)
		b.sees(t, ".facts", "backfilling", "1m 35s left")
	}

	s.tamper(withBackfill(`"read":0,"total":0,"seconds_left":null,"rebuild":true,"problem":"offsets are gone"`, func(w http.ResponseWriter, r *http.Request, instance http.Handler) {
		if r.URL.Query().Has("after") {
			refuse(w, http.StatusGone, `{"detail":"start again","code":"cursor_expired"}`)
			return
		}
		instance.ServeHTTP(w, r)
	}))
	b.visit(t, "#/store?name=hourly&after=old")
	b.refresh(t)
	b.sees(t, "main", "being rebuilt", "0%", "time left not known", "offsets are gone", "its first rows again", "tea")

	s.tamper(withHeader("Edge-Lag", "18882"))
	b.refresh(t)
	b.sees(t, ".alerts", "far behind", "18882 records")
	b.lacks(t, "#app", "rebuilt", "0%")
	s.tamper(withHeader("Edge-Cut", "2026-03-01T12:00:00.000Z"))
	b.refresh(t)
	b.sees(t, ".alerts", "the snapshot of 2026-03-01 12:00:00 UTC")
	b.lacks(t, ".alerts", "far behind")
	s.tamper(withHeader("Edge-Snapshots", "2026-03-01T12:00:00.000Z/2026-03-01T12:05:00.000Z"))
	b.refresh(t)
	b.sees(t, ".alerts", "between 2026-03-01 12:00:00 and 2026-03-01 12:05:00 UTC")
	s.tamper(withHeader("Edge-Lag", "74"))
	b.refresh(t)
	b.expect(t, `document.querySelector('.alerts').textContent`, "")
}
