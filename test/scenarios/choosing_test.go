package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

// twoOfEach is a bridge with the agents north and south, and the servers east and west.
type twoOfEach struct {
	*testkit.Bridge
	north, south, east, west *testkit.Upstream
}

func startTwoOfEach(t *testing.T) twoOfEach {
	b := twoOfEach{
		north: testkit.StartAgent(t), south: testkit.StartAgent(t, rest),
		east: testkit.StartServer(t, "http", newest), west: testkit.StartServer(t, "http", inSessions),
	}
	b.Bridge = testkit.Start(t, fmt.Sprintf("agents: {north: {%s}, south: {%s}}\nmcpServers: {east: {%s}, west: {%s}}",
		b.north.Keys, b.south.Keys, b.east.Keys, b.west.Keys))
	return b
}

func (b twoOfEach) onlyRanAt(t *testing.T, wanted *testkit.Upstream, key string) {
	t.Helper()
	for _, upstream := range []*testkit.Upstream{b.north, b.south, b.east, b.west} {
		if runs := upstream.Count(scenario.Started, key); (runs == 1) != (upstream == wanted) || runs > 1 {
			t.Errorf("%q ran %d times at %s", key, runs, upstream.URL)
		}
	}
}

func TestEveryAgentIsAtTheMergedMCPPath(t *testing.T) {
	t.Parallel()
	bridge := startTwoOfEach(t)
	forEachHost(t, func(t *testing.T, kind hostKind) {
		host := kind.open(t, bridge.Bridge, "", nil)
		for name := range host.tools() {
			if owner, _, _ := strings.Cut(name, "_"); !slices.Contains([]string{"north", "south", "bridge"}, owner) {
				t.Errorf("%s is listed", name)
			}
		}
		host.say("north__answer", "to north "+t.Name()).says("answer to to north")
		bridge.onlyRanAt(t, bridge.north, "to north "+t.Name())
		id := host.say("south__ask", t.Name()).says("Your name?").find(taskIDInText)
		host.call("bridge_reply", arguments{"task_id": id, "message": "Ada"}).says("hello Ada")
		bridge.onlyRanAt(t, bridge.south, t.Name())
	})
}

func skillIDs(card *a2a.AgentCard) (ids []string) {
	for _, skill := range card.Skills {
		ids = append(ids, skill.ID)
	}
	return ids
}

func skillOn(t *testing.T, card *a2a.AgentCard, id string) a2a.AgentSkill {
	t.Helper()
	at := slices.Index(skillIDs(card), id)
	if at < 0 {
		t.Fatalf("%s is not among %q", id, skillIDs(card))
	}
	return card.Skills[at]
}

func TestEachWayOfChoosingATool(t *testing.T) {
	t.Parallel()
	bridge := startTwoOfEach(t)
	forEachClient(t, func(t *testing.T, kind clientKind) {
		for path, tool := range map[string]string{"/a2a": "west__answer", "/a2a/west": "answer"} {
			client := kind.open(t, bridge.URL()+path)
			skill := skillOn(t, client.card, tool)
			call := func(key string) arguments { return arguments{"tool": tool, "arguments": arguments{"message": key}} }
			ways := map[string]func(key string) *a2a.Message{
				"skillId and data": func(key string) *a2a.Message { return forSkill(tool, a2a.NewDataPart(arguments{"message": key})) },
				"skillId and text": func(key string) *a2a.Message { return forSkill(tool, text(key)) },
				"skillId, whatever the data names": func(key string) *a2a.Message {
					return forSkill(tool, a2a.NewDataPart(arguments{"message": key, "tool": "fail"}))
				},
				"a call as data":   func(key string) *a2a.Message { return message(a2a.NewDataPart(call(key))) },
				"a call as text":   func(key string) *a2a.Message { return message(text(asJSON(call(key)))) },
				"a call in fences": func(key string) *a2a.Message { return message(text("```json\n" + asJSON(call(key)) + "\n```")) },
			}
			if kind.wire != jsonRPC03 { // There, a data part has no media type.
				ways["the media type"] = func(key string) *a2a.Message {
					part := a2a.NewDataPart(arguments{"message": key})
					part.MediaType = skill.InputModes[slices.IndexFunc(skill.InputModes, func(mode string) bool { return strings.Contains(mode, "vnd.") })]
					return message(part)
				}
			}
			for way, build := range ways {
				key := t.Name() + path + " by " + way
				client.send(build(key), a2a.TaskStateCompleted, "answer to "+key)
				bridge.onlyRanAt(t, bridge.west, key)
			}
			client.send(message(text(skill.Examples[0])), a2a.TaskStateCompleted, "answer to")

			key := t.Name() + path + " with no choice"
			asking := client.send(message(text(key)), a2a.TaskStateInputRequired, "Which tool should run?", "- "+tool, `{"tool":`)
			bridge.onlyRanAt(t, nil, key)
			client.send(replyTo(asking, text(tool)), a2a.TaskStateCompleted, "answer to "+key)
			bridge.onlyRanAt(t, bridge.west, key)
		}
	})
}

func TestATaskAtTheMergedA2APathGoesOnWithItsServer(t *testing.T) {
	t.Parallel()
	bridge := startTwoOfEach(t)
	forEachClient(t, func(t *testing.T, kind clientKind) {
		client := kind.open(t, bridge.URL()+"/a2a")
		for name, server := range map[string]*testkit.Upstream{"east": bridge.east, "west": bridge.west} {
			u := &user{key: t.Name() + name}
			checked{t, client.play(t.Context(), name+"__ask_twice", u)}.is("completed", "hello Ada of Oslo")
			bridge.onlyRanAt(t, server, u.key)

			// The tool that is chosen in a second turn may ask too, and be cancelled.
			asking := client.send(message(text(u.key+" later")), a2a.TaskStateInputRequired, "Which tool")
			asking = client.send(replyTo(asking, text(name+"__ask")), a2a.TaskStateInputRequired, "Your name?")
			client.send(replyTo(asking, text("Ada")), a2a.TaskStateCompleted, "hello Ada")
			asking = client.send(message(text(u.key+" never")), a2a.TaskStateInputRequired, "Which tool")
			if stopped, err := client.CancelTask(t.Context(), &a2a.CancelTaskRequest{ID: asking.ID}); err != nil || stopped.Status.State != a2a.TaskStateCanceled {
				t.Errorf("cancelling gave %+v and error %v", stopped, err)
			}
		}
	})
}

func TestTheOnlyToolNeedsNoChoosing(t *testing.T) {
	t.Parallel()
	bridge := testkit.Start(t, "mcpServers: {far: {"+testkit.StartServer(t, "http", newest).Keys+", allow: [answer]}}")
	for _, url := range []string{bridge.URL(), bridge.URL() + "/a2a/far"} {
		clientAt(t, url).send(message(text("plain words")), a2a.TaskStateCompleted, "answer to plain words")
	}
}
