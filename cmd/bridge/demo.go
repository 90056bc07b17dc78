package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/demo"
	"mcp-a2a-bridge/internal/hosts"
)

const demoDirPrefix = "bridge-demo-"

func demoCommand() *cobra.Command {
	var keepUp bool
	var listen string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Bridge a sample agent and a sample MCP server, and call each from the other side",
		Long: "Start a sample A2A agent and a sample MCP server, bridge them, and call each from the other protocol.\n" +
			"It needs no network, key or model, reads no config, and leaves nothing behind.",
		Example: "  bridge demo\n  bridge demo --serve",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if !keepUp && !command.Flags().Changed("listen") {
				listen = "127.0.0.1:0"
			}
			return runDemo(command, listen, keepUp)
		},
	}
	command.Flags().BoolVar(&keepUp, "serve", false, "Keep the bridge up afterwards, and show how to use it from a host.")
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:8701", "The `ADDRESS` for --serve. It leaves 8700 to a bridge of your own.")
	return command
}

func runDemo(command *cobra.Command, listen string, keepUp bool) error {
	dataDir, err := demoDataDir(keepUp)
	if err != nil {
		return fmt.Errorf("making the demo's data directory: %w", err)
	}
	defer os.RemoveAll(dataDir)
	samples, err := demo.StartSamples()
	if err != nil {
		return err
	}
	defer samples.Close()
	source := &config.Source{
		Agents:    []string{demo.AgentName + "=" + samples.AgentURL},
		Servers:   []string{demo.ServerName + "=" + samples.ServerURL},
		Flags:     map[string]string{"listen": listen, "dataDir": dataDir, "logLevel": "error"},
		LookupEnv: noVariables,
	}
	out := command.OutOrStdout()
	return runBridge(command, source, func(ctx context.Context, bridge *app.App, cfg *config.Config) error {
		if err := bridge.Listen(); err != nil {
			return err
		}
		defer announce(bridge, cfg)()
		fmt.Fprintf(out, "A bridge is up at %s, with an A2A agent (%s) and an MCP server (%s).\n", bridge.URL(), demo.AgentName, demo.ServerName)
		if err := demo.Tour(ctx, out, bridge.URL()); err != nil {
			return err
		}
		if keepUp {
			printInvitation(out, bridge.URL())
			return untilStopped(ctx, bridge)
		}
		fmt.Fprint(out, "\nBoth directions work. Next:\n\n"+
			"   bridge demo --serve              keep this up, for your own host and the dashboard\n"+
			"   bridge serve --agent NAME=URL    bridge an agent of yours\n"+
			"   bridge serve --config mcp.json   bridge the servers in a host's config file\n")
		return nil
	})
}

// noVariables keeps the demo off a NATS cluster or a config that the user's variables name.
func noVariables(string) (string, bool) { return "", false }

// demoDataDir makes a directory to throw away. One that is to be found lies
// among the default ones, where the other commands look.
func demoDataDir(findable bool) (string, error) {
	parent := os.TempDir()
	if findable {
		usual, err := new(config.Config).DataDirectory()
		if err != nil {
			return "", err
		}
		parent = filepath.Dir(usual)
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return "", err
		}
	}
	return os.MkdirTemp(parent, demoDirPrefix)
}

func printInvitation(out io.Writer, url string) {
	program, _ := os.Executable() // Without it, a host looks on its PATH.
	fmt.Fprintln(out, "\nTo use the agent from your own host:")
	for _, setup := range hosts.Setups(hosts.Bridge{URL: url, Agents: []string{demo.AgentName}, Command: program}) {
		for _, step := range setup.Steps {
			fmt.Fprintf(out, "\n%s: %s\n%s\n", setup.Host, step.Where, indented(step.Text))
		}
	}
	fmt.Fprintf(out, "\nAn A2A client finds the tools at %s/.well-known/agent-card.json\n\n"+
		"In another terminal, try:\n\n"+
		"  bridge ui\n"+
		"  bridge call %s Please deliver PX-311 again\n"+
		"  bridge call %s/search_tickets query=invoice\n"+
		"  bridge tasks list\n\n"+
		"Serving at %[1]s until Ctrl-C.\n", url, demo.AgentName, demo.ServerName)
}
