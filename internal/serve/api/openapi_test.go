package api_test

import (
	"encoding/json"
	"maps"
	"mime"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"go.yaml.in/yaml/v3"

	"github.com/edge/edge/internal/cluster/partition"
	"github.com/edge/edge/internal/serve/query"
)

// closeSchemas forbids fields that a schema doesn't name, which clients must allow but this test must not.
func closeSchemas(node any) {
	switch node := node.(type) {
	case map[string]any:
		if node["properties"] != nil && node["additionalProperties"] == nil {
			node["additionalProperties"] = false
		}
		closeSchemas(slices.Collect(maps.Values(node)))
	case []any:
		for _, item := range node {
			closeSchemas(item)
		}
	}
}

func loadOpenAPI(t *testing.T, n *node) *openapi3.T {
	raw := decode[map[string]any](t, n.get("/openapi.json"))
	closeSchemas(raw)
	data, err := json.Marshal(raw)
	check(t, err)
	document, err := openapi3.NewLoader().LoadFromData(data)
	check(t, err)
	check(t, document.Validate(t.Context()))
	return document
}

func TestOpenAPIDescribesEveryRoute(t *testing.T) {
	document := loadOpenAPI(t, start(t, patient).nodes[1])
	if document.Servers[0].URL != "/edge" {
		t.Errorf("the server is at %s", document.Servers[0].URL)
	}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			if operation.OperationID == "" || operation.Responses.Status(200) == nil {
				t.Errorf("openapi.yaml doesn't describe %s %s", method, path)
			}
		}
	}
	text, err := os.ReadFile("openapi.yaml")
	check(t, err)
	var source struct{ Paths map[string]map[string]any }
	check(t, yaml.Unmarshal(text, &source))
	for path, methods := range source.Paths {
		for method := range methods {
			if item := document.Paths.Value(path); item == nil || item.GetOperation(strings.ToUpper(method)) == nil {
				t.Errorf("openapi.yaml describes %s %s, which is no route", method, path)
			}
		}
	}
	// Answers show only some of the optional fields.
	wantFields(t, reflect.TypeFor[query.Status](), document.Components.Schemas["Status"].Value)
}

func wantFields(t *testing.T, goType reflect.Type, schema *openapi3.Schema) {
	switch goType.Kind() {
	case reflect.Pointer:
		wantFields(t, goType.Elem(), schema)
	case reflect.Slice:
		wantFields(t, goType.Elem(), schema.Items.Value)
	case reflect.Struct:
		for field := range goType.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := schema.Properties[name]; field.Anonymous {
				wantFields(t, field.Type, schema)
			} else if property != nil {
				wantFields(t, field.Type, property.Value)
			} else if field.IsExported() && name != "-" {
				t.Errorf("openapi.yaml lacks the field %q of %v", name, goType)
			}
		}
	}
}

