package scenarios

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func TestAResentMessageJoinsItsFirstTask(t *testing.T) {
	forEachUpstream(t, "server (http|stdio)$", func(t *testing.T, far farEnd, bridge *testkit.Bridge) {
		forEachClient(t, func(t *testing.T, kind clientKind) {
			client := kind.open(t, bridge.URL()+"/a2a/far")
			sent := forSkill(scenario.Slow, text(t.Name()))
			ids := make([]a2a.TaskID, 4)
			var resends sync.WaitGroup
			for i := range ids {
				resends.Go(func() {
					if result, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: sent}); err == nil {
						ids[i] = result.TaskInfo().TaskID
					}
				})
			}
			far.Await(t, scenario.Started, t.Name())
			far.Release(t.Name())
			resends.Wait()
			id := client.send(sent, a2a.TaskStateCompleted, "finally").ID
			same(t, ids, []a2a.TaskID{id, id, id, id})
			same(t, far.Count(scenario.Started, t.Name()), 1)

			if client.send(forSkill(scenario.Slow, text(t.Name())), a2a.TaskStateCompleted).ID == id {
				t.Error("a message with another id joined the task")
			}
			same(t, far.Count(scenario.Started, t.Name()), 2)
		})
	})
}

// A switchable upstream is down until it is given a handler.
type switchable struct{ atomic.Pointer[http.Handler] }

func (s *switchable) set(handler http.Handler) { s.Store(&handler) }

func (s *switchable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if handler := s.Load(); handler != nil {
		(*handler).ServeHTTP(w, r)
		return
	}
	hangUpOn(w, r)
}

// A listener is a host that lists tools only at the start, and when it is told of a change.
type listener struct {
	session
	told atomic.Bool
}

func listen(t *testing.T, kind hostKind, bridge *testkit.Bridge, upstream string) *listener {
	l, subscribed := new(listener), new(atomic.Bool)
	l.session = kind.open(t, bridge, upstream, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { l.told.Store(true) },
	}, func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if method == "notifications/subscriptions/acknowledged" {
				subscribed.Store(true)
			}
			return next(ctx, method, request)
		}
	})
	if kind.revision == newest {
		// The SDK subscribes in the background, and nobody is told of a change before that.
		testkit.Eventually(t, "the host's subscription", subscribed.Load)
	}
	l.tools()
	return l
}

func (l *listener) hearsOf(tool string) {
	l.t.Helper()
	testkit.Eventually(l.t, "a host to be told of "+tool, func() bool { return l.told.Swap(false) && l.tools()[tool] != nil })
}

func listenOnEachWire(t *testing.T, bridge *testkit.Bridge, upstream string) (hosts []*listener) {
	for _, kind := range servedWires {
		if kind, isHost := kind.(hostKind); isHost {
			hosts = append(hosts, listen(t, kind, bridge, upstream))
		}
	}
	return hosts
}

func TestUpstreamsThatAreDownAtTheStartArePickedUp(t *testing.T) {
	t.Parallel()
	var agent, server switchable
	bridge := testkit.Start(t, fmt.Sprintf("agents: {late: %s}\nmcpServers: {later: %s}", testkit.ServeHTTP(t, &agent), testkit.ServeHTTP(t, &server)))
	same(t, get(t, bridge.URL()+"/readyz").Status, http.StatusOK)
	hosts := listenOnEachWire(t, bridge, "")
	same(t, skillIDs(clientAt(t, bridge.URL()).card), nil)

	agent.set(scenario.NewAgent(testkit.NewJournal(t), jsonRPC))
	server.set(scenario.NewServer(testkit.NewJournal(t), newest).Streamable())
	for _, host := range hosts {
		host.hearsOf("late__answer")
		host.say("late__answer", "at last").says("answer to at last")
	}
	bridge.Log.Await(t, `upstream is up" upstream=later`)
	// That line comes before the catalog changes.
	testkit.Eventually(t, "the server's skills", func() bool { return len(clientAt(t, bridge.URL()).card.Skills) > 0 })
	client := clientAt(t, bridge.URL())
	skillOn(t, client.card, "later__answer")
	client.send(forSkill("later__answer", text("at last")), a2a.TaskStateCompleted, "answer to at last")
}

func TestAChildThatExitsIsRestarted(t *testing.T) {
	forEachUpstream(t, "server stdio", func(t *testing.T, far farEnd, bridge *testkit.Bridge) {
		client := clientAt(t, bridge.URL()+"/a2a/far")
		pid := func() string { return wordsOf(client.send(forSkill(scenario.PID, text("?")), a2a.TaskStateCompleted)) }
		before := pid()
		result, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{Message: forSkill(scenario.Exit, text("exit"))})
		mentions(t, fmt.Sprint(asJSON(result), err), "far", "exit status 3")
		if pid() == before {
			t.Error("the same process answered")
		}
		same(t, far.Count(scenario.Started, "exit"), 1)
	})
}

func TestHostsAndClientsSeeAServersNewTool(t *testing.T) {
	forEachUpstream(t, "server|chain", func(t *testing.T, _ farEnd, bridge *testkit.Bridge) {
		hosts := listenOnEachWire(t, bridge, "far")
		hosts[0].say(scenario.Grow, "sprout").says("grown")
		for _, host := range hosts {
			host.hearsOf("sprout")
			host.say("sprout", "you").says("answer to you")
		}
		skillOn(t, clientAt(t, bridge.URL()+"/a2a/far").card, "sprout")
	})
}

func TestPushNotificationsArrive(t *testing.T) {
	t.Parallel()
	far := serverOn("http", newest)(t)
	bridge := testkit.Start(t, far.config+"allowedNetworks: [127.0.0.1/32]")
	forEachClient(t, func(t *testing.T, kind clientKind) {
		received, refuseOnce := testkit.NewLog(t), new(sync.Once)
		webhook := testkit.ServeHTTP(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var event json.RawMessage
			accepted := json.NewDecoder(r.Body).Decode(&event) == nil
			if refuseOnce.Do(func() { accepted = kind.wire != jsonRPC }); !accepted {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			fmt.Fprintf(received, "%s %s\n", r.Header.Get("Authorization"), event)
		}))
		client := kind.open(t, bridge.URL())
		started, err := client.SendMessage(t.Context(), &a2a.SendMessageRequest{
			Message: forSkill("far__slow", text(t.Name())),
			Config: &a2a.SendMessageConfig{ReturnImmediately: true, PushConfig: &a2a.PushConfig{
				URL: webhook, Auth: &a2a.PushAuthInfo{Scheme: "Bearer", Credentials: "for-the-webhook"},
			}},
		})
		if err != nil {
			t.Fatal(err)
		}
		far.Release(t.Name())
		received.Await(t, `(?i)Bearer for-the-webhook .*`+string(started.TaskInfo().TaskID)+`.*completed"`)
		mentions(t, received.String(), "finally "+t.Name())
	})
}
