//go:build unix

package scenarios

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/scenario"
)

func TestTwoStdioBridgesShareADataDirectory(t *testing.T) {
	t.Parallel()
	agent, dir, binary := testkit.StartAgent(t), t.TempDir(), testkit.Build(t, "./cmd/bridge")
	// bothAtOnce starts two bridges together, and lets both end.
	bothAtOnce := func(use func(host session, which int)) {
		var hosts, ready sync.WaitGroup
		ready.Add(2)
		for which := range 2 {
			hosts.Go(func() {
				t.Run(fmt.Sprint("host ", which), func(t *testing.T) {
					arrived := sync.OnceFunc(ready.Done)
					defer arrived()
					command := exec.Command(binary, "stdio", "--data-dir", filepath.Join(dir, "data"), "--agent", "far="+agent.URL)
					command.Stderr = testkit.NewLog(t)
					host := openSession(t, &mcp.CommandTransport{Command: command, TerminateDuration: testkit.Patience}, inSessions, nil)
					arrived()
					ready.Wait()
					use(host, which)
					if err := host.Close(); err != nil {
						t.Errorf("the bridge ended with %v", err)
					}
				})
			})
		}
		hosts.Wait()
	}
	var ids [2]string
	bothAtOnce(func(host session, which int) {
		host.say("far__answer", "hi").says("answer to hi")
		ids[which] = host.say("far__ask", "hi").says("Your name?").find(taskIDInText)
	})
	// Neither store is damaged: each question is there to be answered, whichever bridge now has it.
	var answered [2]int
	bothAtOnce(func(host session, which int) {
		for _, id := range ids {
			if result := host.call("bridge_reply", arguments{"task_id": id, "message": "Ada"}); !result.IsError {
				result.says("hello Ada")
				answered[which]++
			}
		}
	})
	same(t, answered, [2]int{1, 1})
}

func TestSIGTERMDrains(t *testing.T) {
	t.Parallel()
	agent, server := testkit.StartAgent(t), testkit.StartServer(t, "stdio", newest)
	config := writeConfig(t, "", fmt.Sprintf("agents: {agent: {%s}}\nmcpServers: {server: {%s}}", agent.Keys, server.Keys))
	bridge := testkit.Serve(t, "--config", config)
	host, client := hostAt(t, bridge.URL+"/mcp"), clientAt(t, bridge.URL)
	child, _ := strconv.Atoi(wordsOf(client.send(forSkill("server__pid", text("?")), a2a.TaskStateCompleted)))
	fromAgent, fromServer := host.begin("agent__slow", "draining"), make(chan outcome)
	go func() { fromServer <- client.play(t.Context(), "server__slow", &user{key: "draining"}) }()
	agent.Await(t, scenario.Started, "draining")
	server.Await(t, scenario.Started, "draining")

	if err := bridge.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	testkit.Eventually(t, "/readyz to say no", func() bool { return get(t, bridge.URL+"/readyz").Status == http.StatusServiceUnavailable })
	testkit.Eventually(t, "new work to be refused", func() bool { return host.say("agent__answer", "late").IsError })
	server.Release("draining")
	checked{t, <-fromServer}.is("completed", "finally draining")
	agent.Release("draining")
	mentions(t, <-fromAgent, "finally draining")
	<-bridge.Exited
	same(t, bridge.ProcessState.ExitCode(), 0)
	testkit.Eventually(t, "the child to end", func() bool { return syscall.Kill(child, 0) != nil })
}

func TestAnEditedConfigIsAppliedAndABrokenOneKeptOut(t *testing.T) {
	t.Parallel()
	first, second := testkit.StartAgent(t), testkit.StartAgent(t)
	config := writeConfig(t, "", "agents: {first: {"+first.Keys+"}}")
	bridge := testkit.Serve(t, "--config", config)
	host := hostAt(t, bridge.URL+"/mcp")
	inFlight := host.begin("first__slow", "in flight")
	first.Await(t, scenario.Started, "in flight")

	writeConfig(t, config, "agents:\n  second:\n    "+second.Keys+"\n    dney: [fail]\n")
	bridge.Log.Await(t, `the old one stays in force.*bridge\.yaml:4.*dney.*deny`)
	host.say("first__answer", "old").says("answer to old")

	writeConfig(t, config, "agents: {second: {"+second.Keys+", allow: [answer]}}")
	bridge.Log.Await(t, "applied the changed config")
	testkit.Eventually(t, "the new tools, and only those", func() bool {
		return fmt.Sprint(ownTools(hostAt(t, bridge.URL+"/mcp"))) == "[second__answer]"
	})
	host.say("second__answer", "new").says("answer to new")
	first.Release("in flight")
	mentions(t, <-inFlight, "finally in flight")
}