func TestAnswersFitOpenAPI(t *testing.T) {
	options := impatient
	options.Ingest = true
	c := kiqrCluster(t, options)
	c.put("latest", plain(keyIn(0), `{"n":1}`), plain(keyIn(1), `[18446744073709551617]`))
	c.change(func() {
		c.rejected = []json.RawMessage{[]byte(`{"topic":"sales","partition":0,"offset":7,"node":"sales","reason":"late","message":"m","key":null,"value":{}}`)}
	})
	n := c.nodes[0]
	document := loadOpenAPI(t, n)
	seen := map[*openapi3.Operation]bool{}
	// fits asks for path, which is a case of route, and holds the answer to the route's schema.
	fits := func(status int, route, path, body, accept string) {
		t.Helper()
		method, template, _ := strings.Cut(route, " ")
		operation := document.Paths.Value(template).GetOperation(method)
		got := n.send(direct, method, path, body, "Accept", accept).want(t, status)
		seen[operation] = seen[operation] || status == 200
		response := operation.Responses.Status(status)
		if status >= 400 {
			response = operation.Responses.Default()
		}
		for name, header := range response.Value.Headers {
			if header.Value.Required && got.header.Get(name) == "" {
				t.Errorf("%s lacks the header %s", path, name)
			}
		}
		if got.body == "" && len(response.Value.Content) == 0 {
			return
		}
		mediaType, _, _ := mime.ParseMediaType(got.header.Get("Content-Type"))
		content, texts := response.Value.Content[mediaType], []string{got.body}
		switch {
		case content == nil:
			t.Fatalf("%s is %s, which is not described", path, mediaType)
		case !strings.HasSuffix(mediaType, "json"):
			return
		case mediaType == "application/x-ndjson":
			texts = slices.Collect(strings.Lines(got.body))
		}
		for _, text := range texts {
			var v any
			check(t, json.Unmarshal([]byte(text), &v))
			if err := content.Schema.Value.VisitJSON(v, openapi3.EnableJSONSchema2020()); err != nil {
				t.Errorf("%s gave %.300s: %.600v", path, text, err)
			}
		}
	}
	for _, path := range []string{"/", "/pipeline", "/openapi.json", "/healthz", "/readyz", "/stores", "/status", "/rejected"} {
		fits(200, "GET "+path, path, "", "")
	}
	const texts = "?keySerde=" + stringSerde + "&valueSerde=" + stringSerde
	for route, paths := range map[string][]string{
		"/stores/{store}":                 {"/stores/latest", "/stores/windows"},
		"/stores/{store}/key/{key}":       {"/stores/latest/key/" + keyIn(0), "/stores/windows/key/a?route=proxy&limit=1", "/stores/windows/key/z?route=proxy&rollup=all"},
		"/stores/{store}/key":             {"/stores/counts/key?key=%FF%FF%FF%FF%FF%FF%FF%FF&route=proxy"},
		"/stores/{store}/rows":            {"/stores/latest/rows", "/stores/counts/rows?limit=2"},
		"/stores/{store}/owner":           {"/stores/latest/owner?key=a"},
		"/stores/{store}/count":           {"/stores/latest/count"},
		"/api/v1/kv/{store}":              {"/api/v1/kv/counts" + texts},
		"/api/v1/kv/{store}/count":        {"/api/v1/kv/counts/count"},
		"/api/v1/kv/{store}/values/{key}": {"/api/v1/kv/counts/values/Pz8/" + texts},
		"/api/v1/window/{store}/{key}":    {"/api/v1/window/windows/YQ==" + texts + "&from=0&to=9999999"},
		"/api/v1/session/{store}/{key}":   {"/api/v1/session/visits/YQ==" + texts},
	} {
		for _, path := range paths {
			fits(200, "GET "+route, path, "", "")
		}
	}
	fits(200, "GET /stores/{store}/rows", "/stores/counts/rows", "", "application/x-ndjson")
	fits(200, "GET /stores/{store}/rows", "/stores/counts/rows", "", "text/csv")
	fits(307, "GET /stores/{store}/key/{key}", "/stores/latest/key/"+keyIn(1), "", "")
	fits(404, "GET /stores/{store}", "/stores/none", "", "")
	fits(200, "POST /sql", "/sql", `{"query":"SELECT *, null, 1.5 FROM latest"}`, "")
	fits(200, "GET /sql", "/sql?query=SELECT+1", "", "")
	fits(200, "GET /sql", "/sql?query=SELECT+1&format=ndjson", "", "")
	fits(200, "GET /stores/{store}/rows", "/stores/counts/rows?format=parquet", "", "")
	fits(200, "POST /sql", "/sql", `SELECT 1`, "text/csv")
	fits(400, "POST /sql", "/sql", `DROP TABLE latest`, "")
	fits(200, "POST /topics/{topic}", "/topics/sales", "item,time\na,1\n", "")
	fits(200, "DELETE /stores/{store}/key/{key}", "/stores/latest/key/a", "", "")
	fits(200, "DELETE /stores/{store}/key", "/stores/latest/key?key=a", "", "")
	fits(200, "POST /snapshots", "/snapshots", "", "")
	c.change(func() {
		c.nodes[1].states[1], c.nodes[1].stopped = partition.Stopped, errDisk
		c.nodes[2].states[1] = partition.Standby
	})
	fits(200, "GET /status", "/status", "", "")
	fits(503, "GET /stores/{store}/count", "/stores/latest/count", "", "")

	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			if ok := operation.Responses.Status(http.StatusOK); ok != nil && ok.Value.Content["application/json"] != nil && !seen[operation] {
				t.Errorf("no answer of %s %s is checked here", method, path)
			}
		}
	}
}
