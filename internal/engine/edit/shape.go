package edit

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const aggregatePart = "aggregate "

// compare lists the changes of shape that a node's rows can't take, and the
// aggregates that it gains and loses.
func (e *Entry) compare(node string, shape map[string]string) (refused, gained, lost []string) {
	if len(e.Shape) == 0 {
		return nil, nil, nil
	}
	parts := slices.Concat(slices.Collect(maps.Keys(e.Shape)), slices.Collect(maps.Keys(shape)))
	slices.Sort(parts)
	for _, part := range slices.Compact(parts) {
		was, had := e.Shape[part]
		is, has := shape[part]
		name, isAggregate := strings.CutPrefix(part, aggregatePart)
		switch {
		case had == has && was == is:
		case isAggregate && !has:
			lost = append(lost, name)
		case isAggregate && !had && slices.Contains(e.Retired, name):
			refused = append(refused, fmt.Sprintf("rows of %s still hold an earlier aggregate %s, so the new one needs another name", node, name))
		case isAggregate && !had:
			gained = append(gained, name)
		default:
			refused = append(refused, fmt.Sprintf("the %s of %s was %s, and is now %s", part, node, quoted(was), quoted(is)))
		}
	}
	return refused, gained, lost
}

// reshape takes on a shape that compare has accepted.
func (e *Entry) reshape(shape map[string]string, now int64) {
	_, gained, lost := e.compare("", shape)
	for _, name := range gained {
		if e.AggregatesSince == nil {
			e.AggregatesSince = map[string]int64{}
		}
		e.AggregatesSince[name] = now
	}
	for _, name := range lost {
		delete(e.AggregatesSince, name)
	}
	if len(e.Shape) == 0 && len(shape) > 0 {
		e.Since = now
	}
	e.Shape, e.Retired = shape, append(e.Retired, lost...)
}

// serial is what an identity has after the name.
var serial = regexp.MustCompile(`\b[#~]\d+`)

func quoted(part string) string {
	if part == "" {
		return "none"
	}
	return "`" + serial.ReplaceAllString(part, "") + "`"
}
