package api

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/edge/edge/internal/codec/tabular"
	"github.com/edge/edge/internal/lang/value"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
	"github.com/edge/edge/internal/serve/sqlquery"
	"github.com/edge/edge/state"
)

// MaxSQLBody bounds a statement with its parameters.
const MaxSQLBody = 1 << 20

var sqlParams = slices.Concat(consistencyParams, []string{"long_numbers", "route"})

func (s *Server) sql(r request) error {
	statement, err := parseSQL(r)
	if err != nil {
		return err
	}
	c, err := s.awaitIfAsked(r)
	if err != nil {
		return err
	}
	var age time.Duration
	statement.MayRead = r.may.Reads
	statement.Scan = func(ctx context.Context, store *plan.Node, f query.Filter) iter.Seq2[state.Row, error] {
		return func(yield func(state.Row, error) bool) {
			scan := r.cluster.Scan(store, f)
			scan.Stale = c.stale
			scan.Rows(ctx)(yield)
			age = max(age, scan.Age())
		}
	}
	answer, err := r.sqlEngine.Query(r.Request().Context(), statement)
	if err != nil {
		return sqlProblem(err)
	}

	header := r.Response().Header()
	header.Set("Vary", "Accept")
	if c.stale {
		markAge(r, age)
	}
	if preferredType(r.Request().Header.Get("Accept")) != typeCSV {
		return sendJSON(r, func(dst []byte) ([]byte, error) { return appendAnswer(dst, answer), nil })
	}
	for _, warning := range answer.Warnings {
		header.Add("Edge-Warning", strconv.QuoteToASCII(warning))
	}
	body := appendCSVLine(nil, texts(answer.Columns))
	for _, row := range answer.Rows {
		body = appendCSVLine(body, row)
	}
	header.Set("Content-Length", strconv.Itoa(len(body)))
	return r.Blob(http.StatusOK, typeCSV+"; charset=utf-8", body)
}

// parseSQL takes {"query":…,"params":[…]} or the bare statement. The content
// type doesn't decide, since curl calls both a form.
func parseSQL(r request) (statement sqlquery.Request, err error) {
	switch form := r.params.Get("long_numbers"); form {
	case "", "real", "text":
		statement.LongAsText = form == "text"
	default:
		return statement, badRequest("long_numbers is %q: use real or text", form)
	}
	body, err := io.ReadAll(http.MaxBytesReader(r.Response().Writer, r.Request().Body, MaxSQLBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return statement, problemf(http.StatusRequestEntityTooLarge, "the body holds more than %s: send a shorter statement, or fewer params", humanize.IBytes(MaxSQLBody))
	} else if err != nil {
		return statement, badRequest("the body can't be read (%v): send it again", err)
	}
	const example = `send {"query":"SELECT …"}`
	statement.SQL = strings.TrimPrefix(string(body), "\uFEFF")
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

func appendCSVLine(dst []byte, cells []value.Value) []byte {
	for i, cell := range cells {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = tabular.AppendCell(dst, cell)
	}
	return append(dst, '\n')
}
