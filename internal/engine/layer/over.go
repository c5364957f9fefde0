package layer

import "github.com/edge/edge/state"

// Over returns a reader that sees base as changed by l, now and later.
func (l *Layer) Over(base state.Reader) state.Reader { return stack{l, base} }

type stack struct {
	top  *Layer
	base state.Reader
}

func (s stack) Get(name string, id state.ID) (state.Row, bool, error) {
	row, ok := s.top.Get(name, id)
	switch {
	case !ok:
		return s.base.Get(name, id)
	case row.Deleted():
		return state.Row{}, false, nil
	}
	return row, true, nil
}

// Prefetch tells a reader that can make use of it which few rows are about to be read.
func Prefetch(r state.Reader, name string, ids []state.ID) {
	if p, ok := r.(interface{ Prefetch(string, []state.ID) }); ok {
		p.Prefetch(name, ids)
	}
}

func (s stack) Prefetch(name string, ids []state.ID) {
	s.top.Prefetch(name, ids)
	Prefetch(s.base, name, ids)
}

// usualPage is the most rows of a scan that may well find none. A longer one follows a full page.
const usualPage = 16

func (s stack) Scan(name string, from, to state.ID, limit int) ([]state.Row, error) {
	t := s.top.table(name)
	if t == nil {
		return s.base.Scan(name, from, to, limit)
	}
	var rows []state.Row
	// Deletions can hide any number of base rows, so the pages grow.
	for page := limit; len(rows) < limit; page = max(page, min(2*page, 4096)) {
		below, err := s.base.Scan(name, from, to, page)
		if err != nil {
			return nil, err
		}
		last, end := len(below) < page, to
		if !last {
			end = below[len(below)-1].Next()
		}
		t.ascend(from, end, func(row state.Row) bool {
			if rows == nil && limit > usualPage {
				rows = make([]state.Row, 0, min(limit, 16*usualPage)+1)
			}
			for len(below) > 0 && below[0].Compare(row.ID) <= 0 {
				if below[0].ID != row.ID {
					rows = append(rows, below[0])
				}
				below = below[1:]
			}
			if !row.Deleted() {
				rows = append(rows, row)
			}
			return len(rows) < limit
		})
		if rows == nil {
			rows = below
		} else {
			rows = append(rows, below[:min(len(below), max(limit-len(rows), 0))]...)
		}
		if last {
			break
		}
		from = end
	}
	return rows[:min(limit, len(rows))], nil
}
