// Package console serves the operator's console: static files that use only the public API.
package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

//go:embed static
var static embed.FS

// contentSecurityPolicy lets the page load only its own files and call only its own origin. It requires
// Trusted Types and allows no policy for them, so the browser refuses to turn any string into markup.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes are all text types, which API Gateway passes on unchanged. The operating system's table is
// not used: on Windows it may label a script text/plain, and the browser would not run it.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount serves the console at /console/, and redirects there from / and /console.
func Mount(api *httpapi.API) {
	api.HandlePublic("GET /{$}", http.HandlerFunc(redirectToConsole))
	api.HandlePublic("GET /console", http.HandlerFunc(redirectToConsole))
	api.HandlePublic("GET /console/{file...}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := serveFile(w, r); err != nil {
			api.Fail(w, r, err)
		}
	}))
}

func redirectToConsole(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Location", httpapi.Prefix(r)+"/console/")
	w.WriteHeader(http.StatusFound)
}

func serveFile(w http.ResponseWriter, r *http.Request) error {
	name := cmp.Or(r.PathValue("file"), "index.html")
	content, err := static.ReadFile("static/" + name)
	if err != nil {
		return protocol.Errorf(protocol.CodeNotFound, "the console has no file %.200q", name)
	}
	header := w.Header()
	header.Set("Content-Type", contentTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
