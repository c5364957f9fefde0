// Package console holds the web console: static files that use only the public
// HTTP API, by relative addresses, and so work under any path prefix.
package console

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

// Page is the file that loads the others, from console/NAME beside its own address.
const Page = "index.html"

// policy lets the page reach only its own origin, and makes the browser refuse
// to turn any text into markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed static
var files embed.FS

// Package mime would ask the system, and a browser refuses a module whose type is wrong.
var types = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serve answers with the named file. If there is none, it writes nothing and returns false.
func Serve(w http.ResponseWriter, r *http.Request, name string) bool {
	content, err := files.ReadFile("static/" + name)
	if err != nil {
		return false
	}
	sum := sha256.Sum256(content)
	header := w.Header()
	header.Set("Content-Type", types[path.Ext(name)])
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	// A browser asks each time, so an upgrade shows at the next load.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sum[:12]))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return true
}
