package dashboard

import (
	"cmp"
	"net/http"

	"mcp-a2a-bridge/internal/hosts"
	"mcp-a2a-bridge/task"
)

// A connection is how callers use one upstream, or all the agents.
type connection struct {
	Hosts []hosts.Setup `json:"hosts"`
	// Card is where an A2A client starts.
	Card string `json:"card"`
	// Placeholder is what has to be replaced with a caller's token, if anything.
	Placeholder string `json:"placeholder,omitzero"`
}

// hosts takes the page's own base URL, which the bridge cannot know behind a proxy.
func (s *server) hosts(r *http.Request) (connection, error) {
	bridge := s.Settings().Bridge
	bridge.URL, bridge.Upstream = cmp.Or(bridge.URL, r.FormValue("base")), r.FormValue("upstream")
	for _, u := range s.Hub.Catalog().Upstreams {
		if u.Kind == task.KindAgent {
			bridge.Agents = append(bridge.Agents, u.Name)
		}
	}
	agent := bridge.URL
	if bridge.Upstream != "" {
		agent += "/a2a/" + bridge.Upstream
	}
	shown := connection{Hosts: hosts.Setups(bridge), Card: agent + "/.well-known/agent-card.json"}
	if bridge.Auth {
		shown.Placeholder = hosts.TokenPlaceholder
	}
	return shown, nil
}
