// Bridge joins MCP and A2A: it imports agents as tools, exports tools as
// skills, and relays every task over NATS.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mcp-a2a-bridge/internal/config"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once; but not the echo of the first,
	// which a launcher such as npx passes on.
	context.AfterFunc(ctx, func() { time.AfterFunc(250*time.Millisecond, stop) })

	root, understood := rootCommand(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { understood = true }
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !understood {
		err = usageError(command, err)
	}
	fmt.Fprintln(os.Stderr, "bridge:", err)
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	return statusFailed
}

// Exit statuses that every command shares.
const (
	statusFailed = 1
	statusUsage  = 2
)

// An exitError gives the process a status that scripts can tell apart.
type exitError struct {
	error
	status int
}

// usageError explains a command line that could not be read.
func usageError(command *cobra.Command, err error) error {
	advice := fmt.Sprintf("See `%s --help`.", command.CommandPath())
	if command.Flags().Changed("server") {
		advice = "A server's command line needs quotes, as in --server 'NAME=npx -y PACKAGE'. " + advice
	}
	return exitError{fmt.Errorf("%s\n%s", strings.TrimSpace(err.Error()), advice), statusUsage}
}

// addSourceFlags defines every flag of a config. The help shows only those for
// upstreams and the named settings, which the others would bury.
func addSourceFlags(flags *pflag.FlagSet, source *config.Source, shown ...string) {
	source.AddFlags(flags)
	shown = append(shown, "config", "agent", "server")
	flags.VisitAll(func(flag *pflag.Flag) { flag.Hidden = !slices.Contains(shown, flag.Name) })
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "bridge",
		Short: "Use A2A agents as MCP tools, and MCP tools as A2A skills",
		Example: `  bridge demo
  bridge stdio --agent travel=https://travel.example.com
  bridge serve --server 'files=npx -y @modelcontextprotocol/server-filesystem ./docs'`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		demoCommand(),
		serveCommand(),
		stdioCommand(),
		checkCommand(),
		callCommand(),
		tasksCommand(),
		uiCommand(),
		loginCommand(),
		versionCommand(),
	)
	return root
}
