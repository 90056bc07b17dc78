package scenarios

import (
	"context"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func formsAndLinks() *mcp.ClientCapabilities {
	return &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}, URL: &mcp.URLElicitationCapabilities{}}}
}

// answering returns the options of a host whose user gives these answers in
// turn, and the questions that it was shown.
func answering(capabilities *mcp.ClientCapabilities, answers ...*mcp.ElicitResult) (*mcp.ClientOptions, chan *mcp.ElicitParams) {
	shown := make(chan *mcp.ElicitParams, 16)
	return &mcp.ClientOptions{Capabilities: capabilities, ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
		if shown <- r.Params; len(shown) > len(answers) {
			return &mcp.ElicitResult{Action: "decline"}, nil
		}
		return answers[len(shown)-1], nil
	}}, shown
}

func accepted(content arguments) *mcp.ElicitResult {
	return &mcp.ElicitResult{Action: "accept", Content: content}
}

func TestAuthRequiredBecomesALinkAndNeverAForm(t *testing.T) {
	forEachUpstream(t, "agent", func(t *testing.T, far farEnd, bridge *testkit.Bridge) {
		forEachHost(t, func(t *testing.T, kind hostKind) {
			// To accept a link is only to open it, so the agent is still waiting then.
			options, shown := answering(formsAndLinks(), accepted(nil))
			ended := kind.open(t, bridge, "far", options).begin(scenario.SignIn, t.Name())
			far.Await(t, scenario.Refused, t.Name())
			far.Release(t.Name())
			mentions(t, <-ended, "signed in")
			if link := <-shown; link.Mode != "url" || link.URL != scenario.SignInURL {
				t.Errorf("the host was shown %+v", link)
			}

			options, shown = answering(nil)
			onlyForms, key := kind.open(t, bridge, "far", options), t.Name()+" without links"
			id := onlyForms.say(scenario.SignIn, key).says(scenario.SignInURL, "never ask them for a password").find(taskIDInText)
			far.Release(key)
			onlyForms.call("bridge_reply", arguments{"task_id": id, "message": "done"}).says("signed in")
			same(t, len(shown), 0)
		})
	})
}

func TestALinkBecomesAuthRequired(t *testing.T) {
	forEachUpstream(t, "server (stdio|http)|chain", func(t *testing.T, _ farEnd, bridge *testkit.Bridge) {
		forEachClient(t, func(t *testing.T, kind clientKind) {
			client := kind.open(t, bridge.URL()+"/a2a/far")
			waiting := client.send(forSkill(scenario.SignIn, text("hi")), a2a.TaskStateAuthRequired, scenario.SignInURL)
			client.send(replyTo(waiting, text("done")), a2a.TaskStateCompleted, "signed in")
		})
	})
}

func TestAnAgentsOwnFormComesBackUntilItIsRight(t *testing.T) {
	forEachUpstream(t, "agent (jsonrpc|rest$|grpc$|websocket)", func(t *testing.T, _ farEnd, bridge *testkit.Bridge) {
		forEachHost(t, func(t *testing.T, kind hostKind) {
			options, shown := answering(nil, accepted(arguments{"seats": 3}), accepted(arguments{"seats": 4}))
			kind.open(t, bridge, "far", options).say(scenario.Book, "hi").says("booked 4")
			mentions(t, asJSON((<-shown).RequestedSchema), `"seats":{"type":"integer"}`)
			mentions(t, (<-shown).Message, "How many seats?", "seats come in pairs")

			model := kind.open(t, bridge, "far", nil)
			id := model.say(scenario.Book, "hi").says("How many seats?", `"seats"`).find(taskIDInText)
			model.call("bridge_reply", arguments{"task_id": id, "data": arguments{"seats": 1}}).says("seats come in pairs")
			model.call("bridge_reply", arguments{"task_id": id, "data": arguments{"seats": 2}}).says("booked 2")
		})
	})
}

