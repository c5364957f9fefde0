package api

import (
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"

	"github.com/labstack/echo/v4"
)

// relayedHeader keeps two instances that wait from passing a request back and forth.
const relayedHeader = "Edge-Relayed"

// relayTarget returns who answers in this instance's place while it waits with
// another pipeline than the running one, or nil. The instance is ready meanwhile,
// since a rolling deploy would otherwise never stop those that it waits for.
func (s *Server) relayTarget(r route, request *http.Request) *url.URL {
	if r.right == rightNone || r.right == rightPeer || r.right == rightWrite || r.path == "/metrics" || request.Header.Get(relayedHeader) != "" {
		return nil
	}
	if waiter, ok := s.backend.(interface{ Waiting() bool }); !ok || !waiter.Waiting() {
		return nil
	}
	for _, owner := range s.backend.Table().Owners {
		if target, err := url.Parse(owner); err == nil && owner != "" {
			return target
		}
	}
	return nil
}

// relay passes on a request whose caller has been let in. The target checks
// the caller's rights again.
func (s *Server) relay(c echo.Context, target *url.URL) (err error) {
	proxy := httputil.ReverseProxy{
		Transport: s.options.Client.Transport,
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Set(relayedHeader, "true")
			// The caller's origin has been judged here, against the host that it asked.
			r.Out.Header.Del("Origin")
			r.Out.Header.Del("Sec-Fetch-Site")
		},
		ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelDebug),
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, cause error) {
			err = problemf(http.StatusServiceUnavailable, "this instance has an edited pipeline that is not running yet, and %s doesn't answer in its place (%v): ask again", target, cause)
		},
	}
	proxy.ServeHTTP(c.Response(), c.Request())
	return err
}
