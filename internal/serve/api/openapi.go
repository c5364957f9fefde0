package api

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/http"
	"strings"

	"go.yaml.in/yaml/v3"
)

// openAPISource describes parameters and bodies. Which routes there are, what
// they take and who may call them comes from the route table, so it can't drift.
//
//go:embed openapi.yaml
var openAPISource []byte

type object = map[string]any

func (s *Server) openAPI(r request) error {
	var document object
	if err := yaml.Unmarshal(openAPISource, &document); err != nil {
		return fmt.Errorf("reading the API's description: %w", err)
	}
	described, paths := document["paths"].(object), object{}
	for _, route := range s.routes {
		if route.right == rightPeer {
			continue
		}
		method := strings.ToLower(route.method)
		child(paths, route.path)[method] = route.describe(child(child(described, route.path), method))
	}
	document["paths"], document["servers"] = paths, []object{{"url": cmp.Or(s.prefix, "/")}}
	return r.JSON(http.StatusOK, document)
}

// child returns the object under name, which it adds if there is none.
func child(parent object, name string) object {
	if parent[name] == nil {
		parent[name] = object{}
	}
	return parent[name].(object)
}

// describe completes the route's operation. A parameter is the component of
// its name, unless the operation's x-parameters gives another.
func (r route) describe(operation object) object {
	var parameters []object
	other := child(operation, "x-parameters")
	delete(operation, "x-parameters")
	add := func(name string) {
		component, _ := other[name].(string)
		parameters = append(parameters, object{"$ref": "#/components/parameters/" + cmp.Or(component, name)})
	}
	for _, variable := range pathVariable.FindAllStringSubmatch(r.path, -1) {
		add("path." + variable[1])
	}
	for _, name := range r.params {
		add(name)
	}
	operation["summary"] = r.summary
	if parameters != nil {
		operation["parameters"] = parameters
	}
	if r.right == rightNone {
		operation["security"] = []object{}
	}
	child(operation, "responses")["default"] = object{"$ref": "#/components/responses/Problem"}
	return operation
}
