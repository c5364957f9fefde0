package api

import (
	"maps"
	"slices"
	"strings"

	"github.com/edge/edge/internal/serve/query"
)

// A route that takes whereParam takes any number of where.FIELD.
const whereParam, wherePrefix = "where", "where."

// conditions reads the parameters where.FIELD=VALUE.
func (p params) conditions(st *store) (all []query.Condition, err error) {
	if p.Has(whereParam) {
		return nil, badRequest("where needs a field in its name: write where.FIELD=VALUE, or use /sql for other conditions")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Values)) {
		field, ok := strings.CutPrefix(name, wherePrefix)
		if !ok {
			continue
		}
		if fields := st.Fields(); fields != nil && !slices.Contains(fields, field) {
			return nil, badRequest("%s has no field %q: %s", st.Name, field, choices(field, fields))
		}
		all = append(all, query.Condition{Field: field, Value: p.Get(name)})
	}
	switch {
	case len(all) > query.MaxConditions:
		return nil, badRequest("there are %d where parameters, and the limit is %d: use /sql", len(all), query.MaxConditions)
	case len(all) > 0 && p.Has("fill"):
		return nil, badRequest("fill would show the windows that where leaves out as empty: drop one of them")
	}
	return all, nil
}
