package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mcp-a2a-bridge/internal/dashboard"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/task"
)

// taskCommands holds the flags that the subcommands of `bridge tasks` share.
type taskCommands struct {
	finder bridgeFinder
	asJSON bool
}

// A taskRun is one run of such a subcommand.
type taskRun struct {
	taskPrinter
	client *dashboard.Client
	id     string // whole; empty if none was given
}

func tasksCommand() *cobra.Command {
	t := new(taskCommands)
	command := &cobra.Command{
		Use:   "tasks",
		Short: "List, watch, cancel and approve the tasks of a running bridge",
		Long: "Work with the tasks of a running bridge, as its operator. A bridge that this user runs here is found with no flags.\n" +
			"The beginning of a task's id is enough, as long as it fits only one task.",
		Example: "  bridge tasks list\n  bridge tasks approve 3f2a\n  BRIDGE_TOKEN=$ADMIN_TOKEN bridge tasks watch --url https://bridge.example.com",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	t.finder.addFlags(command.PersistentFlags())
	t.finder.addPlaceFlags(command.PersistentFlags())
	command.PersistentFlags().BoolVar(&t.asJSON, "json", false, "Print JSON, one value a line.")
	command.AddCommand(t.list(), t.show(), t.watch(), t.cancel(), t.decide(true), t.decide(false))
	return command
}

// run finds the bridge, and the task if one is named, for a subcommand.
func (t *taskCommands) run(do func(context.Context, *taskRun) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, ids []string) (err error) {
		run := &taskRun{out: command.OutOrStdout(), asJSON: t.asJSON}
		if run.client, err = t.finder.find(); err != nil {
			return err
		}
		if len(ids) > 0 {
			run.id, err = run.client.Resolve(command.Context(), ids[0])
		}
		if err == nil {
			err = do(command.Context(), run)
		}
		if err != nil {
			return errors.New(terminal.Text(err.Error())) // It may quote a peer.
		}
		return nil
	}
}

func oneTask(command *cobra.Command, ids []string) error {
	if len(ids) != 1 {
		return exitError{fmt.Errorf("`%s` takes one task's id; `bridge tasks list` shows them", command.CommandPath()), statusUsage}
	}
	return nil
}

// completeID offers the ids of the latest tasks that a subcommand can act on.
func (t *taskCommands) completeID(filter dashboard.Filter, unfinished bool) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, typed string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
		client, err := t.finder.find()
		if err != nil || len(given) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), 3*time.Second)
		defer cancel()
		filter.IDPrefix = typed
		list, _ := client.List(ctx, filter) // A shell has nowhere to show why there are none.
		for _, found := range list.Tasks {
			if !unfinished || !found.State.Terminal() {
				ids = append(ids, cobra.CompletionWithDesc(cell(found.ID), stateOf(&found)+" "+targetOf(&found)))
			}
		}
		return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func addFilterFlags(command *cobra.Command, filter *dashboard.Filter) {
	flags := command.Flags()
	flags.StringVar((*string)(&filter.State), "state", "", "Only tasks in this `STATE`: "+strings.Join(dashboard.States(), ", ")+".")
	flags.StringVar(&filter.Upstream, "upstream", "", "Only the tasks of the agent or server with this `NAME`.")
	flags.StringVar(&filter.Caller, "caller", "", "Only the tasks of the caller with this `NAME`.")
	flags.BoolVar(&filter.Approvals, "approvals", false, "Only calls that wait for an approval.")
	// It fails only for a flag that is not defined.
	_ = command.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(dashboard.States(), cobra.ShellCompDirectiveNoFileComp))
}

func (t *taskCommands) list() *cobra.Command {
	var filter dashboard.Filter
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List tasks, the last changed first",
		Example: "  bridge tasks list --approvals\n  bridge tasks list --state failed --upstream travel --json",
		Args:    cobra.NoArgs,
		RunE: t.run(func(ctx context.Context, run *taskRun) error {
			list, err := run.client.List(ctx, filter)
			if err != nil {
				return err
			}
			return run.printList(list)
		}),
	}
	addFilterFlags(command, &filter)
	command.Flags().IntVar(&filter.Limit, "limit", 50, "The most tasks to list.")
	return command
}

