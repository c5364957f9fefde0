package api

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/budget"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/serve/sqlquery"
	"github.com/edge/edge/state"
)

// MaxSQLBody bounds a statement with its parameters.
const MaxSQLBody = 1 << 20

var sqlParams = slices.Concat(consistencyParams, formParams, []string{"long_numbers", "route"})

func (s *Server) sql(r request) error {
	f, err := r.negotiate()
	if err != nil {
		return err
	}
	statement, err := s.parseSQL(r)
	if err != nil {
		return err
	}
	statement.MayRead, statement.SomeKeys, statement.Formats = r.may.Reads, r.may.Keys() != nil, s.options.Formats
	if err := s.admit(r); err != nil {
		return err
	}
	defer func() { <-s.queries }()
	if err := r.reserve(len(statement.SQL) + value.List(statement.Params).Size()); err != nil {
		return err
	}
	c, err := s.awaitIfAsked(r)
	if err != nil {
		return err
	}
	answer, err := runSQL(r, c, statement)
	for err = s.refuseFilling(r, err); errors.Is(err, query.ErrReplaced) && r.Request().Context().Err() == nil; err = s.refuseFilling(r, err) {
		r.edition = s.edition()
		answer, err = runSQL(r, c, statement)
	}
	if err != nil {
		return sqlProblem(err)
	}
	if !r.memory().TryTake(2 * answer.Bytes) { // Its text takes as much again.
		return budget.ErrFull
	}
	return sendAnswer(r, f, answer)
}

func runSQL(r request, c consistency, statement sqlquery.Request) (*sqlquery.Answer, error) {
	var age time.Duration
	var partial []*plan.Node
	memory := r.memory()
	statement.Scan = func(ctx context.Context, store *plan.Node, f query.Filter) iter.Seq2[state.Row, error] {
		return func(yield func(state.Row, error) bool) {
			if store.Filling && !slices.Contains(partial, store) {
				partial = append(partial, store)
			}
			scan := r.scan(store, f, c)
			scan.Memory = memory
			scan.Rows(ctx)(yield)
			age = max(age, scan.Age())
		}
	}
	answer, err := r.sqlEngine.Query(r.Request().Context(), statement)
	if err != nil || !c.stale {
		return answer, err
	}
	markAge(r, age)
	for _, store := range partial {
		markPartial(r, store)
		answer.Warnings = append(answer.Warnings, store.Name+" is being backfilled, so it has only a part of its rows")
	}
	return answer, nil
}

