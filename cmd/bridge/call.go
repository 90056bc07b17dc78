package main

import (
	"cmp"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mcp-a2a-bridge/internal/app"
	"mcp-a2a-bridge/internal/call"
	"mcp-a2a-bridge/internal/config"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/task"
)

// The exit statuses that only `bridge call` has.
const (
	statusWaiting     = 3
	statusNotRun      = 4
	statusUnknown     = 5
	statusInterrupted = 130
)

const callHelp = `Call a tool of an MCP server, or a skill of an A2A agent. With no tool and no arguments, list what there is.

The tool is NAME/TOOL or NAME__TOOL. NAME alone means a server's only tool, or an agent as a whole.
The call goes through the bridge that runs here, or the one at --url. If none runs for the given
--config, --agent or --server, one is started for this call. The flags of ` + "`bridge serve`" + ` apply to it.

Arguments:
  KEY=VALUE     typed by the tool's schema; repeat a key to fill an array
  {...}         all of them, as JSON
  plain text    an agent's message, or a tool's one required argument
  @FILE, -      JSON or text from a file or from stdin; also KEY=@FILE and KEY=@-. Write @@ for a plain @

The answer goes to stdout; progress and questions go to stderr. Ctrl-D declines a question, and Ctrl-C
cancels the task. Files are saved under new names, never over others.

Exit status:
  0    the task completed
  1    it failed, was refused or was cancelled
  2    the command line, the config, the tool's name or its arguments are wrong
  3    it waits for an answer and there is no terminal; go on with --task
  4    nothing ran: the bridge or the upstream is out of reach, busy, or does not let you in
  5    the outcome is unknown: the call may have run
  130  it was interrupted`

func callCommand() *cobra.Command {
	var finder bridgeFinder
	var shell call.Shell
	var order call.Order
	command := &cobra.Command{
		Use:   "call [NAME[/TOOL] [ARGUMENT...]]",
		Short: "Call any tool or skill from the shell",
		Long:  callHelp,
		Example: `  bridge call
  bridge call files/read_text_file path=README.md head=5
  bridge call travel Find me a train to Lyon --file dates.pdf
  bridge call --agent travel=https://travel.example.com travel/plan @trip.json --json`,
		RunE: func(command *cobra.Command, words []string) error {
			if len(words) > 0 {
				order.Target, order.Words = words[0], words[1:]
			} else if order.TaskID != "" || len(order.Files) > 0 {
				return exitError{errors.New("name the agent or server, as in `bridge call NAME --task ID`"), statusUsage}
			}
			out := &watchedWriter{Writer: command.OutOrStdout()}
			shell.In, shell.Out, shell.Err = command.InOrStdin(), out, command.ErrOrStderr()
			shell.Interactive = term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stderr.Fd()))
			err := runCall(command, &finder, &shell, order)
			if err == nil {
				return nil
			}
			if shell.JSON && !out.used {
				printCallError(out, err)
			}
			return exitError{errors.New(terminal.Text(err.Error())), callStatus(err)} // It may quote a peer.
		},
	}
	flags := command.Flags()
	addSourceFlags(flags, &finder.source, "data-dir", "nats")
	finder.addFlags(flags)
	flags.Lookup("token").Usage = "A caller's `TOKEN`; also BRIDGE_TOKEN, which other users can't see. By default, the operator's."
	flags.StringArrayVar(&order.Files, "file", nil, "A `FILE` or URL to attach for an agent. Repeatable.")
	flags.StringVar(&order.ContextID, "context", "", "Continue the conversation with this `ID`.")
	flags.StringVar(&order.TaskID, "task", "", "Take up the task with this `ID`. Any arguments answer its question.")
	flags.StringVarP(&shell.Folder, "output-dir", "o", ".", "The `FOLDER` in which to save files.")
	flags.BoolVarP(&shell.Approve, "yes", "y", false, "Approve the call if the bridge asks whether to run it.")
	flags.BoolVar(&shell.JSON, "json", false, `Print one line of JSON: the A2A task with its files inside, the list, or {"error": ...}.`)
	return command
}

// runCall prefers a running bridge, and otherwise starts one from the config.
func runCall(command *cobra.Command, finder *bridgeFinder, shell *call.Shell, order call.Order) error {
	ctx := command.Context()
	finder.upstream, _ = call.SplitTarget(order.Target)
	running, err := finder.find()
	if err == nil {
		shell.Bridge = call.Remote{URL: running.URL, Token: running.Token, Transport: running.HTTP.Transport}
		return shell.Run(ctx, order)
	}
	if !errors.Is(err, errNoBridge) {
		return err
	}
	cfg, problem := finder.source.Load()
	if problem != nil {
		return exitError{problem, statusUsage}
	}
	if len(cfg.Upstreams) == 0 && cfg.NATS == "" {
		return exitError{fmt.Errorf("%w; or call without one, with --agent NAME=URL or --server NAME=COMMAND", err), statusNotRun}
	}
	if finder.upstream != "" {
		only := *cfg // No other server has to start.
		only.Upstreams = slices.DeleteFunc(slices.Clone(cfg.Upstreams), func(u *config.Upstream) bool { return u.Name != finder.upstream })
		cfg = &only
	}
	bridge, err := app.Start(ctx, cfg, quietOptions(command, cfg))
	if err != nil {
		return exitError{err, statusNotRun}
	}
	defer bridge.Stop(ctx)
	shell.Bridge = call.Local{Hub: bridge.Hub()}
	return shell.Run(ctx, order)
}

func callStatus(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status
	}
	switch {
	case errors.Is(err, call.ErrInterrupted):
		return statusInterrupted
	case errors.Is(err, call.ErrWaiting):
		return statusWaiting
	}
	switch task.CodeOf(err) {
	case task.InvalidParams, task.UnknownSkill, task.UnknownUpstream, task.TaskNotFound:
		return statusUsage
	case task.Unavailable, task.Overloaded, task.Unauthenticated, task.Forbidden:
		return statusNotRun
	case task.OutcomeUnknown:
		return statusUnknown
	}
	return statusFailed
}

// printCallError gives a script its line of JSON when there was no task to print.
func printCallError(out io.Writer, err error) {
	code := task.CodeOf(err)
	if code == task.Internal { // It is the command's own.
		code = cmp.Or(map[int]task.Code{statusUsage: task.InvalidParams, statusNotRun: task.Unavailable, statusInterrupted: task.Abandoned}[callStatus(err)], code)
	}
	line, _ := json.Marshal(map[string]map[string]string{"error": {"code": string(code), "message": terminal.Text(err.Error())}}, json.Deterministic(true))
	fmt.Fprintf(out, "%s\n", line)
}

type watchedWriter struct {
	io.Writer
	used bool
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.used = true
	return w.Writer.Write(data)
}
