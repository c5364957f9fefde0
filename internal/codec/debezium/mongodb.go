package debezium

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/edge/edge/internal/lang/eventtime"
	"github.com/edge/edge/internal/lang/value"
)

// ExtendedJSON reads MongoDB's Extended JSON, in its strict, canonical or relaxed
// form. Ids, numbers, dates and bytes become what they are in other formats.
// Types that have no counterpart, such as $timestamp, stay objects.
func ExtendedJSON(text string) (value.Value, error) {
	v, err := value.Parse(value.NullNonFinite(text))
	if err != nil {
		return v, err
	}
	return plain(v)
}

func plain(v value.Value) (_ value.Value, err error) {
	switch v.Kind() {
	case value.KindList:
		items := slices.Collect(v.Items())
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = plain(items[i])
		}
		return value.List(items), err
	case value.KindObject:
		var fields []value.Field
		for name, field := range v.Fields() {
			if field, err = plain(field); err != nil {
				return v, err
			}
			fields = append(fields, value.Field{Name: name, Value: field})
		}
		if len(fields) == 0 || len(fields) > 2 || !strings.HasPrefix(fields[0].Name, "$") {
			return value.DistinctObject(fields), nil
		}
		return typed(value.DistinctObject(fields), fields[0])
	}
	return v, nil
}

var dates, _ = eventtime.NewParser("auto", nil) // auto is always known

// typed converts an object whose first field may name a type.
func typed(object value.Value, first value.Field) (value.Value, error) {
	v := first.Value
	switch first.Name {
	case "$oid", "$uuid", "$symbol":
		return v, nil
	case "$undefined":
		return value.Value{}, nil
	case "$numberInt", "$numberLong", "$numberDouble", "$numberDecimal":
		if value.NullNonFinite(v.Text()) == "null" {
			return value.Value{}, nil
		}
		return v.NeedNumber()
	case "$date":
		ms, whole := v.Int64()
		if !whole {
			var err error
			if ms, err = dates.Parse(v); err != nil {
				return v, err
			}
		}
		return value.Text(eventtime.Format(ms)), nil
	case "$binary":
		subtype := object.Field("$type")
		if v.Kind() == value.KindObject {
			v, subtype = v.Field("base64"), v.Field("subType")
		}
		if b, _ := base64.StdEncoding.DecodeString(v.Text()); len(b) == 16 && strings.TrimPrefix(subtype.Text(), "0") == "4" {
			return value.Text(fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])), nil
		}
		return v, nil
	}
	return object, nil
}
