package app

import (
	"net/http"
	"os"
	"strings"

	"mcp-a2a-bridge/internal/dashboard"
	"mcp-a2a-bridge/internal/hosts"
	"mcp-a2a-bridge/internal/sse"
)

func (a *App) dashboard() http.Handler {
	program, _ := os.Executable() // Without it, hosts look for the program by name.
	return dashboard.New(dashboard.Options{
		Hub: a.front, Gate: a.port.gate, History: a.telemetry.History, Version: a.options.Version,
		Settings: func() dashboard.Settings {
			cfg := a.live.Load().config
			bridge := hosts.Bridge{URL: strings.TrimRight(cfg.PublicURL, "/"), Auth: a.port.gate.Enabled()}
			if local := !bridge.Auth && !cfg.NoAuth && cfg.PublicURL == ""; local {
				bridge.Command = program // A desktop host does not have the shell's PATH.
			}
			return dashboard.Settings{
				Bridge: bridge, MaxRequestBytes: int64(cfg.Limits.RequestSize), MaxDepth: cfg.Limits.Depth,
				Timing: sse.Timing{WriteTimeout: cfg.Limits.SlowClient},
			}
		},
	})
}
