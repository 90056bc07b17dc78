package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
	"mcp-a2a-bridge/task"
	"mcp-a2a-bridge/test/crash/load"
)

// Two fronts have no upstreams. The sidecar has both, and nobody calls it.
func TestAnyReplicaServesAnyTask(t *testing.T) {
	t.Parallel()
	nodes, agent, server := startCluster(t), testkit.StartAgent(t), testkit.StartServer(t, "stdio", "")
	one, other := nodes.bridge(t), nodes.bridge(t)
	nodes.bridge(t, "--config", load.File(t, "agents: {agent: {"+agent.Keys+"}}\nmcpServers: {server: {"+server.Keys+", confirm: none}}"))
	for name, end := range map[string]*testkit.Upstream{"agent": agent, "server": server} {
		r := replicas{load.Client{URL: one.URL, Upstream: name}, load.Client{URL: other.URL, Upstream: name}, end}
		t.Run(name+"/get", r.get)
		t.Run(name+"/subscribe", r.subscribe)
		t.Run(name+"/cancel", r.cancel)
		t.Run(name+"/answer", r.answer)
		t.Run(name+"/requestState", r.requestState)
		t.Run(name+"/large", r.large)
	}
}

func TestBridgeChangesOnlyTheStoreSettingsThatItIsGiven(t *testing.T) {
	t.Parallel()
	nodes := startCluster(t)
	nodes.bridge(t, "--retention", "168h", "--store-size", "64MiB")
	testkit.Serve(t, "--nats", nodes.urls())
	testkit.Serve(t, "--nats", nodes.urls(), "--store-size", "32MiB")
	js := nodes.jetStream(t)
	for _, name := range []string{"bridge_tasks", "bridge_recent", "KV_bridge_leases", "KV_bridge_claims", "KV_bridge_state"} {
		config := must(js.Stream(t.Context(), name)).CachedInfo().Config
		if config.Replicas != 3 || name == "bridge_recent" && (config.MaxAge != 168*time.Hour || config.MaxBytes != 16<<20) {
			t.Errorf("%s has %d replicas, and keeps %d bytes for %s", name, config.Replicas, config.MaxBytes, config.MaxAge)
		}
	}
}

// replicas begin each task on one bridge, and go on with it on the other.
type replicas struct {
	one, other load.Client
	end        *testkit.Upstream
}

func (r replicas) get(t *testing.T) {
	view, err := r.one.A2A(t.Context(), "SendMessage", load.Message(t.Name(), scenario.Answer, ""), nil)
	load.Want(t, view, err, task.Completed, "answer to "+t.Name())
	view, err = r.other.Task(t.Context(), "GetTask", view.ID)
	load.Want(t, view, err, task.Completed, "answer to "+t.Name())
}

func (r replicas) startSlow(t *testing.T) (id string) {
	view, err := r.one.A2A(t.Context(), "SendMessage", load.Message(t.Name(), scenario.Slow, "")+load.AtOnce, nil)
	if err != nil || view.State.AtRest() {
		t.Fatalf("got %+v and error %v", view, err)
	}
	r.end.Await(t, scenario.Started, t.Name())
	return view.ID
}

func (r replicas) subscribe(t *testing.T) {
	view, err := r.other.A2A(t.Context(), "SubscribeToTask", fmt.Sprintf(`"id":%q`, r.startSlow(t)), func(load.View) { r.end.Release(t.Name()) })
	load.Want(t, view, err, task.Completed, "finally "+t.Name())
}

func (r replicas) cancel(t *testing.T) {
	view, err := r.other.Task(t.Context(), "CancelTask", r.startSlow(t))
	load.Want(t, view, err, task.Canceled, "")
	r.end.Await(t, scenario.Cancelled, t.Name())
}

func (r replicas) answer(t *testing.T) {
	view, err := r.one.A2A(t.Context(), "SendMessage", load.Message(t.Name(), scenario.Ask, ""), nil)
	load.Want(t, view, err, task.InputRequired, "Your name?")
	view, err = r.other.A2A(t.Context(), "SendMessage", load.Message("Ada", "", view.ID), nil)
	load.Want(t, view, err, task.Completed, "hello Ada")
}

func (r replicas) requestState(t *testing.T) {
	arguments, field := fmt.Sprintf(`"message":%q`, t.Name()), map[string]string{"agent": "message", "server": "name"}[r.one.Upstream]
	view, err := r.one.Tool(t.Context(), load.Elicits, scenario.Ask, arguments, "")
	load.Want(t, view, err, task.InputRequired, "")
	view, err = r.other.Tool(t.Context(), load.Elicits, scenario.Ask, arguments,
		fmt.Sprintf(`,"requestState":%q,"inputResponses":{%q:{"action":"accept","content":{%q:"Ada"}}}`, view.RequestState, view.Question, field))
	load.Want(t, view, err, task.Completed, "hello Ada")
}

// large sends thrice the servers' max_payload each way, written behind and synced.
func (r replicas) large(t *testing.T) {
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		text := method + strings.Repeat("0123456789", 300_000)
		view, err := r.one.A2A(t.Context(), method, load.Message(text, scenario.Answer, ""), nil)
		load.Want(t, view, err, task.Completed, "answer to "+text)
		view, err = r.other.Task(t.Context(), "GetTask", view.ID)
		load.Want(t, view, err, task.Completed, "answer to "+text)
	}
}
