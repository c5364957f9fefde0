package console_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

// cutOff lists the numbers and axis labels that are partly outside the screen, or outside a box that hides them.
const cutOff = `[...document.querySelectorAll('.number, .chart text')].filter((number) => {
	const range = document.createRange();
	range.selectNodeContents(number);
	const { left, right } = range.getBoundingClientRect();
	for (let box = number.parentElement; box; box = box.parentElement) {
		const edges = box.getBoundingClientRect();
		const hides = box === document.body || getComputedStyle(box).overflowX !== 'visible';
		if (hides && (left < edges.left - 1 || right > edges.right + 1)) return true;
	}
	return false;
}).map((number) => number.textContent)`

func TestAPhoneShowsWholeNumbers(t *testing.T) {
	t.Parallel()
	s := startShop(t, pipeline+`
  totals:
    from: sales
    group_by: item
    aggregate: {total: sum(amount), least: min(amount), most: max(amount), n: count()}
`)
	vast := "-" + strings.Repeat("123456789", 4)
	s.send(t, sale(3, "most", "9223372036854775807")+sale(3, "least", "-9223372036854775808")+sale(3, "tea", "1")+sale(3, "vast", vast))
	b := signedIn(t, s.base, "")
	b.do(t, chromedp.EmulateViewport(390, 800))
	for _, view := range [][2]string{
		{"#/store?name=hourly", ".readout"},
		{"#/store?name=totals", ".bars"},
		{"#/store?name=hourly&key=vast", "[aria-label=Total]"},
		{"#/why?name=totals&key=vast", "[aria-label=Row]"},
		{"#/sql?query=" + url.QueryEscape("SELECT key, total FROM totals"), ".bars"},
	} {
		b.visit(t, view[0])
		b.sees(t, view[1], vast)
		b.refresh(t)
		if cut := b.eval(t, cutOff); cut != "" {
			t.Errorf("%s cuts off %s", view[0], cut)
		}
	}
	b.expect(t, `getComputedStyle(document.querySelector('td.right'), '::before').content`, `"total"`)

	// The legend beside a desktop's chart has one line for any 64-bit number.
	b.do(t, chromedp.EmulateViewport(1280, 900))
	b.visit(t, "#/store?name=hourly&key=least")
	b.sees(t, ".beside .readout", "-9223372036854775808")
	b.expect(t, `new Set([...document.querySelector('.readout .number').children].map((group) => group.offsetTop)).size`, "1")
}
