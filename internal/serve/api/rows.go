package api

import (
	"errors"
	"iter"
	"net/http"
	"slices"

	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/serve/query"
)

func (s *Server) count(r request) error {
	filter, err := r.filter()
	if err != nil {
		return err
	}
	c, err := s.awaitIfAsked(r)
	if err != nil {
		return err
	}
	scan := r.scan(r.store.Node, filter, c)
	if err := checkUnits(r, scan); err != nil {
		return err
	}
	count, err := scan.Count(r.Request().Context())
	if err != nil {
		return err
	}
	markStale(r, scan)
	return r.JSON(http.StatusOK, map[string]int64{"count": count})
}

// listing is a checked request for any number of rows.
type listing struct {
	form
	consistency
	filter query.Filter
	limit  int // 0 if none is given
	rollup *query.Rollup
	fill   *query.Fill
}

// parseListing checks a request for the rows that filter picks.
func parseListing(r request, f form, filter query.Filter) (l listing, err error) {
	l.form, l.filter = f, filter
	if l.consistency, err = r.consistency(); err != nil {
		return l, err
	}
	if l.limit, err = r.params.limit(0); err != nil {
		return l, err
	}
	if l.rollup, err = parseRollup(r, filter); err != nil {
		return l, err
	}
	l.fill, err = parseFill(r, &l.filter, l.rollup)
	return l, err
}

func (s *Server) rows(r request) error {
	f, err := r.negotiate()
	if err != nil {
		return err
	}
	filter, err := r.filter()
	if err != nil {
		return err
	}
	l, err := parseListing(r, f, filter)
	if err != nil {
		return err
	}
	return s.list(r, l)
}

// list waits if the request asks to, and then sends a page of JSON, or all rows in another form.
func (s *Server) list(r request, l listing) error {
	if err := s.await(r, l.consistency); err != nil {
		return err
	}
	ctx, scan := r.Request().Context(), r.charged(r.store.Node, l.filter, l.consistency)
	if err := checkUnits(r, scan); err != nil {
		return err
	}
	if l.limit == 0 && l.mediaType == typeJSON {
		l.limit = defaultLimit
	}
	rows := scan.Stored(ctx)
	if l.rollup != nil {
		rows = scan.Rollup(ctx, l.rollup)
	} else if l.limit > 0 {
		scan.Limit = l.limit + 1 // The extra row shows whether there is a next page.
	}
	if l.fill != nil {
		rows = scan.Fill(ctx, rows, l.fill)
	}
	r.store = r.store.in(l.form)
	if l.mediaType == typeJSON {
		return sendPage(r, scan, rows, l.limit)
	}
	out := &chunks{request: r, mediaType: l.mediaType, begin: func() { markStale(r, scan) }}
	err := out.rows(rows, l.limit)
	if errors.Is(err, errEnough) {
		return nil
	}
	if err != nil && r.Response().Committed && ctx.Err() == nil {
		s.options.Log.Warn("a stream of rows broke off", "store", r.store.Name, "error", err)
		out.breakOff()
	}
	return err
}

// errEnough ends the answer to HEAD.
var errEnough = errors.New("the headers are sent")

// rows sends a store's rows: all of them, unless limit is set.
func (c *chunks) rows(rows iter.Seq2[query.Merged, error], limit int) error {
	each := func(add func(query.Merged) error) error {
		for row, err := range rows {
			if err == nil {
				err = add(row)
			}
			if err == nil && c.answeredHead() {
				err = errEnough
			}
			limit--
			if err != nil || limit == 0 {
				return err
			}
		}
		return nil
	}
	st := c.store
	if c.mediaType != typeNDJSON {
		columns, cellsOf := st.columns()
		return c.table(columns, func(add func([]value.Value) error) error {
			return each(func(row query.Merged) error { return add(cellsOf(row)) })
		})
	}
	err := each(func(row query.Merged) error {
		c.chunk = append(st.appendRow(c.chunk, row), '\n')
		return c.sendIfFull()
	})
	if err != nil {
		return err
	}
	return c.send()
}

// columns returns those of a store's table, and the function that gives a row's
// cells, which last until its next call. Where the fields vary, a row's JSON is one cell.
func (st *store) columns() ([]string, func(query.Merged) []value.Value) {
	columns, slots := slices.Concat([]string{"key"}, st.fields), map[string]int{}
	if st.fields == nil {
		columns = append(columns, "value")
	}
	for i, name := range st.fields {
		slots[name] = i
	}
	project, cells := value.NewProjection(slots), make([]value.Value, len(columns))
	var json []byte
	return columns, func(row query.Merged) []value.Value {
		json = st.appendValue(json[:0], row)
		cells[0] = value.Text(row.Key)
		if st.fields == nil {
			cells[1] = value.Text(string(json))
		} else {
			project.Fill(value.Trusted(string(json)), cells[1:])
		}
		return cells
	}
}
