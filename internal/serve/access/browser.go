package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
)

var errCrossSite = &Refusal{http.StatusForbidden, "a web page of another origin may neither read nor write here: allow its origin with --cors-origin, or send the request from a server"}

// crossSite reports whether a page of another origin made the request. Unlike
// [http.CrossOriginProtection] it counts reads too. Following a link is no such
// request, as the page that holds the link never sees the answer.
func crossSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // no browser, or one that speaks plain HTTP to another machine
		origin := r.Header.Get("Origin")
		if origin == "" {
			return false
		}
		u, err := url.Parse(origin)
		return err != nil || u.Host == "" || !strings.EqualFold(u.Host, r.Host)
	}
	return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Mode") != "navigate" || r.Header.Get("Sec-Fetch-Dest") != "document"
}

// AllowsOrigin reports whether the pages of another origin may make requests.
func (g *Guard) AllowsOrigin(origin string) bool {
	return origin != "" && (slices.Contains(g.origins, origin) || slices.Contains(g.origins, "*"))
}

// SharesWithPages reports whether any other origin is allowed.
func (g *Guard) SharesWithPages() bool { return len(g.origins) > 0 }

// origins returns CORSOrigins as a browser sends them.
func (c Config) origins() (origins []string, err error) {
	for _, given := range c.CORSOrigins {
		origin := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(given)), "/")
		u, err := url.Parse(origin)
		switch {
		case origin == "*" && !c.hasTokens():
			return nil, errors.New("--cors-origin * would let any web site read everything: name the origins, or require a token")
		case origin == "*":
		case err != nil || u.Host == "" || origin != u.Scheme+"://"+u.Host || strings.Contains(origin, "*"):
			return nil, fmt.Errorf("--cors-origin is a scheme and a host, such as https://app.example.com, with no path or star, not %q", given)
		case u.Scheme == "https" && u.Port() == "443", u.Scheme == "http" && u.Port() == "80":
			origin = strings.TrimSuffix(origin, ":"+u.Port())
		}
		origins = append(origins, origin)
	}
	return origins, nil
}

// privateSuffixes end names that nobody can register in the public DNS.
var privateSuffixes = []string{"*.localhost", "*.internal", "*.svc", "*.cluster.local"}

var machineName = sync.OnceValue(func() string {
	name, _ := os.Hostname() // Without one, there is one name fewer to accept.
	return name
})

// checkHost stops DNS rebinding, by which a site points its own name at this
// address and so becomes the same origin. Where a credential is needed the site
// lacks it, so only an open instance has to know its names.
func (g *Guard) checkHost(hostPort, self string) error {
	host := strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), ".")
	if !strings.Contains(host, ".") {
		return nil
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return nil
	}
	matches := func(name string) bool {
		name = strings.TrimSuffix(name, ".")
		if suffix, open := strings.CutPrefix(name, "*"); open {
			return strings.HasSuffix(strings.ToLower(host), strings.ToLower(suffix))
		}
		return strings.EqualFold(host, name)
	}
	if matches(self) || slices.ContainsFunc(g.config.Hosts, matches) || slices.ContainsFunc(privateSuffixes, matches) ||
		matches(machineName()) || matches(machineName()+".local") {
		return nil
	}
	return &Refusal{http.StatusForbidden, fmt.Sprintf("this instance has no token, so it answers only to its own names, and %.100q is none of them: add it with --allow-host, or set --token", host)}
}

func checkHosts(hosts []string) error {
	for _, host := range hosts {
		if name := strings.TrimPrefix(host, "*."); host != "*" && (name == "" || strings.ContainsAny(name, "*:/ ")) {
			return fmt.Errorf("a host to allow is a name such as edge.example.com or *.example.com, with no scheme or port, not %q", host)
		}
	}
	return nil
}
