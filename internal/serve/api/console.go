package api

import (
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/edge/edge/internal/serve/console"
)

func (s *Server) consolePage(r request) error {
	console.Serve(r.Response(), r.Request(), console.Page)
	return nil
}

func (s *Server) consoleFile(r request) error {
	// The page's relative addresses hold only at the root.
	if name := r.Param("file"); name == console.Page || !console.Serve(r.Response(), r.Request(), name) {
		return echo.ErrNotFound
	}
	return nil
}

// redirectToConsole sends a browser from the bare prefix to the same with a
// slash, which the page's relative addresses need. It reports whether it did.
func (s *Server) redirectToConsole(w http.ResponseWriter, r *http.Request) bool {
	if r.URL.Path != "" && r.URL.Path != s.prefix || !strings.Contains(r.Header.Get("Accept"), "text/html") {
		return false
	}
	sent, err := url.ParseRequestURI(r.RequestURI)
	if err != nil || r.URL.Path != "" && sent.Path != s.prefix {
		return false
	}
	w.Header().Set("Location", "./"+path.Base(sent.EscapedPath())+"/")
	w.WriteHeader(http.StatusTemporaryRedirect)
	return true
}