func (t *taskCommands) show() *cobra.Command {
	return &cobra.Command{
		Use:     "show ID",
		Short:   "Show a task's timeline, and its question or result",
		Example: "  bridge tasks show 3f2a\n  bridge tasks show 3f2a --json | jq .a2a.artifacts",
		Args:    oneTask, ValidArgsFunction: t.completeID(dashboard.Filter{}, false),
		RunE: t.run(func(ctx context.Context, run *taskRun) error {
			detail, err := run.client.Show(ctx, run.id)
			if err != nil {
				return err
			}
			return run.printDetail(&detail)
		}),
	}
}

func (t *taskCommands) watch() *cobra.Command {
	var filter dashboard.Filter
	command := &cobra.Command{
		Use:   "watch [ID]",
		Short: "Follow one task to its end, or every task's changes of state",
		Long: "With an id, print that task's steps until it is over; the exit status is 0 only if it completed.\n" +
			"Without one, print a line whenever a task changes its state, until Ctrl-C.",
		Example: "  bridge tasks watch 3f2a\n  bridge tasks watch --approvals --json",
		Args:    cobra.MaximumNArgs(1), ValidArgsFunction: t.completeID(dashboard.Filter{}, true),
		RunE: t.run(func(ctx context.Context, run *taskRun) error {
			if run.id == "" {
				if _, err := printEach(run.client.Activity(ctx, filter), run.printChange); ctx.Err() == nil {
					return err
				}
				return nil
			}
			last, err := printEach(run.client.Steps(ctx, run.id), run.printStep)
			if ctx.Err() != nil {
				return errors.New("stopped watching; the task goes on")
			} else if err == nil && task.State(last.What) != task.Completed {
				return fmt.Errorf("the task did not complete: its state is %s", last.What)
			}
			return err
		}),
	}
	addFilterFlags(command, &filter)
	return command
}

func printEach[T any](items iter.Seq2[T, error], show func(*T) error) (last T, _ error) {
	for item, err := range items {
		if err == nil {
			last, err = item, show(&item)
		}
		if err != nil {
			return last, err
		}
	}
	return last, nil
}

func (t *taskCommands) cancel() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel ID",
		Short:   "Cancel a task, here and upstream",
		Example: "  bridge tasks cancel 3f2a",
		Args:    oneTask, ValidArgsFunction: t.completeID(dashboard.Filter{}, true),
		RunE: t.run(func(ctx context.Context, run *taskRun) error {
			canceled, err := run.client.Cancel(ctx, run.id)
			if err != nil {
				return err
			}
			return run.printOutcome("", &canceled)
		}),
	}
}

func (t *taskCommands) decide(approve bool) *cobra.Command {
	var unasked bool
	var questionID string
	verb, done, short := "deny", "Denied. ", "Refuse a call that waits for an approval"
	if approve {
		verb, done, short = "approve", "Approved. ", "Show a call that waits for an approval, and let it run"
	}
	command := &cobra.Command{
		Use: verb + " ID", Short: short,
		Example: "  bridge tasks list --approvals\n  bridge tasks " + verb + " 3f2a",
		Args:    oneTask, ValidArgsFunction: t.completeID(dashboard.Filter{Approvals: true}, true),
	}
	command.RunE = t.run(func(ctx context.Context, run *taskRun) error {
		detail, err := run.client.Show(ctx, run.id)
		if err != nil {
			return err
		} else if !detail.IsApproval() {
			return fmt.Errorf("task %s is %s and waits for no approval; `bridge tasks list --approvals` shows those that do", run.id, detail.State)
		}
		if questionID != "" {
			detail.Question.ID = questionID
		}
		printCall(command.ErrOrStderr(), &detail.Summary)
		if approve && !unasked && !agrees(ctx, command.InOrStdin(), command.ErrOrStderr()) {
			return errors.New("nothing was approved; the call still waits")
		}
		decided, err := run.client.Decide(ctx, run.id, detail.Question, approve)
		if err != nil {
			return err
		}
		return run.printOutcome(done, &decided)
	})
	if approve {
		command.Flags().BoolVarP(&unasked, "yes", "y", false, "Do not ask first, even at a terminal.")
		command.Flags().StringVar(&questionID, "question", "", "Approve only if the task still waits at the question with this `ID`, from --json.")
	}
	return command
}

// agrees asks a person at a terminal, who may not have seen the arguments yet.
func agrees(ctx context.Context, in io.Reader, out io.Writer) bool {
	if file, ok := in.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return true
	}
	yes, _ := terminal.NewPrompter(in, out).Agrees(ctx, "Run it?") // No answer is a no.
	return yes
}
