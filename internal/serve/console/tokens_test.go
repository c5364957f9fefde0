package console_test

import (
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// A host other than loopback, over plain HTTP, gets neither Sec-Fetch-Site nor the browser's newer APIs.
func TestWeakTokensOnAnotherHost(t *testing.T) {
	t.Parallel()
	s := startShop(t, pipeline)
	s.send(t, sale(3, htmlKey, "7")+sale(0, "too late", "5")+sale(3, "tea", `"<b>much</b>"`))
	b := openBrowser(t, strings.Replace(s.base, "127.0.0.1", "edge.test", 1))
	b.do(t, chromedp.Navigate(b.base))
	signIn := func(token string) {
		t.Helper()
		b.sees(t, "h1", "needs a token")
		b.eval(t, `document.getElementById('token').value = %s`, token)
		b.click(t, ".gate .primary")
	}
	shows := func(hidden []string, views ...[]string) {
		t.Helper()
		for _, view := range views {
			b.visit(t, view[0])
			page := b.sees(t, "#app", view[1:]...)
			for _, word := range hidden {
				if strings.Contains(page, word) {
					t.Errorf("%s shows %q: %s", view[0], word, page)
				}
			}
			if n := b.eval(t, `document.querySelectorAll('main img').length`); n != "0" {
				t.Errorf("%s has %s images", view[0], n)
			}
		}
	}

	signIn("writer")
	b.sees(t, ".gate [role=alert]", "`read` for a store")

	signIn("one-store")
	shows([]string{"sales", "unused", "too late", "much"},
		[]string{"#/store", htmlKey, "the token hides some upstream"},
		[]string{"#/store?name=wide", "not among those that you may read"},
		[]string{"#/store?name=" + url.QueryEscape(htmlKey), htmlKey + " is not among"},
		[]string{"#/why?key=" + url.QueryEscape(htmlKey), "The window closes", "does not read every node upstream"},
		[]string{"#/pipeline", "Shown to a token that reads all its inputs"},
		[]string{"#/rejected", "shown only to a token that reads everything upstream"},
		[]string{"#/cluster", "1 of 1"},
		[]string{"#/sql?query=" + url.QueryEscape(`SELECT key AS "<img src=y>", total FROM hourly`), "<img src=y>", htmlKey},
		[]string{"#/sql?query=" + url.QueryEscape(`SELECT * FROM "<img src=z>"`), `may not read a store "<img src=z>"`},
	)

	b.click(t, "footer .tools button:last-child")
	signIn("one-stream")
	shows([]string{"hourly", "unused", htmlKey},
		[]string{"#/store", "There are no stores"},
		[]string{"#/why", "no such store"},
		[]string{"#/sql", "SELECT 1"},
		[]string{"#/pipeline", "What sales does"},
	)

	// A token that is withdrawn takes what it showed with it.
	check(t, os.WriteFile(s.tokens, []byte("tokens: []"), 0o600))
	if page := b.sees(t, "#app", "not one that this instance knows"); strings.Contains(page, "sales") {
		t.Errorf("the page still says: %s", page)
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	for _, complaint := range b.complaints {
		if !strings.Contains(complaint, "status of 4") {
			t.Errorf("the browser complains: %s", complaint)
		}
	}
}
