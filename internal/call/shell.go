package call

import (
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"iter"
	"time"

	"mcp-a2a-bridge/a2aside"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/internal/terminal"
	"mcp-a2a-bridge/mapping"
	"mcp-a2a-bridge/task"
)

const (
	cancelTimeout = 10 * time.Second
	approvalPoll  = 500 * time.Millisecond
	lineWidth     = 100
)

var (
	// ErrWaiting says that the task waits for an answer that nobody here could give.
	ErrWaiting = errors.New("the task waits for an answer")
	// ErrNotCompleted says that the tool or agent itself failed or refused, or was cancelled.
	ErrNotCompleted = errors.New("the task did not complete")
	// ErrInterrupted says that the call's context ended first.
	ErrInterrupted = errors.New("interrupted")
)

// A Shell makes calls from a command line. Its other errors are *task.Error,
// and any of them may quote a peer.
type Shell struct {
	Bridge Bridge

	In       io.Reader
	Out, Err io.Writer
	// Interactive says that a person reads Err and types on In.
	Interactive bool
	// JSON prints the whole task in place of its answer, and saves no files.
	JSON bool
	// Approve answers yes to each confirmation.
	Approve bool
	// Folder is where files are saved.
	Folder string
}

// An Order is what the command line asks for.
type Order struct {
	// Target is for [SplitTarget]. If it names no tool and there is nothing to
	// send, the tools are listed.
	Target string
	// Words are the arguments, or with TaskID the answer.
	Words             []string
	Files             []string
	ContextID, TaskID string
}

// Run carries out an order. When ctx ends, the task is cancelled.
func (s *Shell) Run(ctx context.Context, order Order) error {
	err := s.run(ctx, order)
	if err != nil && ctx.Err() != nil && !errors.Is(err, ErrInterrupted) {
		err = ErrInterrupted
	}
	return err
}

func (s *Shell) run(ctx context.Context, order Order) error {
	upstream, skill := SplitTarget(order.Target)
	if order.Target == "" {
		return s.listAll(ctx)
	}
	if upstream == "" || upstream[0] == '*' {
		return wrongUse("%q names no agent or server; `bridge call` lists what there is", order.Target)
	}
	agent, release := s.Bridge.Dial(ctx, upstream)
	defer release()
	c := &conversation{Shell: s, agent: agent, call: *callOf(upstream), keyboard: keyboard{terminal.NewPrompter(s.In, s.Err)}}
	card, err := agent.Card(ctx, &c.call)
	if err != nil {
		return err
	}
	c.keepsContext = card.Server == nil
	switch {
	case order.TaskID != "":
		err = c.resume(ctx, order)
	case skill == "" && len(order.Words)+len(order.Files) == 0:
		return s.describe(toolsOf(upstream, card))
	default:
		var chosen *tool
		if chosen, err = choose(upstream, card, skill); err == nil {
			err = c.begin(ctx, chosen, order)
		}
	}
	return c.conclude(ctx, err)
}

// callOf names the caller for a [Local] bridge. A [Remote] one goes by the token alone.
func callOf(upstream string) *task.Call {
	return &task.Call{Upstream: upstream, Caller: task.Caller{Operator: true}}
}

// A conversation is one task, over all its turns.
type conversation struct {
	*Shell
	agent        task.Agent
	call         task.Call
	keyboard     keyboard
	keepsContext bool

	task       task.Task
	checkpoint jsontext.Value
	progress   mapping.Progress
}

func (c *conversation) begin(ctx context.Context, chosen *tool, order Order) error {
	if len(order.Files) > 0 && !chosen.takesFiles {
		return wrongUse("%s takes no attachments; to give it a file's text, write KEY=@FILE", chosen.Name)
	}
	if len(order.Words) == 0 && len(order.Files) > 0 && rawjson.Get(chosen.Schema, "properties", "message") != nil {
		order.Words = []string{"message="} // The files say it all.
	}
	arguments, err := c.arguments(chosen.Schema, order.Words)
	if err != nil {
		return err
	}
	request, err := chosen.request(arguments)
	if err != nil {
		return err
	}
	if order.ContextID != "" {
		request.Message.ContextID = order.ContextID
	}
	if err := attach(request.Message, order.Files); err != nil {
		return err
	}
	c.call.Skill = request.Skill
	return c.send(ctx, request)
}

