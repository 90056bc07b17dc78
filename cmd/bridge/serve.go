package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/task"
)

func serveCommand() *cobra.Command {
	var source config.Source
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve agents at /mcp and MCP servers at /a2a, as a sidecar or gateway",
		Example: `  bridge serve --agent travel=https://travel.example.com
  bridge serve --server 'files=npx -y @modelcontextprotocol/server-filesystem ./docs'
  bridge serve --config bridge.yaml --config .cursor/mcp.json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return runBridge(command, &source, serve)
		},
	}
	source.AddFlags(command.Flags())
	return command
}

func serve(ctx context.Context, bridge *app.App, cfg *config.Config) error {
	if err := bridge.Listen(); err != nil {
		return err
	}
	defer announce(bridge, cfg)()
	url := bridge.URL()
	bridge.Logger.Info("serving", "mcp", url+"/mcp", "a2a", url+"/a2a", "dashboard", url+"/ui", "data", bridge.DataDir())
	return untilStopped(ctx, bridge)
}

func untilStopped(ctx context.Context, bridge *app.App) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-bridge.Stopped():
		return err
	}
}

func stdioCommand() *cobra.Command {
	var source config.Source
	command := &cobra.Command{
		Use:   "stdio [NAME]",
		Short: "Serve MCP on stdin and stdout, for a host's own config file",
		Long:  "Serve every agent as tools on stdin and stdout; or with NAME, that one agent or server under its own names.",
		Example: `  bridge stdio --agent travel=https://travel.example.com
  bridge stdio files --config bridge.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			return runBridge(command, &source, func(ctx context.Context, bridge *app.App, cfg *config.Config) error {
				upstream, err := stdioUpstream(cfg, names)
				if err != nil {
					return exitError{err, statusUsage}
				}
				served := make(chan error, 1)
				// It outlives ctx, so that calls in flight are answered while the bridge drains.
				go func() {
					served <- bridge.ServeStdio(context.WithoutCancel(ctx), upstream, command.InOrStdin(), command.OutOrStdout())
				}()
				select {
				case <-ctx.Done():
					return nil
				case err := <-served:
					return err
				}
			})
		},
	}
	source.AddFlags(command.Flags())
	return command
}

// stdioUpstream refuses what would give a host no tools, and no reason why. On
// an outside NATS, other bridges may have the upstreams.
func stdioUpstream(cfg *config.Config, names []string) (string, error) {
	has := func(wanted func(*config.Upstream) bool) bool {
		return cfg.NATS != "" || slices.ContainsFunc(cfg.Upstreams, wanted)
	}
	if len(names) == 0 {
		if !has(func(u *config.Upstream) bool { return u.Kind == task.KindAgent }) {
			return "", errors.New("there is no agent to serve; add --agent NAME=URL, or name a server: bridge stdio NAME")
		}
		return task.AllAgents, nil
	}
	if !has(func(u *config.Upstream) bool { return u.Name == names[0] }) {
		return "", fmt.Errorf("there is no agent or server named %q; `bridge check` lists them", names[0])
	}
	return names[0], nil
}

// runBridge starts a bridge, keeps it in step with its config while use runs, and drains it.
func runBridge(command *cobra.Command, source *config.Source, use func(context.Context, *app.App, *config.Config) error) error {
	cfg, err := source.Load()
	if err != nil {
		return exitError{err, statusUsage}
	}
	defer tuneMemory()()
	ctx, stop := context.WithCancel(command.Context())
	defer stop()
	bridge, err := app.Start(ctx, cfg, app.Options{Version: version(), Log: command.ErrOrStderr()})
	if err != nil {
		return err
	}
	var following sync.WaitGroup
	following.Go(func() { bridge.Follow(ctx, source) })
	following.Go(func() { fitThreads(ctx) })
	err = use(ctx, bridge, cfg)
	stop()
	following.Wait()

	bridge.Stop(ctx)
	return err
}
