// Bridge joins MCP and A2A: it imports agents as tools, exports tools as
// skills, and relays every task over NATS.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

func main() { os.Exit(run()) }

func run() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once; but not the echo of the first,
	// which a launcher such as npx passes on.
	context.AfterFunc(ctx, func() { time.AfterFunc(250*time.Millisecond, stop) })

	err := rootCommand().ExecuteContext(ctx)
	if err == nil {
		return 0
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
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return exitError{fmt.Errorf("%w; see `%s --help`", err, command.CommandPath()), statusUsage}
	})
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