// resume takes up an earlier task, and gives it the order's answer if there is one.
func (c *conversation) resume(ctx context.Context, order Order) error {
	c.task.ID, c.checkpoint = order.TaskID, a2aside.CheckpointOf(order.TaskID)
	if err := c.follow(ctx); err != nil || len(order.Words)+len(order.Files) == 0 {
		return err
	}
	if !c.task.Status.State.Interrupted() {
		return wrongUse("task %s is %s, and waits for no answer", c.task.ID, c.task.Status.State)
	}
	answer, err := c.answerFromWords(order.Words)
	if err == nil {
		err = attach(answer, order.Files)
	}
	if err != nil {
		return err
	}
	return c.reply(ctx, answer)
}

// conclude sees the task through its questions, and shows how it ended.
func (c *conversation) conclude(ctx context.Context, err error) error {
	for err == nil && c.task.Status.State.Interrupted() {
		err = c.answer(ctx)
	}
	switch {
	case ctx.Err() != nil && !c.task.Status.State.Terminal():
		if c.task.ID == "" {
			return ErrInterrupted
		}
		if err := c.cancel(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("%w, but task %s could not be cancelled: %w", ErrInterrupted, c.task.ID, err)
		}
		return errors.Join(fmt.Errorf("%w; task %s is %s", ErrInterrupted, c.task.ID, c.task.Status.State), c.printTaskAsJSON())
	case errors.Is(err, ErrWaiting):
		return errors.Join(err, c.printTaskAsJSON())
	case err != nil:
		return err
	}
	return c.printOutcome()
}

func (c *conversation) send(ctx context.Context, request *task.Request) error {
	request.Call, request.Checkpoint = c.call, c.checkpoint
	request.Delivery = task.Delivery{Stream: true, KeepNow: true, HangUpCancels: true}
	return c.listen(c.agent.Send(ctx, request), false)
}

func (c *conversation) reply(ctx context.Context, answer *task.Message) error {
	answer.TaskID, answer.ContextID = c.task.ID, c.task.ContextID
	return c.send(ctx, &task.Request{Message: answer, Answers: c.task.Status.Fingerprint()})
}

func (c *conversation) follow(ctx context.Context) error {
	return c.listen(c.agent.Follow(ctx, c.ref()), true)
}

func (c *conversation) ref() *task.Ref {
	return &task.Ref{Call: c.call, ID: c.task.ID, Checkpoint: c.checkpoint}
}

// listen folds events into the task. A follower has to stop at a question itself.
func (c *conversation) listen(events iter.Seq2[task.Event, error], following bool) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		if c.task.Apply(event); event.Checkpoint != nil {
			c.checkpoint = event.Checkpoint
		}
		if event.Status != nil && !event.State().AtRest() {
			c.showProgress(event.Status)
		}
		if following && event.State().AtRest() {
			break
		}
	}
	return nil
}

func (c *conversation) showProgress(update *task.StatusUpdate) {
	params := c.progress.Params(update, jsontext.Value("0"))
	text := rawjson.GetString(params, "message")
	if total := rawjson.Get(params, "total"); total != nil {
		text = fmt.Sprintf("%s/%s %s", rawjson.Get(params, "progress"), total, text)
	}
	if text != "" {
		fmt.Fprintln(c.Err, "…", terminal.Line(text, 2*lineWidth))
	}
}

// awaitOperator waits until somebody else has decided on the call.
func (c *conversation) awaitOperator(ctx context.Context) error {
	fmt.Fprintf(c.Err, "Waiting for an operator to run: bridge tasks approve %s\n", terminal.Line(c.task.ID, lineWidth))
	for c.task.Status.AwaitsOperator() {
		select {
		case <-time.After(approvalPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := c.follow(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *conversation) cancel(ctx context.Context) error {
	ctx, stop := context.WithTimeout(ctx, cancelTimeout)
	defer stop()
	ended, err := c.agent.Cancel(ctx, c.ref())
	switch {
	case err != nil:
		return err
	case ended == nil:
		c.task.Status = task.Status{State: task.Canceled}
	default:
		c.task.Apply(task.Event{Task: ended})
	}
	return nil
}
