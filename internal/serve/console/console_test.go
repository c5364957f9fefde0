package console_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

const pipeline = `
name: shop
partitions: 1
streams:
  sales: {topic: sales, time: at, grace: 1m}
tables:
  hourly:
    from: sales
    where: item != "bulk"
    group_by: item
    window: {tumbling: 1h}
    aggregate:
      total: sum(amount)
  wide:
    from: sales
    where: item == "bulk"
    group_by: serial
    window: {tumbling: 1h}
    aggregate:
      total: sum(amount)
  unused:
    from: sales
    where: item == "none"
    group_by: item
    aggregate:
      n: count()
`

const (
	token   = "a-token-for-the-console"
	htmlKey = `<img src=x onerror=alert(1)> it's "$HOME" #1&`
)

const tokensFile = `
tokens:
  - {token: one-store, read: [hourly]}
  - {token: one-stream, read: [sales]}
  - {token: writer, write: [sales]}
`

func sale(hour int, item, amount string) string {
	return fmt.Sprintf(`{"at":"2015-09-12T%02d:30:00Z","item":%q,"amount":%s}`+"\n", hour, item, amount)
}

// paste runs the view's curl command in a shell.
func paste(t *testing.T, b *browser, want string) {
	t.Helper()
	command := b.sees(t, ".command code")
	if strings.Contains(command, token) {
		t.Errorf("the token shows in %s", command)
	}
	if _, err := exec.LookPath("curl"); err != nil {
		return
	}
	shell := exec.Command("sh", "-c", command+" --silent --noproxy '*'")
	shell.Env = append(os.Environ(), "EDGE_TOKEN="+token)
	if answer, err := shell.CombinedOutput(); err != nil || !strings.Contains(string(answer), want) {
		t.Errorf("%s gave %s (%v), which lacks %s", command, answer, err, want)
	}
}

