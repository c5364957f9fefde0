package console_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
)

func TestARefreshLeavesTheUserAlone(t *testing.T) {
	t.Parallel()
	s := startShop(t, pipeline)
	s.send(t, sale(3, "#en.wikipedia", "1")+sale(3, "tea", "2"))
	b := signedIn(t, s.base, "#/store?name=hourly")

	// The focus stays on its key, even when new rows fill the page before it.
	b.sees(t, "td a", "tea")
	b.eval(t, `[...document.querySelectorAll('td a')].find((a) => a.textContent === 'tea').focus()`)
	var records string
	for i := range 30 {
		records += sale(3, fmt.Sprint("coffee", i), "1")
	}
	s.send(t, records)
	b.refresh(t)
	b.sees(t, ".pager", "32 rows")
	b.expect(t, `document.activeElement.closest('td a')?.textContent`, "tea")

	// Each letter comes just as the search for those before it begins.
	b.eval(t, `(async () => {
		document.getElementById('search').focus();
		for (const letter of '#en.wikipedia') {
			clock.tick(200);
			document.execCommand('insertText', false, letter);
			await clock.pass(0);
		}
	})()`)
	b.refresh(t)
	b.expect(t, `document.activeElement.value`, "#en.wikipedia")
	b.sees(t, ".pager", "1 row")

	b.visit(t, "#/sql?query=SELECT+1")
	b.sees(t, "td", "1")
	b.eval(t, `document.querySelector('[name=long]').click()`)
	b.eval(t, `((box) => { box.focus(); box.selectionStart = box.value.length; })(document.querySelector('textarea'))`)
	b.do(t, chromedp.KeyEvent(" + 41"))
	const editor = `[document.querySelector('textarea').value, document.querySelector('[name=long]').checked]`
	b.refresh(t)
	b.expect(t, editor, "SELECT 1 + 41,true")
	for _, away := range [][2]string{{"nav a[href='#/cluster']", "Partitions running"}, {".facts a", "32 rows"}} {
		b.click(t, away[0])
		b.sees(t, "main", away[1])
		b.eval(t, `history.back()`)
		b.sees(t, ".command", "'SELECT 1'")
		b.expect(t, editor, "SELECT 1 + 41,true")
	}

	// A draft that has run is a draft no longer.
	b.click(t, ".primary")
	b.sees(t, "td", "42")
	b.eval(t, `history.back()`)
	b.sees(t, ".command", "'SELECT 1'")
	b.expect(t, editor, "SELECT 1,false")
}
