package app

import (
	"io"
	"net/http"
	"net/http/pprof"
	"strings"

	"mcp-a2a-bridge/internal/auth"
	"mcp-a2a-bridge/internal/httperr"
	"mcp-a2a-bridge/task"
)

// routes is by hand because http.ServeMux redirects between paths with and
// without a slash, which clients follow badly, and is slow on the call path.
func (a *App) routes() http.Handler {
	gate := a.port.gate
	calls := gate.Require(a.limitBodies(http.HandlerFunc(a.serveCall)))
	cards := gate.Identify(http.HandlerFunc(a.serveCard))
	metrics := gate.Identify(http.HandlerFunc(a.serveMetrics))
	operators := a.dashboard()
	profiles := gate.RequireOperator(http.HandlerFunc(serveProfile))
	site := gate.CheckSite(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch first, _ := splitPath(r.URL.Path); {
		case isCardPath(r.URL.Path):
			cards.ServeHTTP(w, r)
		case first == "mcp", first == "a2a", httperr.IsGRPC(r):
			calls.ServeHTTP(w, r)
		case first == "ui":
			operators.ServeHTTP(w, r)
		case first == "metrics":
			metrics.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, "/debug/pprof/"):
			profiles.ServeHTTP(w, r)
		case strings.HasPrefix(r.URL.Path, auth.MetadataPath):
			gate.ServeMetadata(w, r)
		default:
			notFound(w)
		}
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch strings.TrimSuffix(r.URL.Path, "/") {
		case "/healthz":
			_, _ = io.WriteString(w, "ok\n")
		case "/readyz":
			a.serveReadiness(w, r)
		default:
			if a.admitConnection(w, r) {
				site.ServeHTTP(w, r)
			}
		}
	})
}

// splitPath returns a path's first segment, and the rest with its slash.
func splitPath(path string) (first, rest string) {
	path = strings.TrimPrefix(path, "/")
	if slash := strings.IndexByte(path, '/'); slash >= 0 {
		return path[:slash], path[slash:]
	}
	return path, ""
}

func isCardPath(path string) bool {
	return strings.HasSuffix(path, "/.well-known/agent-card.json") || strings.HasSuffix(path, "/.well-known/agent.json")
}

// a2aTarget reads the path below /a2a. Its first segment is an upstream's name,
// unless it is one of the merged agent's own paths.
func a2aTarget(path string) (upstream, rest string) {
	switch name, below := splitPath(path); {
	case name == "", name == "tasks", name == "ws", name == "extendedAgentCard", strings.ContainsAny(name, ":.*"):
		return task.AllServers, path
	default:
		return name, below
	}
}

func (a *App) serveCall(w http.ResponseWriter, r *http.Request) {
	switch side, path := splitPath(r.URL.Path); side {
	case "mcp":
		switch name, rest := splitPath(path); {
		case len(rest) > 1 || strings.HasPrefix(name, "*"):
			notFound(w)
		case name == "":
			a.mcp.Serve(w, r, task.AllAgents)
		default:
			a.mcp.Serve(w, r, name)
		}
	case "a2a":
		upstream, rest := a2aTarget(path)
		a.live.Load().a2a.Serve(w, r, upstream, rest)
	default:
		a.live.Load().a2a.ServeGRPC(w, r)
	}
}

func (a *App) serveCard(w http.ResponseWriter, r *http.Request) {
	side, path := splitPath(r.URL.Path)
	if side != "a2a" {
		path = r.URL.Path
	}
	upstream, rest := a2aTarget(path)
	if first, _ := splitPath(rest); first != ".well-known" || side != "a2a" && side != first {
		notFound(w)
		return
	}
	a.live.Load().a2a.ServeCard(w, r, upstream)
}

// serveMetrics names the upstreams only to those who could find them anyway.
func (a *App) serveMetrics(w http.ResponseWriter, r *http.Request) {
	if a.port.gate.Enabled() && !task.CallerFrom(r.Context()).Operator {
		a.telemetry.PublicMetrics().ServeHTTP(w, r)
		return
	}
	a.telemetry.Metrics().ServeHTTP(w, r)
}

// serveProfile serves Go's profiles, but not the command line, which may hold secrets.
func serveProfile(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/debug/pprof/profile" {
		pprof.Profile(w, r)
		return
	}
	pprof.Index(w, r)
}

// serveReadiness waits for one try of each upstream. One that is down does not
// make the bridge unready: it harms only its own calls.
func (a *App) serveReadiness(w http.ResponseWriter, r *http.Request) {
	for catalog := a.bus.Catalog(); !catalog.Settled; catalog = a.bus.Catalog() {
		select {
		case <-catalog.Stale:
		case <-r.Context().Done():
			return
		}
	}
	switch {
	case a.draining.Load():
		http.Error(w, "stopping", http.StatusServiceUnavailable)
	case !a.bus.Connected():
		http.Error(w, "not connected to NATS", http.StatusServiceUnavailable)
	default:
		_, _ = io.WriteString(w, "ready\n")
	}
}

func notFound(w http.ResponseWriter) {
	http.Error(w, "Nothing is at this path. MCP is at /mcp and /mcp/NAME, A2A at /a2a and /a2a/NAME, and the dashboard at /ui.",
		http.StatusNotFound)
}
