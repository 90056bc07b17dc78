//go:build outside

package outside

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/port"
	"mcp-a2a-bridge/mcpside"
	"mcp-a2a-bridge/task"
)

func TestConformanceThroughTwoBridges(t *testing.T) {
	for revision, count := range map[string]int{"2025-11-25": 30, "2026-07-28": 37} {
		t.Run(revision, func(t *testing.T) {
			required := requiredScenarios(t, revision)
			if len(required) != count {
				t.Fatalf("the suite requires %d scenarios, want %d", len(required), count)
			}
			// Each run gets a new server, because some scenarios add tools to it.
			alone := runSuite(t, "server", "--requirements", revision, "--url", startFixtureServer(t, revision))
			bridged := runSuite(t, "server", "--requirements", revision, "--url", roundTrip(t, startFixtureServer(t, revision)))
			// What the suite does not require has to pass too, wherever the server alone passes it.
			optional := slices.DeleteFunc(slices.Sorted(maps.Keys(alone)), func(scenario string) bool {
				return slices.Contains(required, scenario) || alone[scenario].faults() != ""
			})
			compareChecks(t, required, alone, bridged)
			compareChecks(t, optional, alone, bridged)
		})
	}
}

func TestConformanceOfTasksThroughTwoBridges(t *testing.T) {
	server := serveScript(t, "conformance/tasks_server.js")
	mirror := roundTrip(t, server)
	for _, scenario := range []string{
		"tasks-lifecycle", "tasks-capability-negotiation", "tasks-wire-fields", "tasks-request-state-removal",
		"tasks-mrtr-input", "tasks-request-headers", "tasks-dispatch-and-envelope", "tasks-status-notifications",
		"tasks-required-task-error", "tasks-mrtr-composition",
	} {
		t.Run(scenario, func(t *testing.T) {
			t.Parallel()
			alone := runSuite(t, "server", "--scenario", scenario, "--url", server)
			compareChecks(t, []string{scenario}, alone, runSuite(t, "server", "--scenario", scenario, "--url", mirror))
		})
	}
}

// The suite answers a task's two requests one after the other. A host need not wait.
func TestPartialAnswersAtOnceThroughTwoBridges(t *testing.T) {
	runNodeTests(t, "conformance/partial_answers.js", roundTrip(t, serveScript(t, "conformance/tasks_server.js")))
}

// The suite's auth/* scenarios are left out, and so are its sep-2640-* ones,
// which skip every check for a client that does not have MCP's skills extension.
func TestConformanceAsAClient(t *testing.T) {
	t.Setenv("BRIDGE", testkit.Build(t, "./cmd/bridge"))
	t.Setenv("DATA_DIRS", t.TempDir())
	for revision, scenarios := range map[string][]string{
		"2025-11-25": {"initialize", "tools_call", "elicitation-sep1034-client-defaults", "sse-retry", "json-schema-2020-12-preservation"},
		"2026-07-28": {
			"tools_call", "request-metadata", "sep-2322-client-request-state", "http-standard-headers", "http-custom-headers",
			"http-invalid-tool-headers", "json-schema-ref-no-deref", "json-schema-2020-12-preservation",
		},
	} {
		for _, scenario := range scenarios {
			t.Run(revision+"/"+scenario, func(t *testing.T) {
				results := runSuite(t, "client", "--command", "node conformance/driver.js", "--scenario", scenario, "--spec-version", revision)
				checks := results[scenario]
				if faults := checks.faults(); faults != "" || checks.passed() == 0 {
					t.Errorf("%d checks passed%s", checks.passed(), faults)
				}
				t.Logf("%d checks passed", checks.passed())
			})
		}
	}
}

func TestProductKnowsNoFixture(t *testing.T) {
	binary, err := os.ReadFile(testkit.Build(t, "./cmd/bridge"))
	if err != nil {
		t.Fatal(err)
	}
	for _, server := range []string{startFixtureServer(t, "2026-07-28"), serveScript(t, "conformance/tasks_server.js")} {
		client := mcpside.NewClient(mcpside.ClientOptions{Name: "fixture", URL: server})
		t.Cleanup(func() { client.Close() })
		card, err := client.Card(t.Context(), &task.Call{})
		if err != nil || len(card.Skills) == 0 {
			t.Fatalf("%s has no tools: %v", server, err)
		}
		for _, skill := range card.Skills {
			// A plain word, such as greet, is in any program of this size.
			if skill.Tool != nil && strings.Contains(skill.ID, "_") && bytes.Contains(binary, []byte(skill.ID)) {
				t.Errorf("the binary knows the tool %s", skill.ID)
			}
		}
	}
}