func TestOnlyAPersonAnswersWhatIsAskedOfAPerson(t *testing.T) {
	t.Parallel()
	far := agentOn(jsonRPC, "")(t)
	bridge := testkit.Start(t, far.config)
	forEachHost(t, func(t *testing.T, kind hostKind) {
		options, _ := answering(nil, &mcp.ElicitResult{Action: "cancel"}, accepted(arguments{"approved": true}))
		host := kind.open(t, bridge, "far", options)
		id := host.say(scenario.Approve, t.Name()).says("Only a person may answer").find(taskIDInText)
		host.call("bridge_reply", arguments{"task_id": id, "data": arguments{"approved": true}}).failsWith("person")
		same(t, far.Count(scenario.Finished, t.Name()), 0)
		host.call("bridge_wait", arguments{"task_id": id}).says("approved by person")
	})
}

func TestAClosedFormCrossesAsThat(t *testing.T) {
	forEachUpstream(t, "server|chain jsonrpc", func(t *testing.T, far farEnd, bridge *testkit.Bridge) {
		forEachHost(t, func(t *testing.T, kind hostKind) {
			options, _ := answering(nil, &mcp.ElicitResult{Action: "cancel"})
			kind.open(t, bridge, "far", options).say(scenario.Ask, t.Name()).says("dismissed")
			same(t, far.Count(scenario.Dismissed, t.Name()), 1)
		})
		client := clientAt(t, bridge.URL()+"/a2a/far")
		asking := client.send(forSkill(scenario.Ask, text("hi")), a2a.TaskStateInputRequired)
		client.send(replyTo(asking, text("cancel")), a2a.TaskStateCompleted, "dismissed")
	})
}

func tagOn(t *testing.T, asking *a2a.Task, role string) arguments {
	t.Helper()
	for _, part := range asking.Status.Message.Parts {
		if tag, _ := part.Metadata[agentcard.StructuredInputExtension].(arguments); tag["type"] == role {
			return tag
		}
	}
	t.Fatalf("there is no %s in %s", role, asJSON(asking.Status.Message))
	return nil
}

func TestAClientWithStructuredInputAnswersAServer(t *testing.T) {
	forEachUpstream(t, "server http|chain (jsonrpc|grpc)", func(t *testing.T, far farEnd, bridge *testkit.Bridge) {
		forEachClient(t, func(t *testing.T, kind clientKind) {
			client := kind.open(t, bridge.URL()+"/a2a/far")
			ctx := a2aclient.AttachServiceParams(t.Context(), a2aclient.ServiceParams{a2a.SvcParamExtensions: {agentcard.StructuredInputExtension}})
			asking := client.sendIn(ctx, forSkill(scenario.Ask, text(t.Name())), a2a.TaskStateInputRequired, "Your name?")
			question := tagOn(t, asking, "input_schema")
			same(t, question["answer_from"], any("person"))
			answer := func(name any, id any, by string) *a2a.Message {
				part := a2a.NewDataPart(arguments{"name": name})
				part.Metadata = arguments{agentcard.StructuredInputExtension: arguments{"type": "structured_input", "id": id, "answered_by": by}}
				return replyTo(asking, part)
			}
			again := client.sendIn(ctx, answer(7, question["id"], "person"), a2a.TaskStateInputRequired, "name")
			tagOn(t, again, "validation_error")
			same(t, tagOn(t, again, "input_schema"), question)
			client.sendIn(ctx, answer("Ada", question["id"], "agent"), a2a.TaskStateInputRequired, "A person has to answer")
			client.sendIn(ctx, answer("Ada", "another", "person"), a2a.TaskStateInputRequired, "another question")
			client.sendIn(ctx, answer("Ada", question["id"], "person"), a2a.TaskStateCompleted, "hello Ada")
			same(t, far.Count(scenario.Started, t.Name()), 1)
		})
	})
}
