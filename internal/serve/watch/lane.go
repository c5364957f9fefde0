package watch

import (
	"iter"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/state"
)

// lane is a watcher's place in one partition.
//
// The first rows are read in pages while commits go on, so later pages are
// newer. The lane then goes through the commits since its first page, and drops
// each change that the row's page has shown already. So no row goes back, and
// nothing piles up during a long scan.
type lane struct {
	partition int32
	query.Share

	// Every commit up to number, and so everything before the offset next, has been sent.
	number, next int64

	// pages lasts until the lane has passed them all.
	pages []page
	// held are changes that a page may or may not have shown, or bettered. Each
	// waits until the lane has passed its page, unless a newer one takes its place.
	held map[state.ID]state.Row
}

// page covers the IDs from its own up to that of the next.
type page struct {
	from state.ID
	query.Cut
}

func (l *lane) addPage(from state.ID, cut query.Cut) {
	if len(l.pages) == 0 {
		l.number, l.next, l.held = cut.Least, cut.Mark.Next, map[state.ID]state.Row{}
	} else if l.pages[len(l.pages)-1].Cut == cut {
		return
	}
	cut.Mark.TopicID = strings.Clone(cut.Mark.TopicID) // It may be part of a peer's whole answer.
	l.pages = append(l.pages, page{state.ID{Window: from.Window, Key: strings.Clone(from.Key)}, cut})
}

func (l *lane) pageOf(id state.ID) page {
	return l.pages[sort.Search(len(l.pages), func(i int) bool { return l.pages[i].from.Compare(id) > 0 })-1]
}

// settled reports whether the rows sent are exactly those at l.number.
func (l *lane) settled() bool {
	if n := len(l.pages); n > 0 && l.number >= l.pages[n-1].Most {
		l.pages, l.held = nil, nil
	}
	return l.pages == nil
}

func (l *lane) admits(key string) bool {
	_, found := slices.BinarySearch(l.Keys, key)
	return found || l.Prefix != nil && strings.HasPrefix(key, *l.Prefix)
}

// among yields the lane's own rows out of some that are in order of key.
func (l *lane) among(rows []state.Row) iter.Seq[state.Row] {
	return func(yield func(state.Row) bool) {
		starts := l.Keys
		if l.Prefix != nil {
			starts = append(slices.Clip(starts), *l.Prefix)
			slices.Sort(starts)
		}
		for _, start := range starts {
			rows = rows[sort.Search(len(rows), func(i int) bool { return rows[i].Key >= start }):]
			for ; len(rows) > 0 && l.admits(rows[0].Key); rows = rows[1:] {
				if !yield(rows[0]) {
					return
				}
			}
		}
	}
}

// news yields what the commit numbered l.number has to tell, given its rows.
func (l *lane) news(rows []state.Row) iter.Seq[state.Row] {
	if l.pages == nil {
		return l.among(rows)
	}
	return func(yield func(state.Row) bool) {
		for row := range l.among(rows) {
			switch p := l.pageOf(row.ID); {
			case l.number <= p.Least:
			case l.number <= p.Most:
				l.held[row.ID] = row
			case !yield(row):
				return
			}
		}
		for _, id := range slices.SortedFunc(maps.Keys(l.held), state.ID.Compare) {
			if row := l.held[id]; l.number >= l.pageOf(id).Most {
				delete(l.held, id)
				if !yield(row) {
					return
				}
			}
		}
	}
}