// roundTrip exports a server with one bridge, imports that agent with another,
// and returns the URL of its mirror there.
func roundTrip(t *testing.T, server string) string {
	t.Helper()
	tap := newWiretap(t)
	tap.forwardTo(t, serveConfig(t, fmt.Sprintf("publicUrl: %s\nmcpServers: {origin: {url: '%s', confirm: none}}", tap.url, server)))
	return testkit.Serve(t, "--agent", "mirror="+tap.url+"/a2a/origin").URL + "/mcp/mirror"
}

// startFixtureServer starts the server that the Go SDK has for the suite.
func startFixtureServer(t *testing.T, revision string) string {
	t.Helper()
	// It does not say which port it got, so one is found for it.
	address := port.For(t).String()
	testkit.Run(t, testkit.Outside(t, "everything-server", "-http", address, fmt.Sprint("-stateless=", revision >= "2026")))
	testkit.Eventually(t, "the fixture server", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return "http://" + address + "/mcp"
}

// requiredScenarios returns the server scenarios that the suite scores for a revision.
func requiredScenarios(t *testing.T, revision string) []string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("node_modules/@modelcontextprotocol/conformance/requirements", revision+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	list := regexp.MustCompile(`(?m)^server:\n((?:  - .*\n)+)`).FindStringSubmatch(string(text))[1]
	return strings.Fields(strings.ReplaceAll(list, "  - ", ""))
}

// suiteChecks is what the suite found in one scenario.
type suiteChecks []struct {
	ID, Status, ErrorMessage string
}

func (checks suiteChecks) passed() (count int) {
	for _, check := range checks {
		if check.Status == "SUCCESS" {
			count++
		}
	}
	return count
}

func (checks suiteChecks) faults() string {
	var text strings.Builder
	for _, check := range checks {
		if check.Status == "FAILURE" || check.Status == "WARNING" {
			fmt.Fprintf(&text, "\n%s %s: %s", check.Status, check.ID, check.ErrorMessage)
		}
	}
	return text.String()
}

// runSuite runs the conformance suite, and returns each scenario's checks.
func runSuite(t *testing.T, args ...string) map[string]suiteChecks {
	t.Helper()
	output := t.TempDir()
	suite := []string{"--import", "./conformance/loopback.js", "node_modules/@modelcontextprotocol/conformance/dist/index.js"}
	if !runToEnd(t, testkit.Outside(t, "node", slices.Concat(suite, args, []string{"--output-dir", output})...)).ProcessState.Success() {
		t.Errorf("conformance %s failed", strings.Join(args, " "))
	}
	folders, err := os.ReadDir(output)
	if err != nil {
		t.Fatal(err)
	}
	results := map[string]suiteChecks{}
	for _, folder := range folders {
		var checks suiteChecks
		text, err := os.ReadFile(filepath.Join(output, folder.Name(), "checks.json"))
		if err == nil {
			err = json.Unmarshal(text, &checks)
		}
		if err != nil {
			t.Fatal(err)
		}
		results[regexp.MustCompile(`^server-|-\d{4}-\d\d-\d\dT.*`).ReplaceAllString(folder.Name(), "")] = checks
	}
	return results
}

// compareChecks counts checks because some scenarios pass by skipping theirs.
func compareChecks(t *testing.T, scenarios []string, alone, bridged map[string]suiteChecks) {
	t.Helper()
	var passedAlone, passedBridged int
	for _, scenario := range scenarios {
		got, want := bridged[scenario], alone[scenario]
		if len(got) == 0 {
			t.Errorf("%s did not run, only %v", scenario, slices.Sorted(maps.Keys(bridged)))
		}
		if faults := got.faults(); faults != "" || got.passed() < want.passed() {
			t.Errorf("%s: %d checks passed, and %d with the server alone%s\nall: %v", scenario, got.passed(), want.passed(), faults, got)
		}
		passedAlone, passedBridged = passedAlone+want.passed(), passedBridged+got.passed()
	}
	t.Logf("%d scenarios: %d checks passed, and %d with the server alone", len(scenarios), passedBridged, passedAlone)
}
