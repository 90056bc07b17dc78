package scenarios

import (
	"context"
	"iter"
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	sdkcard "github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
)

type clientKind struct{ wire scenario.AgentWire }

func (k clientKind) String() string { return "client " + k.wire.String() }

func (k clientKind) connect(t *testing.T, bridge *testkit.Bridge, upstream string) caller {
	return k.open(t, bridge.URL()+"/a2a/"+upstream)
}

// An agentClient is the official A2A client.
type agentClient struct {
	*a2aclient.Client
	t    *testing.T
	card *a2a.AgentCard
}

func asClient(c caller) *agentClient {
	client, _ := c.(*agentClient)
	return client
}

// clientAt connects the most common kind of client.
func clientAt(t *testing.T, url string) *agentClient { return clientKind{jsonRPC}.open(t, url) }

// open finds the wire on the card below a base URL.
func (k clientKind) open(t *testing.T, url string) *agentClient {
	t.Helper()
	card, err := sdkcard.DefaultResolver.Resolve(t.Context(), url+"/.well-known/agent-card.json")
	if err != nil {
		t.Fatal(err)
	}
	overSocket := func(_ context.Context, _ *a2a.AgentCard, face *a2a.AgentInterface) (a2aclient.Transport, error) {
		return a2aclient.NewJSONRPCTransport(face.URL, &http.Client{Transport: scenario.WebSocketTunnel{}}), nil
	}
	client, err := a2aclient.NewFromCard(t.Context(), card, a2aclient.WithDefaultsDisabled(), map[scenario.AgentWire]a2aclient.FactoryOption{
		jsonRPC:   a2aclient.WithJSONRPCTransport(nil),
		rest:      a2aclient.WithRESTTransport(nil),
		gRPC:      a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
		webSocket: a2aclient.WithTransport(agentcard.BindingWebSocket, a2aclient.TransportFactoryFn(overSocket)),
		jsonRPC03: a2av0.WithJSONRPCTransport(a2av0.JSONRPCTransportConfig{}),
	}[k.wire])
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Destroy() })
	return &agentClient{client, t, card}
}

// forEachClient runs a test on each wire of A2A that the bridge serves.
func forEachClient(t *testing.T, test func(*testing.T, clientKind)) {
	for _, kind := range servedWires {
		if kind, isClient := kind.(clientKind); isClient {
			t.Run(kind.wire.String(), func(t *testing.T) { test(t, kind) })
		}
	}
}

func message(parts ...*a2a.Part) *a2a.Message { return a2a.NewMessage(a2a.MessageRoleUser, parts...) }

func forSkill(skill string, parts ...*a2a.Part) *a2a.Message {
	chosen := message(parts...)
	chosen.Metadata = map[string]any{"skillId": skill}
	return chosen
}

func replyTo(asking *a2a.Task, parts ...*a2a.Part) *a2a.Message {
	return a2a.NewMessageForTask(a2a.MessageRoleUser, asking, parts...)
}

func text(words string) *a2a.Part { return a2a.NewTextPart(words) }

// play streams, unless it wants a task's id at once.
func (c *agentClient) play(ctx context.Context, script string, u *user) outcome {
	request := &a2a.SendMessageRequest{Message: forSkill(script, text(u.key))}
	if u.withHandle == nil {
		return c.follow(ctx, c.SendStreamingMessage(ctx, request), u)
	}
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	started, err := c.SendMessage(ctx, request)
	if err != nil {
		return outcome{err: err}
	}
	return c.comeBack(ctx, string(started.TaskInfo().TaskID), u)
}

func (c *agentClient) comeBack(ctx context.Context, id string, u *user) outcome {
	return c.follow(ctx, c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: a2a.TaskID(id)}), u)
}

