// Package debezium reads what is particular to some of Debezium's connectors.
package debezium

import (
	"encoding/base64"
	"encoding/hex"

	"github.com/edge/edge/internal/lang/value"
)

// placeholder is the default of the connectors' unavailable.value.placeholder.
const placeholder = "__debezium_unavailable_value"

// placeholders holds its spelling as text, as bytes in each binary.handling.mode,
// as an hstore in JSON, and as the UUID that is made of that name.
var placeholders = map[string]bool{
	placeholder: true,
	base64.StdEncoding.EncodeToString([]byte(placeholder)): true,
	hex.EncodeToString([]byte(placeholder)):                true,
	`{"` + placeholder + `":"` + placeholder + `"}`:        true,
	"b68a35a7-17ad-35b3-af2a-ae46edb4545a":                 true,
}

// Unavailable reports whether a column's value stands for one that the database
// left out of the event because it is large and has not changed.
func Unavailable(v value.Value) bool {
	switch v.Kind() {
	case value.KindText:
		return len(v.Text()) >= len(placeholder) && len(v.Text()) < 3*len(placeholder) && placeholders[v.Text()]
	case value.KindObject:
		return v.Field(placeholder).Text() == placeholder
	case value.KindList:
		if first := v.Index(0); first.Kind() == value.KindText {
			return Unavailable(first) && v.Len() == 1
		}
		// An array of numbers has one for each byte.
		count := 0
		for item := range v.Items() {
			if count == len(placeholder) || item.Kind() != value.KindNumber || item.Float64() != float64(placeholder[count]) {
				return false
			}
			count++
		}
		return count == len(placeholder)
	}
	return false
}
