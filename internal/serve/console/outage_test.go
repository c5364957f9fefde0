package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"
)

func TestTheLightFollowsAnOutage(t *testing.T) {
	t.Parallel()
	s := startShop(t, pipeline)
	s.send(t, sale(3, "tea", "1"))
	b := signedIn(t, s.base, "#/cluster")
	b.sees(t, ".instances .badge", "up")
	b.refresh(t)

	// What is sent meanwhile is never answered, so the page has to ask again.
	b.eval(t, `clock.frozen = true`)
	b.pass(t, 5*time.Second)
	b.sees(t, ".health", "Not connected")
	b.sees(t, ".instances .badge", "unknown")
	b.lacks(t, "main .badge", "up", "running")

	b.visit(t, "#/sql?query=SELECT+key+FROM+hourly")
	b.sees(t, "h1", "SQL")
	b.pass(t, 32*time.Second)
	b.sees(t, "[role=alert]", "is not responding")
	b.eval(t, `clock.frozen = false`)
	b.pass(t, 5*time.Second)
	b.sees(t, ".health", "All partitions running")
	b.sees(t, "td", "tea")
	b.lacks(t, "main", "is not responding")

	ran := b.asked(t, "/sql")
	b.pass(t, 5*time.Second)
	if again := b.asked(t, "/sql"); again != ran {
		t.Errorf("a statement that has its result went on running: %s times, then %s", ran, again)
	}

	// A row that can't be read is not a row that doesn't exist.
	s.tamper(func(w http.ResponseWriter, r *http.Request, instance http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/rows") {
			refuse(w, http.StatusServiceUnavailable, `{"detail":"cut off from Kafka"}`)
			return
		}
		instance.ServeHTTP(w, r)
	})
	b.visit(t, "#/why?name=hourly&key=tea")
	b.sees(t, "main", "cut off from Kafka", "Can it still change?unknown")
	s.tamper(nil)
	b.refresh(t)
	b.sees(t, "main", "Can it still change?open")
}

func refuse(w http.ResponseWriter, status int, problem string) {
	w.WriteHeader(status)
	_, _ = w.Write([]byte(problem)) // The test notices if the page doesn't get it.
}
