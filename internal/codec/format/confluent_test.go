package format

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
)

// printed has the habits of Confluent's registry: names in full, a map as an entry
// message that counts among the nested ones, and its options without their import.
const printed = `syntax = "proto3";
package fleet;

import "google/type/month.proto";

option (confluent.file_meta) = {
  doc: "Vans"
};

message Van {
  repeated .fleet.Van.LoadEntry load = 1;
  repeated .fleet.Van.StopsEntry stops = 2;
  int32 doors = 3 [(confluent.field_meta) = {
    params: [
      {
        key: "connect.type",
        value: "int8"
      }
    ]
  }, deprecated = true];
  .google.type.Month serviced = 4;

  message LoadEntry {
    option map_entry = true;

    string key = 1;
    int32 value = 2;
  }
  message StopsEntry {
    option map_entry = true;

    int64 key = 1;
    .fleet.Van.Stop value = 2;
  }
  message Stop {
    string town = 1;
  }
}
`

func TestSchemasAsConfluentPrintsThem(t *testing.T) {
	server, newEnv := mockRegistry(t)
	server.SeedSchema("vans-value", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: printed})
	const frame, van = "\x00\x00\x00\x00\x01", `{"load":{"tea":3,"":0},"stops":{"7":{"town":"Ely"}},"doors":4,"serviced":"MAY"}`
	const body = "\x0a\x07\x0a\x03tea\x10\x03" + "\x0a\x04\x0a\x00\x10\x00" + "\x12\x09\x08\x07\x12\x05\x0a\x03Ely" + "\x18\x04\x20\x05"
	spec := Spec{Name: "protobuf"}
	expectDecoded(t, spec, newEnv(), []byte(frame+"\x00"+body), van)
	expectDecoded(t, spec, newEnv(), []byte(frame+"\x00\x0a\x00\x12\x00"), `{"load":{"":0},"stops":{"0":{"town":""}},"doors":0,"serviced":"MONTH_UNSPECIFIED"}`)
	expectDecoded(t, spec, newEnv(), []byte(frame+"\x04\x00\x04"+"\x0a\x03Ely"), `{"town":"Ely"}`)
	data, err := encode(spec, newEnv(), "vans", van)
	expect(t, "writing", string(data), err, frame+"\x00"+body)
}

func TestEveryImportThatConfluentKnowsIsBuiltIn(t *testing.T) {
	text := `syntax = "proto3";`
	for name := range strings.FieldsSeq("calendar_period color date datetime dayofweek decimal expr fraction interval latlng money month phone_number postal_address quaternion timeofday") {
		text += fmt.Sprintf(`import "google/type/%s.proto";`, name)
	}
	spec := textSpec(t, "protobuf", text+`message M { google.type.Interval open = 1; google.type.Fraction share = 2; google.type.PhoneNumber phone = 3; }`)
	expectDecoded(t, spec, nil, []byte("\x0a\x04\x12\x02\x08\x3c"+"\x12\x04\x08\x01\x10\x03"+"\x1a\x04\x0a\x02+1"),
		`{"open":{"start_time":null,"end_time":"1970-01-01T00:01:00.000000000Z"},"share":{"numerator":1,"denominator":3},"phone":{"e164_number":"+1","short_code":null,"extension":""}}`)
}

func TestARecordWaitsForASchemaThatCannotBeUsed(t *testing.T) {
	server, newEnv := mockRegistry(t)
	server.SeedSchema("a", 1, 1, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "absent.proto"; message M {}`})
	server.SeedSchema("b", 1, 2, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; message Part {}`})
	server.SeedSchema("c", 1, 3, sr.Schema{Type: sr.TypeProtobuf, Schema: `syntax = "proto3"; import "b"; message M {}`,
		References: []sr.SchemaReference{{Name: "b", Subject: "b", Version: 1}}})
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		if !strings.HasPrefix(r.URL.Path, "/subjects/b/") {
			return false
		}
		http.Error(w, `{"error_code":40401,"message":"Subject not found"}`, http.StatusNotFound)
		return true
	})
	for id, want := range map[byte]string{1: "absent.proto", 3: `subject "b"`} {
		_, err := must(NewDecoder(Spec{Name: "protobuf"}, newEnv(), nil)).Decode([]byte{0, 0, 0, 0, id, 0}, nil)
		if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("schema %d: got %v, want a wait that names %s", id, err, want)
		}
	}
}

func TestTheSubjectPicksTheContextOfAnID(t *testing.T) {
	server, newEnv := mockRegistry(t)
	server.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		answer, found := map[string]string{
			"/schemas/ids/1 ":                  `{"schema":"\"long\""}`,
			"/schemas/ids/1 eu-value":          `{"schema":"\"Tier\"","references":[{"name":"Tier","subject":"tier","version":1}]}`,
			"/schemas/ids/1/versions eu-value": `[{"subject":":.eu:eu-value","version":1}]`,
			"/subjects/:.eu:tier/versions/1 ":  `{"id":2,"schema":"{\"type\":\"enum\",\"name\":\"Tier\",\"symbols\":[\"FREE\",\"PAID\"]}"}`,
		}[r.URL.Path+" "+r.URL.Query().Get("subject")]
		if !found {
			w.WriteHeader(http.StatusNotFound)
			answer = `{"error_code":40403,"message":"Schema not found"}`
		}
		fmt.Fprint(w, answer)
		return true
	})
	env, data := newEnv(), []byte("\x00\x00\x00\x00\x01\x02")
	expectDecoded(t, Spec{Name: "avro"}.Of("eu"), env, data, `"PAID"`)
	expectDecoded(t, Spec{Name: "avro"}.Of("by-record-name"), env, data, `1`)
}

func TestDebeziumsTimestampsAreOnTheSourcesClock(t *testing.T) {
	const micros = "io.debezium.time.MicroTimestamp"
	expectDecoded(t, Spec{LocalClock: true}, nil, []byte(wrap(logical(micros), "1")), `"1970-01-01T00:00:00.000001"`)
	expectDecoded(t, Spec{LocalClock: true}, nil, []byte(wrap(logical("org.apache.kafka.connect.data.Timestamp"), "1")), `"1970-01-01T00:00:00.001Z"`)
	spec := textSpec(t, "avro", `{"type":"long","connect.name":"`+micros+`"}`)
	spec.LocalClock = true
	expectDecoded(t, spec, nil, must(encode(spec, nil, "t", `"1970-01-01T00:00:00.000001"`)), `"1970-01-01T00:00:00.000001"`)
}
