package api

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// Route says how a key query reaches the key's owner from another instance.
type Route string

// The routes, as the parameter `route` spells them.
const (
	// Redirect answers 307, so the client talks to the owner itself.
	Redirect Route = "redirect"
	// Proxy reads from the owner as any other query does, for clients that see only a load balancer.
	Proxy Route = "proxy"
)

// redirect answers 307 if the key is another instance's and r may be redirected,
// and reports whether it did. It adds route=proxy, so that instances whose tables
// disagree can't send a request in circles.
func (s *Server) redirect(r request, partition int32, key string) bool {
	owners := s.backend.Table().Owners
	if int(partition) >= len(owners) || owners[partition] == "" || owners[partition] == s.backend.URL() ||
		staysHere(r.Request()) || cmp.Or(Route(r.params.Get("route")), s.options.Route) == Proxy {
		return false
	}
	values, path := url.Values{}, "/stores/"+r.store.Name+"/key"
	maps.Copy(values, r.params.Values)
	values.Set("route", string(Proxy))
	if key == "." || key == ".." { // A client would take these for a path to tidy.
		values.Del("part")
		values.Set("key", key)
	} else if r.Param("*") != "" {
		path += "/" + url.PathEscape(key)
	}
	r.Response().Header().Set("Location", strings.TrimSuffix(owners[partition], "/")+path+"?"+values.Encode())
	r.Response().WriteHeader(http.StatusTemporaryRedirect)
	return true
}

// staysHere reports whether a redirect would break r: clients drop credentials on
// the way or hand them to any host, a page may not call another origin, and an
// instance of an older release that relays a query follows none.
func staysHere(r *http.Request) bool {
	return r.Header.Get("Authorization") != "" || r.Header.Get("X-Api-Key") != "" || r.TLS != nil && len(r.TLS.PeerCertificates) > 0 ||
		r.Header.Get("Sec-Fetch-Site") == "same-origin" || r.Header.Get("Origin") != "" || r.Header.Get("Edge-Forwarded") != ""
}
