package console_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/edge/edge/internal/test/clustertest"
)

// browser is a tab of Chromium. It notes each request, and each complaint of the page.
type browser struct {
	ctx  context.Context
	base string

	mu         sync.Mutex
	requests   []string
	complaints []string
}

// chromium is the one browser of all tests, as it takes longer to start than most of them do.
var chromium context.Context

func TestMain(m *testing.M) {
	ctx, quit := chromedp.NewExecAllocator(context.Background(), chromiumOptions()...)
	defer quit()
	chromium, quit = chromedp.NewContext(ctx)
	defer quit()
	m.Run()
}

var startChromium = sync.OnceValue(func() error { return chromedp.Do(chromium) })

func findChromium() string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

func chromiumOptions() []chromedp.ExecAllocatorOption {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium()), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.StartTimeout(time.Minute),
		chromedp.IgnoreCertErrors, // It reaches only the tests' own servers.
		chromedp.Flag("host-resolver-rules", "MAP edge.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium refuses root otherwise.
	}
	for _, flag := range []string{"disable-quic", "disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage", "no-proxy-server"} {
		options = append(options, chromedp.Flag(flag, true))
	}
	return options
}

func openBrowser(t *testing.T, base string) *browser {
	if findChromium() == "" {
		t.Skip("Chromium is not installed")
	}
	check(t, startChromium())
	ctx, closeTab := chromedp.NewContext(chromium)
	t.Cleanup(closeTab)
	check(t, chromedp.Do(ctx, chromedp.EmulateViewport(1280, 900)))
	// Each tab is visible and has the focus, though several are open.
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	check(t, err)

	b := &browser{ctx: ctx, base: base}
	check(t, chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			b.note(&b.requests, sent.Request.URL)
		}
	}))
	messages := chromedp.Console(ctx)
	go func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.Type != "debug" {
				b.note(&b.complaints, message.Text)
			}
		}
	}()
	return b
}

//go:embed testdata/clock.js
var clock string

// signedIn opens a view of the console, in which time passes only through [browser.pass].
func signedIn(t *testing.T, base, hash string) *browser {
	b := openBrowser(t, base)
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: clock})
	check(t, err)
	b.do(t, chromedp.Navigate(base+"/"+hash))
	b.sees(t, "h1", "needs a token")
	b.do(t, chromedp.KeyEvent(token+"\r"))
	b.sees(t, "main h1")
	t.Cleanup(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		for _, complaint := range b.complaints {
			if !strings.Contains(complaint, "responded with a status of") {
				t.Errorf("the browser complains: %s", complaint)
			}
		}
	})
	return b
}

// pass lets the page's time go by, and every request be answered at once.
func (b *browser) pass(t *testing.T, d time.Duration) {
	t.Helper()
	b.eval(t, fmt.Sprintf(`clock.pass(%d)`, d.Milliseconds()))
}

// refresh waits until the page has read everything again.
func (b *browser) refresh(t *testing.T) {
	t.Helper()
	b.pass(t, 1500*time.Millisecond)
}

func (b *browser) note(list *[]string, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	*list = append(*list, text)
}

func (b *browser) do(t *testing.T, steps ...chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, time.Minute)
	defer cancel()
	check(t, chromedp.Do(ctx, steps...))
}

// eval returns the value of a script, once it is settled, as text.
func (b *browser) eval(t *testing.T, format string, texts ...string) string {
	t.Helper()
	var literals []any
	for _, text := range texts {
		literal, err := json.Marshal(text)
		check(t, err)
		literals = append(literals, literal)
	}
	script := "(async () => String(await (" + fmt.Sprintf(format, literals...) + ")))()"
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))
	check(t, err)
	return result
}

func (b *browser) visit(t *testing.T, hash string) { b.eval(t, `location.hash = %s`, hash) }

const textOf = `[...document.querySelectorAll(%s)].map((e) => e.textContent).join('|')`

// sees waits until the elements of a selector hold all the texts, and returns their whole text.
func (b *browser) sees(t *testing.T, selector string, texts ...string) (found string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the page says: %s", b.eval(t, `document.body.innerText`))
		}
	}()
	clustertest.Eventually(t, fmt.Sprintf("%s holds %q", selector, texts), func() bool {
		found = b.eval(t, textOf, selector)
		for _, text := range texts {
			if !strings.Contains(found, text) {
				return false
			}
		}
		return found != ""
	})
	return found
}

// soon is sees, while the page goes on refreshing.
func (b *browser) soon(t *testing.T, selector, text string) {
	t.Helper()
	clustertest.Eventually(t, fmt.Sprintf("%s holds %q", selector, text), func() bool {
		b.refresh(t)
		return strings.Contains(b.eval(t, textOf, selector), text)
	})
}

// lacks checks that the elements of a selector hold none of the texts.
func (b *browser) lacks(t *testing.T, selector string, texts ...string) {
	t.Helper()
	found := b.eval(t, textOf, selector)
	for _, text := range texts {
		if strings.Contains(found, text) {
			t.Errorf("%s holds %q: %s", selector, text, found)
		}
	}
}

// expect checks the value of a script.
func (b *browser) expect(t *testing.T, script, want string) {
	t.Helper()
	if got := b.eval(t, script); got != want {
		t.Errorf("%s is %q, want %q", script, got, want)
	}
}

// asked counts the requests so far whose address holds text.
func (b *browser) asked(t *testing.T, text string) string {
	t.Helper()
	return b.eval(t, `clock.requests.filter((url) => url.includes(%s)).length`, text)
}

func (b *browser) click(t *testing.T, selector string) {
	t.Helper()
	b.sees(t, selector)
	b.eval(t, `document.querySelector(%s).click()`, selector)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
