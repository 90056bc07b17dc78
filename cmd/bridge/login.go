package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/task"
)

func loginCommand() *cobra.Command {
	var source config.Source
	command := &cobra.Command{
		Use:     "login NAME",
		Short:   "Sign in to an MCP server in a browser",
		Long:    "Sign in to an MCP server that uses OAuth. The tokens are stored for this user, and running bridges pick them up.",
		Example: "  bridge login tracker --config bridge.yaml\n  bridge login tracker --server tracker=https://mcp.example.com/mcp",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			cfg, err := source.Load()
			if err != nil {
				return exitError{err, statusUsage}
			}
			server, err := upstreamNamed(cfg, names[0])
			if err == nil && (server.Kind != task.KindServer || server.URL == "") {
				err = fmt.Errorf("%q is not an MCP server with a URL; give it `headers`, `env` or `oauth` in the config instead", server.Name)
			}
			if err != nil {
				return exitError{err, statusUsage}
			}
			return login(command, cfg, server)
		},
	}
	source.AddFlags(command.Flags())
	return command
}

func login(command *cobra.Command, cfg *config.Config, server *config.Upstream) error {
	ctx := command.Context()
	dialer, err := app.NewDialer(ctx, cfg, quietOptions(command, cfg))
	if err != nil {
		return err
	}
	defer dialer.Close(ctx)
	link, err := dialer.Link(cfg, server)
	if err != nil {
		return err
	}
	defer link.Close()
	err = link.Login(ctx, func(page string) {
		fmt.Fprintf(command.OutOrStdout(), "Open this page to sign in to %s:\n\n  %s\n\n", server.Name, terminal.Text(page))
	})
	if err == nil {
		fmt.Fprintf(command.OutOrStdout(), "Signed in to %s.\n", server.Name)
	}
	return err
}
