package plan

import (
	"slices"
	"testing"
)

func TestAFieldThatTheInputLacksIsWarnedOf(t *testing.T) {
	p, err := Parse("p.yaml", []byte(`
name: p
tables:
  shops: {topic: shops}
  hours: {topic: orders, group_by: shop, window: {tumbling: 1h}, aggregate: {total: sum(amount)}}
  days: {from: hours, group_by: shop, window: {tumbling: 1d}, aggregate: {total: sum(amount), most: max(amount)}}
  sound:
    from: hours
    join: {with: shops, by: shop, as: it}
    set: {net: total - it.fee}
    select: {net: net, at: window_start}
`), nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{`days reads the field "amount", which is always null there: its input has only shop, total, window_start, window_end`}
	if got := p.Warnings(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