func TestInABrowser(t *testing.T) {
	t.Parallel()
	s := startShop(t, pipeline)
	records := sale(1, "tea", "0.1") + sale(1, "tea", "0.2") + sale(2, "tea", "12345678901234567.891") +
		sale(3, "a neighbour", "9007199254740992") + sale(3, htmlKey, "9007199254740993") + sale(0, htmlKey, "5")
	for serial := range 2500 {
		records += fmt.Sprintf(`{"at":"2015-09-12T03:30:00Z","item":"bulk","serial":"s%04d","amount":%[1]d}`+"\n", serial)
	}
	s.send(t, records)
	b := openBrowser(t, s.base)
	step := func(name string, run func(t *testing.T)) {
		if !t.Run(name, run) {
			t.FailNow() // Each step starts where the last one ended.
		}
	}

	step("asks for a token", func(t *testing.T) {
		b.do(t, chromedp.Navigate(s.base))
		b.sees(t, "h1", "needs a token")
		b.do(t, chromedp.KeyEvent("no\r"))
		b.sees(t, ".gate [role=alert]")
		b.eval(t, `document.getElementById('token').value = %s`, token)
		b.do(t, chromedp.KeyEvent("\r"))
		b.sees(t, ".chart", "2015-09-12 03:00:00", "still open")
	})
	step("keeps texts as text and numbers exact", func(t *testing.T) {
		b.visit(t, "#/store?name=hourly&sort=-3")
		b.sees(t, "td.right", "12345678901234567.891|9007199254740993|9007199254740992|0.3")
		b.sees(t, "td a", htmlKey)
		b.sees(t, ".readout", htmlKey, "9007199254740993")
		if n := b.eval(t, `document.querySelectorAll('main img').length`); n != "0" {
			t.Errorf("a key made %s images", n)
		}
	})
	step("works by keyboard, and is live", func(t *testing.T) {
		b.eval(t, `document.querySelector('.chart svg').focus()`)
		b.do(t, chromedp.KeyEvent(kb.ArrowLeft))
		b.sees(t, ".readout", "02:00:00", "12345678901234567.891")
		// KeyEvent would type the slash even though the page takes it.
		b.eval(t, `document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: '/', bubbles: true }))`)
		b.do(t, chromedp.KeyEvent("te"))
		b.sees(t, ".command", "prefix=te&")
		b.sees(t, ".pager", "2 rows")
		s.send(t, sale(3, "tea", "77"))
		b.sees(t, "td.right", "77")
		if typed := b.eval(t, `document.activeElement.value`); typed != "te" {
			t.Errorf("after a refresh the focused element holds %q", typed)
		}
	})
	step("explains a number", func(t *testing.T) {
		b.visit(t, "#/store?name=hourly&key="+url.QueryEscape(htmlKey))
		b.sees(t, ".command", "key=%3Cimg")
		paste(t, b, "9007199254740993")
		b.click(t, "a.why")
		b.sees(t, "main", "closes when the watermark reaches 2015-09-12 04:00:00", "31m of event time",
			"partition 0 of the topic sales", "/under/edge", "mentions the key", "raise grace")
		b.visit(t, "#/why?name=hourly&key=tea&window=2015-09-12T01:00:00Z")
		b.sees(t, "main", "0.3", "which closed this window")
	})
	step("reads a large store in parts", func(t *testing.T) {
		b.visit(t, "#/store?name=wide")
		b.sees(t, "main", "2,000 rows of a larger store")
		b.click(t, ".card > header .button")
		b.sees(t, "main", "500 rows", "s2000")
	})
	step("runs SQL", func(t *testing.T) {
		b.visit(t, "#/sql?query="+url.QueryEscape("SELECT key, total\nFROM hourly WHERE key LIKE '<img%it''s%'"))
		b.sees(t, "td", htmlKey+"|9007199254740993")
		paste(t, b, "9007199254740993")
		b.eval(t, `document.querySelector('textarea').value = 'SELECT * FROM hourli'`)
		b.click(t, ".primary")
		b.sees(t, "[role=alert]", "hourly")
	})
	step("shows every view, also on a phone", func(t *testing.T) {
		b.do(t, chromedp.EmulateViewport(375, 700))
		for _, view := range [][]string{
			{"#/pipeline", ".node", "sales", "hourly", "1rejected"},
			{"#/cluster", "main", "1 of 1", "running"},
			{"#/rejected", ".rejections", "late", "<img src=x"},
			{"#/rejected?reason=future", ".empty", "Nothing here"},
			{"#/store?name=hourly", ".chart", htmlKey},
			{"#/store?name=unused", ".empty", "No rows yet"},
			{"#/store?name=none", ".empty", "no such store"},
			{"#/nowhere", ".empty", "no such page"},
		} {
			b.visit(t, view[0])
			b.sees(t, view[1], view[2:]...)
			if b.eval(t, `document.documentElement.scrollWidth > innerWidth`) != "false" {
				t.Errorf("%s is wider than the screen", view[0])
			}
		}
	})
	step("outlasts an outage, and rests while hidden", func(t *testing.T) {
		s.tamper(badGateway)
		b.visit(t, "#/cluster")
		b.sees(t, "[role=alert]", "502", "from before")

		// A new question is otherwise asked at once, within its hashchange event.
		asked := b.eval(t, `new Promise((resolve) => {
			const real = fetch;
			let calls = 0;
			window.fetch = (...args) => { calls++; return real(...args); };
			Object.defineProperty(document, 'hidden', { value: true, configurable: true });
			document.dispatchEvent(new Event('visibilitychange'));
			addEventListener('hashchange', () => resolve(calls));
			location.hash = '#/store?name=hourly';
		})`)
		if asked != "0" {
			t.Errorf("a hidden tab made %s requests", asked)
		}
		s.tamper(nil)
		b.eval(t, `delete document.hidden && document.dispatchEvent(new Event('visibilitychange'))`)
		b.sees(t, ".health", "All partitions running")
		b.sees(t, ".chart", "tea")
	})

	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requests) == 0 || len(b.complaints) == 0 {
		t.Error("the browser's requests and refusals went unheard")
	}
	for _, request := range b.requests {
		if !strings.HasPrefix(request, b.base) || strings.Contains(request, token) {
			t.Errorf("the page asked for %s", request)
		}
	}
	for _, complaint := range b.complaints {
		// The steps above provoke these three.
		if !strings.Contains(complaint, "status of 401") && !strings.Contains(complaint, "status of 404") && !strings.Contains(complaint, "status of 502") {
			t.Errorf("the browser complains: %s", complaint)
		}
	}
}
