// Package dashboard is the operator's view of a running bridge: the page at
// /ui, the JSON API behind it, and a [Client] of that API for commands.
package dashboard

import (
	"embed"
	"io/fs"
	"net/http"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/hosts"
	"mcp-a2a-bridge/internal/sse"
	"mcp-a2a-bridge/internal/telemetry"
	"mcp-a2a-bridge/task"
)

// Path is where the dashboard is served.
const Path = "/ui"

const apiPath = Path + "/api"

// contentPolicy lets the page run only its own files, talk only to its own
// bridge, and never turn a string into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed page
var page embed.FS

// Options are all required.
type Options struct {
	Hub     task.Hub
	Gate    *auth.Gate
	History func() []telemetry.Point
	Version string
	// Settings is asked for each request, since a reload may change them.
	Settings func() Settings
}

// Settings are the parts of the config that the dashboard goes by.
type Settings struct {
	// Bridge is how hosts reach it. Without a URL, that is as the page did.
	Bridge          hosts.Bridge
	MaxRequestBytes int64
	MaxDepth        int
	Timing          sse.Timing
}

type server struct{ Options }

// New returns the handler for [Path] and all below it. Anyone gets the page's
// files, which hold no data; the API is for operators.
func New(options Options) http.Handler {
	s := &server{options}
	api := http.NewServeMux()
	api.Handle("GET /status", reply(s.status))
	api.Handle("GET /history", reply(func(*http.Request) ([]telemetry.Point, error) { return s.History(), nil }))
	api.Handle("GET /upstreams", reply(s.upstreams))
	api.Handle("GET /upstreams/{name}/tools", reply(s.tools))
	api.Handle("POST /upstreams/{name}/calls", reply(s.call))
	api.Handle("GET /hosts", reply(s.hosts))
	api.Handle("GET /tasks", reply(s.list))
	api.Handle("GET /tasks/{id}", reply(s.show))
	api.Handle("POST /tasks/{id}/cancel", reply(s.cancel))
	api.Handle("POST /tasks/{id}/answer", reply(s.answer))
	api.Handle("GET /tasks/{id}/steps", stream(s, s.steps))
	api.Handle("GET /activity", stream(s, s.activity))

	files, _ := fs.Sub(page, "page") // It fails only for a malformed name.
	site := http.NewServeMux()
	site.Handle(apiPath+"/", options.Gate.RequireOperator(http.StripPrefix(apiPath, api)))
	site.HandleFunc(Path+"/session", options.Gate.ServeSession)
	site.Handle(Path+"/", http.StripPrefix(Path, http.FileServerFS(files)))
	site.HandleFunc(Path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "ui/") // Relative, so that a proxy's prefix is kept.
		w.WriteHeader(http.StatusFound)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		site.ServeHTTP(w, r)
	})
}

// callOf returns a call in the name of the operator who makes a request.
func callOf(r *http.Request, upstream string) task.Call {
	return task.Call{Upstream: upstream, Caller: task.CallerFrom(r.Context()), Trace: task.TraceFrom(r.Header)}
}

func refOf(r *http.Request) *task.Ref { return &task.Ref{Call: callOf(r, ""), ID: r.PathValue("id")} }
