package scenarios

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"mcp-a2a-bridge/internal/testkit"
)

const crowdSize, skillsEach = 100, 20

// crowd returns the config of some agents, of which every tenth hangs or is dead.
func crowd(t testing.TB, size int) string {
	var skills []string
	for i := range skillsEach {
		skills = append(skills, fmt.Sprintf(`{"id":"skill%d","description":"Does job number %[1]d."}`, i))
	}
	healthy := withCard(t, `{"name":"one of many","skills":[`+strings.Join(skills, ",")+`],"capabilities":{"streaming":true},
		"supportedInterfaces":[{"url":"http://HOST/jsonrpc-1.0","protocolBinding":"JSONRPC","protocolVersion":"1.0"}]}`)
	hanging, dead := testkit.ServeHTTP(t, http.HandlerFunc(saysNothing)), testkit.ServeHTTP(t, http.HandlerFunc(hangUpOn))
	yaml := "agents:\n"
	for i := range size {
		url := healthy
		if i%10 == 9 {
			url = []string{hanging, hanging, dead}[i%3]
		}
		yaml += fmt.Sprintf("  agent%d: %s\n", i, url)
	}
	return yaml
}

func TestACrowdIsServedWhileSomeOfItHangs(t *testing.T) {
	t.Parallel()
	config := writeConfig(t, "", crowd(t, crowdSize))
	testkit.Build(t, "./cmd/bridge")
	began := time.Now()
	bridge := testkit.Serve(t, "--config", config)
	host := hostAt(t, bridge.URL+"/mcp")
	host.say("agent98__skill19", "early").says("answer to early")
	t.Logf("first call after %v", time.Since(began))
	same(t, get(t, bridge.URL+"/readyz").Status, http.StatusOK)
	t.Logf("/readyz after %v", time.Since(began))
	listed := len(ownTools(host))
	t.Logf("%d tools listed after %v", listed, time.Since(began))

	// On a busy machine a healthy agent can be a straggler too.
	testkit.Eventually(t, "each healthy agent's tools", func() bool {
		return len(ownTools(hostAt(t, bridge.URL+"/mcp"))) == crowdSize*9/10*skillsEach
	})
	for i := range crowdSize {
		if i%10 != 9 {
			host.say(fmt.Sprintf("agent%d__skill%d", i, i%skillsEach), "hi").says("answer to hi")
		}
	}
	host.say("agent29__skill0", "hi").failsWith("agent29", "no Agent Card")
}

// BenchmarkCall includes the host's and the agent's own work, which is the same in both rows.
func BenchmarkCall(b *testing.B) {
	for _, size := range []int{1, crowdSize} {
		b.Run(fmt.Sprint(size, " agents"), func(b *testing.B) {
			host := hostAt(b, mcpURL(testkit.Start(b, crowd(b, size)), ""))
			host.say("agent0__skill0", "warm").says("answer to warm")
			b.ReportAllocs()
			for b.Loop() {
				host.say("agent0__skill0", "hi").says("answer to hi")
			}
		})
	}
}
