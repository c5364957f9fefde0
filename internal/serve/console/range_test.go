package console_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

const visits = `
name: shop
partitions: 1
streams:
  sales: {topic: sales, time: at}
tables:
  minutes:
    from: sales
    where: amount > 0
    group_by: item
    window: {tumbling: 1m}
    aggregate: {total: sum(amount), prices: count_distinct(amount)}
  visits:
    from: sales
    group_by: item
    window: {session: 30m}
    aggregate: {n: count()}
  routes:
    from: sales
    group_by: [item, size]
    aggregate: {n: count()}
`

func saleAt(at time.Time, item, amount string) string {
	return fmt.Sprintf(`{"at":%d,"item":%q,"size":"big","amount":%s}`+"\n", at.UnixMilli(), item, amount)
}

func TestAQuietKeyLooksQuiet(t *testing.T) {
	t.Parallel()
	s := startShop(t, visits)
	now := time.Now().UTC().Truncate(time.Minute)
	ago := func(minutes int) time.Time { return now.Add(-time.Duration(minutes) * time.Minute) }
	records := saleAt(ago(182), "quiet", "1") + saleAt(ago(181), "quiet", "1") + saleAt(ago(45), "paused", "1") + saleAt(ago(20), "paused", "1")
	for minutes := 200; minutes >= 0; minutes -= 10 {
		records += saleAt(ago(minutes), "busy", "1")
	}
	s.send(t, records)

	b := signedIn(t, s.base, "#/store?name=minutes&range=15m")
	b.sees(t, "td a:not(.why)", "busy|busy")
	b.lacks(t, "main", "quiet", "paused")
	for _, choice := range []string{"key=quiet", "prefix=qui"} {
		b.visit(t, "#/store?name=minutes&range=15m&"+choice)
		b.refresh(t)
		b.sees(t, ".empty", "No rows in this range", "quiet was last seen 3h", ago(181).Format(time.DateTime))
		b.expect(t, `document.querySelectorAll('.chart, td').length`, "0")
	}
	b.click(t, ".empty a")
	b.sees(t, ".pager", "2 rows")

	// A line that has stopped ends short of the chart's right edge.
	b.visit(t, "#/store?name=minutes&range=1h&key=paused")
	b.sees(t, ".readout", "paused")
	b.expect(t, `document.querySelector('.chart circle').cx.baseVal.value < 0.7 * document.querySelector('.chart svg').viewBox.baseVal.width`, "true")

	// Both sessions began before the range. One has no record within it, but is still open.
	b.visit(t, "#/store?name=visits&range=15m")
	b.sees(t, "td a:not(.why)", "paused|busy")
	b.sees(t, "td.right", "2|21")
	b.sees(t, ".readout", "busy21")
	b.lacks(t, "main", "quiet")
	b.visit(t, "#/store?name=visits&range=15m&key=busy")
	b.sees(t, ".pager", "1 row")
	b.sees(t, "td", ago(200).Format(time.DateTime))
	b.visit(t, "#/store?name=visits&range=15m&key=quiet")
	b.sees(t, ".empty", "quiet was last seen 3h")
}

func TestFindingRows(t *testing.T) {
	t.Parallel()
	s := startShop(t, visits)
	day := time.Date(2015, 9, 12, 0, 0, 0, 0, time.UTC)
	long := strings.Repeat("long", 100)
	s.send(t, saleAt(day.Add(-time.Minute), "SFO", "100")+saleAt(day, "SFO", "0.1")+saleAt(day.Add(570*time.Minute), "SFO", "0.2")+
		saleAt(day.Add(1439*time.Minute), "SFO", "0.2")+saleAt(day.Add(24*time.Hour), "SFO", "1000")+saleAt(day, "Smith, J", "1")+saleAt(day, long, "1"))
	b := signedIn(t, s.base, "#/store?name=minutes")
	b.sees(t, ".heading", "where amount > 0")
	b.sees(t, ".plot .notice", "nothing newer than 2015-09-13 00:01:00 UTC")

	for _, c := range []struct{ from, to, total string }{
		{"2015-09-12", "2015-09-12", "0.5|2"},
		{"2015-09-12 09:30:00", "2015-09-12 9:30", "0.2|1"},
		{" 2015-09-12 09:30:00.001 UTC", "", "1000.2|2"},
		{"", "2015-09-12T02:00+02:00", "100.1|2"},
	} {
		b.visit(t, "#/store?name=minutes&key=SFO&range=custom&"+url.Values{"from": {c.from}, "to": {c.to}}.Encode())
		b.sees(t, "[aria-label=Total] td.right", c.total)
	}
	b.visit(t, "#/store?name=minutes&range=custom&from=teatime")
	b.sees(t, "[role=alert]", `from is "teatime"`)
	b.pass(t, 5*time.Second)
	if n := b.asked(t, "teatime"); n != "1" {
		t.Errorf("a refused request was sent %s times", n)
	}

	for _, c := range [][2]string{{"SFO,big", `["SFO","big"]`}, {"Smith, J", `["Smith, J","big"]`}, {"SFO, b", `["SFO","big"]`}, {`["Smi`, `["Smith, J","big"]`}} {
		b.visit(t, "#/store?name=routes&prefix="+url.QueryEscape(c[0]))
		b.sees(t, "td a:not(.why)", c[1])
		b.sees(t, ".pager", "1 row")
	}
	b.visit(t, "#/why?name=routes")
	b.sees(t, ".empty", "Name a key")
	b.eval(t, `document.getElementById('search').focus()`)
	b.do(t, chromedp.KeyEvent("SFO,big\r"))
	b.sees(t, "[aria-label=Row] td", "5")

	b.visit(t, "#/store?name=routes&prefix=long")
	b.sees(t, ".pager", "1 row")
	b.eval(t, `((box) => document.elementFromPoint(box.x + 40, box.y + 5).click())(document.querySelector('td a').getBoundingClientRect())`)
	b.sees(t, ".command", "key=%5B%22"+long)
}
