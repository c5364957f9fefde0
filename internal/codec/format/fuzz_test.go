package format

import (
	"testing"

	"github.com/edge/edge/internal/lang/value"
)

// Any JSON is refused by an encoder, or written so that it can be read, and then written the same.
func FuzzEncode(f *testing.F) {
	specs := []Spec{everythingAvro, everythingProto, {Name: "int"}, {Name: "long"}, {Name: "double"}}
	for _, logical := range []string{"timestamp-nanos", "local-timestamp-millis", "time-micros"} {
		specs = append(specs, textSpec(f, "avro", `{"type":"long","logicalType":"`+logical+`"}`))
	}
	specs = append(specs, textSpec(f, "avro", `{"type":"bytes","logicalType":"decimal","precision":30,"scale":2}`))
	for _, json := range []string{sampleAvro, sampleProto, `-12.50`, `"2026-04-03T15:04:05.5Z"`, `"2026-04-03T15:04:05"`, `"-838:59:59.000001"`} {
		f.Add(json)
	}
	f.Fuzz(func(t *testing.T, json string) {
		v, err := value.Parse(json)
		if err != nil {
			return
		}
		for _, spec := range specs {
			encoder, decoder := must(NewEncoder(spec, nil, "t")), must(NewDecoder(spec, nil, nil))
			data, err := encoder.Append(nil, v)
			if err != nil {
				continue
			}
			read, err := decoder.Decode(data, nil)
			if err != nil {
				t.Fatalf("%s writes %q, and can't read it: %v", spec.Name, data, err)
			}
			first := read.String()
			if data, err = encoder.Append(nil, must(value.Parse(first))); err == nil {
				read, err = decoder.Decode(data, nil)
			}
			if err != nil || read.String() != first {
				t.Fatalf("%s: %s comes back as %s, %v", spec.Name, first, read, err)
			}
		}
	})
}
