package debezium

import (
	"strings"
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

func TestExtendedJSON(t *testing.T) {
	for text, want := range map[string]string{
		`{"_id":{"$oid":"5f"},"n":[{"$numberLong":"9007199254740993"},{"$numberInt":"-1"},{"p":{"$numberDecimal":"1.10E+1"}}]}`: `{"_id":"5f","n":[9007199254740993,-1,{"p":11}]}`,
		`[{"$numberDouble":"-Infinity"},{"$numberDecimal":"NaN"},NaN,{"$undefined":true}]`:                                      `[null,null,null,null]`,
		`[{"$date":5},{"$date":{"$numberLong":"-1"}},{"$date":"2026-01-02T03:04:05+01:00"}]`:                                    `["1970-01-01T00:00:00.005Z","1969-12-31T23:59:59.999Z","2026-01-02T02:04:05.000Z"]`,
		`[{"$binary":"AQI=","$type":"00"},{"$binary":{"base64":"AAECAwQFBgcICQoLDA0ODw==","subType":"04"}}]`:                    `["AQI=","00010203-0405-0607-0809-0a0b0c0d0e0f"]`,
		`{"$timestamp":{"t":1,"i":2}}`: `{"$timestamp":{"t":1,"i":2}}`,
		`{"a":{"$numberLong":"many"}}`: "not a number",
	} {
		v, err := ExtendedJSON(text)
		if err == nil && v.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v; want %s", text, v, err, want)
		}
	}
}

func TestUnavailable(t *testing.T) {
	const bytes = "95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101"
	for json, want := range map[string]bool{
		`"P"`: true, `["P"]`: true, `{"P":"P"}`: true, `"{\"P\":\"P\"}"`: true, "[" + bytes + "]": true,
		`"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`: true, `["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`: true,
		`"P "`: false, `["P","x"]`: false, `[]`: false, `[95,95]`: false, "[" + bytes + ",1]": false, `{}`: false, `null`: false,
	} {
		if got := Unavailable(value.Trusted(strings.ReplaceAll(json, "P", placeholder))); got != want {
			t.Errorf("%s: got %v", json, got)
		}
	}
}
