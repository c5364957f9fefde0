package api

import (
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/plan"
	"github.com/edge/edge/internal/serve/query"
)

// params are a request's query parameters. Their errors are problems with status 400.
type params struct{ url.Values }

func parseParams(raw string, allowed []string) (params, error) {
	if raw == "" {
		return params{}, nil
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return params{}, badRequest("the query string can't be read (%v): percent-encode each value, as in %%25 for %% and %%3B for ;", err)
	}
	for name, given := range values {
		isWhere := strings.HasPrefix(name, wherePrefix) && slices.Contains(allowed, whereParam)
		if !isWhere && !slices.Contains(allowed, name) {
			return params{}, badRequest("this route has no parameter %q: %s", name, choices(name, allowed))
		}
		if len(given) > 1 && name != "key" && name != "part" && name != "after_offset" {
			return params{}, badRequest("%s is given %d times: give it once", name, len(given))
		}
	}
	p := params{values}
	if mode := Route(p.Get("route")); p.Has("route") && mode != Redirect && mode != Proxy {
		return params{}, badRequest("route is %q: use redirect or proxy", mode)
	}
	return p, nil
}

func (p params) optional(name string) *string {
	if !p.Has(name) {
		return nil
	}
	return new(p.Get(name))
}

// bool takes a bare `?fresh` for true.
func (p params) bool(name string) (bool, error) {
	if p.Get(name) == "" {
		return p.Has(name), nil
	}
	b, err := strconv.ParseBool(p.Get(name))
	if err != nil {
		return false, badRequest("%s is %q: use true or false", name, p.Get(name))
	}
	return b, nil
}

func (p params) limit(otherwise int) (int, error) {
	if !p.Has("limit") {
		return otherwise, nil
	}
	n, err := strconv.ParseInt(p.Get("limit"), 10, 32)
	if err != nil || n < 1 {
		return 0, badRequest("limit is %q: use a whole number from 1 to %d", p.Get("limit"), math.MaxInt32)
	}
	return int(n), nil
}

// time reads an instant in epoch milliseconds. One between two milliseconds
// goes to the later if roundUp is set.
func (p params) time(name string, now time.Time, roundUp bool) (*int64, error) {
	if !p.Has(name) {
		return nil, nil
	}
	t, ok := eventtime.ParseInstant(strings.ReplaceAll(p.Get(name), " ", "+"), now) // An unescaped + arrives as a space.
	if !ok {
		return nil, badRequest("%s is %q: use %s", name, p.Get(name), eventtime.InstantForms)
	}
	if roundUp {
		t = t.Add(time.Millisecond - 1)
	}
	return new(t.UnixMilli()), nil
}

var errKeyAndPart = badRequest("key and part are two ways to spell a key: use one of them")

// keys returns the filter that `key`, `part` and `prefix` make.
func (p params) keys(n *plan.Node) (query.Filter, error) {
	f := query.Filter{Keys: p.Values["key"], Prefix: p.Get("prefix")}
	if !p.Has("part") {
		return f, nil
	}
	if p.Has("key") {
		return f, errKeyAndPart
	}
	leading, err := query.Leading(n, p.Values["part"])
	if err != nil {
		return f, badRequest("%v", err)
	}
	return f.And(leading), nil
}

func (p params) filter(st *store) (f query.Filter, err error) {
	if f, err = p.keys(st.Node); err != nil {
		return f, err
	}
	f.FromKey, f.ToKey = p.optional("from_key"), p.optional("to_key")
	if f.Where, err = p.conditions(st); err != nil {
		return f, err
	}
	err = p.windows(st, &f)
	return f, err
}

// windows adds `from`, `to` and `after` to f.
func (p params) windows(st *store, f *query.Filter) (err error) {
	if !st.windowed && (p.Has("from") || p.Has("to")) {
		return badRequest("%s has no windows for from and to to choose among: drop them (from_key and to_key on /rows bound the keys)", st.Name)
	}
	now := time.Now()
	if f.From, err = p.time("from", now, true); err != nil {
		return err
	}
	if f.To, err = p.time("to", now, false); err != nil {
		return err
	}
	if p.Get("after") != "" {
		f.After, err = parseCursor(p.Get("after"), st.Node)
	}
	return err
}

// checkUnits refuses a bound that counts seconds or the like, and as milliseconds
// would keep all windows or none. Data that counts time from zero has windows in
// 1970, and then the number is as good as any.
func checkUnits(r request, scan *query.Scan) error {
	for _, name := range [...]string{"from", "to"} {
		unit := eventtime.OtherUnit(r.params.Get(name))
		if unit == "" || name == "to" && unit != "seconds" { // a vast `to` stands for no bound
			continue
		}
		all := *scan
		all.From, all.To, all.After, all.Where, all.Limit = nil, nil, nil, nil, 1
		for first, err := range all.Rows(r.Request().Context()) {
			if err == nil && first.Window >= eventtime.Doubtful { // the query itself meets any error
				return badRequest("%s is %s, which looks like epoch %s: use %s", name, r.params.Get(name), unit, eventtime.InstantForms)
			}
		}
	}
	return nil
}