// follow reads streams until the task is over, and checks that GetTask agrees.
func (c *agentClient) follow(ctx context.Context, events iter.Seq2[a2a.Event, error], u *user) outcome {
	for seen := new(a2a.Task); ; {
		if err := c.readTurn(ctx, events, seen, u); err != nil {
			return outcome{taskID: string(seen.ID), err: err}
		}
		if seen.Status.State.Terminal() {
			stored, err := c.GetTask(ctx, &a2a.GetTaskRequest{ID: seen.ID})
			if err == nil && (stored.Status.State != seen.Status.State || wordsOf(stored) != wordsOf(seen)) {
				c.t.Errorf("the stream ended %s with %q, but GetTask says %s with %q", seen.Status.State, wordsOf(seen), stored.Status.State, wordsOf(stored))
			}
			states := map[a2a.TaskState]task.State{a2a.TaskStateCompleted: task.Completed, a2a.TaskStateFailed: task.Failed, a2a.TaskStateCanceled: task.Canceled}
			return outcome{state: states[seen.Status.State], text: wordsOf(seen), err: err}
		}
		if seen.Status.State != a2a.TaskStateInputRequired {
			return outcome{text: "the stream ended while the task was " + string(seen.Status.State)}
		}
		// An agent has no way to be declined. Only the card tells it from a server.
		answer, willing := u.answer(textOf(seen.Status.Message.Parts))
		if !willing && !c.isServer() {
			events = func(yield func(a2a.Event, error) bool) { yield(c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: seen.ID})) }
			continue
		}
		if !willing {
			answer = "decline"
		}
		events = c.SendStreamingMessage(ctx, &a2a.SendMessageRequest{Message: replyTo(seen, text(answer))})
	}
}

func (c *agentClient) isServer() bool {
	for _, extension := range c.card.Capabilities.Extensions {
		if extension.URI == agentcard.MCPExtension {
			return true
		}
	}
	return false
}

// readTurn folds a stream into a task, until that is over or has a question.
func (c *agentClient) readTurn(ctx context.Context, events iter.Seq2[a2a.Event, error], seen *a2a.Task, u *user) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		switch event := event.(type) {
		case *a2a.Task:
			*seen = *event
			if !seen.Status.State.Terminal() && u.givesUp() {
				if _, err := c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: seen.ID}); err != nil {
					return err
				}
			}
		case *a2a.TaskStatusUpdateEvent:
			seen.Status = event.Status
		case *a2a.TaskArtifactUpdateEvent:
			seen.Artifacts = append(seen.Artifacts, event.Artifact)
			continue
		}
		switch status := seen.Status; {
		case status.State == a2a.TaskStateInputRequired:
			return nil
		case status.State == a2a.TaskStateWorking && status.Message != nil:
			u.sees(textOf(status.Message.Parts))
		}
	}
	return ctx.Err()
}

func textOf(parts a2a.ContentParts) string {
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(part.Text())
	}
	return joined.String()
}

func partsOf(t *a2a.Task) (parts a2a.ContentParts) {
	for _, artifact := range t.Artifacts {
		parts = append(parts, artifact.Parts...)
	}
	return parts
}

// wordsOf returns the text of a completed task's artifacts, or of another's status.
func wordsOf(t *a2a.Task) string {
	if t.Status.State == a2a.TaskStateCompleted || t.Status.Message == nil {
		return textOf(partsOf(t))
	}
	return textOf(t.Status.Message.Parts)
}

// send makes a blocking call, and checks how the task then stands.
func (c *agentClient) send(m *a2a.Message, state a2a.TaskState, words ...string) *a2a.Task {
	c.t.Helper()
	return c.sendIn(c.t.Context(), m, state, words...)
}

func (c *agentClient) sendIn(ctx context.Context, m *a2a.Message, state a2a.TaskState, words ...string) *a2a.Task {
	c.t.Helper()
	result, err := c.SendMessage(ctx, &a2a.SendMessageRequest{Message: m})
	got, isTask := result.(*a2a.Task)
	if err != nil || !isTask {
		c.t.Fatalf("got %+v and error %v, want a task", result, err)
	}
	if got.Status.State != state {
		c.t.Fatalf("the task is %s with %.2000q, want %s", got.Status.State, wordsOf(got), state)
	}
	mentions(c.t, wordsOf(got), words...)
	return got
}