func sendAnswer(r request, f form, answer *sqlquery.Answer) error {
	if f.epoch {
		for column := range answer.Columns {
			toEpoch(answer.Rows, column)
		}
	}
	if f.mediaType == typeJSON {
		return sendJSON(r, func(dst []byte) ([]byte, error) { return appendAnswer(dst, answer), nil })
	}
	for _, warning := range answer.Warnings {
		r.Response().Header().Add("Edge-Warning", strconv.QuoteToASCII(warning))
	}
	return (&chunks{request: r, mediaType: f.mediaType}).table(answer.Columns, func(add func([]value.Value) error) error {
		for _, row := range answer.Rows {
			if err := add(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// toEpoch turns a column into milliseconds if it holds nothing but times as edge
// writes them. SQL has no type for them, and this way they may come out of any expression.
func toEpoch(rows [][]value.Value, column int) {
	times := make([]value.Value, len(rows))
	for i, row := range rows {
		if cell := row[column]; cell.Kind() == value.KindText {
			t, err := time.Parse(time.RFC3339, cell.Text())
			if err != nil || eventtime.Format(t.UnixMilli()) != cell.Text() {
				return
			}
			times[i] = value.Int(t.UnixMilli())
		} else if !cell.IsNull() {
			return
		}
	}
	for i, row := range rows {
		row[column] = times[i]
	}
}

// parseSQL takes {"query":…,"params":[…]} or the bare statement. The content
// type doesn't decide, since curl calls both a form.
func (s *Server) parseSQL(r request) (statement sqlquery.Request, err error) {
	switch form := r.params.Get("long_numbers"); form {
	case "", "real", "text":
		statement.LongAsText = form == "text"
	default:
		return statement, badRequest("long_numbers is %q: use real or text", form)
	}
	if r.Request().Method != http.MethodPost {
		err = parseSQLInURL(r.params, &statement)
		return statement, err
	}
	body, err := s.receive(r, MaxSQLBody)
	switch {
	case tooLarge(err):
		return statement, problemf(http.StatusRequestEntityTooLarge, "the body holds more than %s: send a shorter statement, or fewer params", humanize.IBytes(MaxSQLBody))
	case errors.Is(err, budget.ErrFull):
		return statement, err
	case err != nil:
		return statement, badRequest("the body can't be read (%v): send it again", err)
	}
	defer body.Close()
	const example = `send {"query":"SELECT …"}`
	statement.SQL = strings.TrimPrefix(string(bytes.Join(body.Buffers, nil)), "\uFEFF")
	if !strings.HasPrefix(strings.TrimSpace(statement.SQL), "{") {
		return statement, nil
	}
	object, err := value.Parse(statement.SQL)
	if err != nil {
		return statement, badRequest("the body is not JSON (%v): %s", err, example)
	}
	known := []string{"query", "params"}
	for name := range object.Fields() {
		if slices.Contains(sqlParams, name) {
			return statement, badRequest("%s goes in the URL, as in /sql?%[1]s=…", name)
		} else if !slices.Contains(known, name) {
			return statement, badRequest("the body has no field %.100q: %s", name, choices(name, known))
		}
	}
	text, params := object.Field("query"), object.Field("params")
	switch {
	case text.Kind() != value.KindText:
		return statement, badRequest("query is missing, or is not text: %s", example)
	case !params.IsNull() && params.Kind() != value.KindList:
		return statement, badRequest("params is not a list: give one value for each ?, in order")
	}
	statement.SQL, statement.Params = text.Text(), slices.Collect(params.Items())
	return statement, nil
}

func parseSQLInURL(p params, statement *sqlquery.Request) error {
	if !p.Has("query") {
		return badRequest("query is missing: use /sql?query=SELECT+1, or POST the statement")
	}
	statement.SQL = p.Get("query")
	if p.Has("params") {
		list, err := value.Parse(p.Get("params"))
		if err != nil || list.Kind() != value.KindList {
			return badRequest(`params is not a JSON list: give one value for each ?, in order, as in params=["DE",3]`)
		}
		statement.Params = slices.Collect(list.Items())
	}
	return nil
}

func sqlProblem(err error) error {
	failed, ok := errors.AsType[*sqlquery.Error](err)
	if !ok {
		return err
	}
	switch failed.Kind {
	case sqlquery.UnknownStore:
		return notFound("unknown_store", "%v", err)
	case sqlquery.Forbidden:
		return problemf(http.StatusForbidden, "%v", err)
	case sqlquery.Busy:
		return problemf(http.StatusServiceUnavailable, "%v", err)
	}
	p := badRequest("%v", err)
	if failed.Kind == sqlquery.OverLimit {
		p.Code = "over_limit"
	}
	return p
}

func texts(all []string) []value.Value {
	values := make([]value.Value, len(all))
	for i, text := range all {
		values[i] = value.Text(text)
	}
	return values
}

func appendAnswer(dst []byte, answer *sqlquery.Answer) []byte {
	dst = value.List(texts(answer.Columns)).AppendJSON(append(dst, `{"columns":`...))
	dst = append(dst, `,"rows":[`...)
	for i, row := range answer.Rows {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = value.List(row).AppendJSON(dst)
	}
	dst = append(dst, ']')
	if len(answer.Warnings) > 0 {
		dst = value.List(texts(answer.Warnings)).AppendJSON(append(dst, `,"warnings":`...))
	}
	return append(dst, '}')
}
