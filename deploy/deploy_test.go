// Package deploy has examples for Kubernetes and Compose. Its tests run their
// configs with no containers, with each address replaced by a local one.
package deploy

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/nats-io/nats-server/v2/server"

	"mcp-a2a-bridge/internal/call"
	"mcp-a2a-bridge/internal/demo"
	"mcp-a2a-bridge/internal/testkit"
	"mcp-a2a-bridge/internal/testkit/port"
)

const appToken = "app-0123456789abcdef"

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func pick[T any](t *testing.T, document, path string) (value T) {
	t.Helper()
	selector, err := yaml.PathString(path)
	if err == nil {
		err = selector.Read(strings.NewReader(document), &value)
	}
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return value
}

// withSampleAgent puts a real agent in place of a config's made-up one.
func withSampleAgent(t *testing.T, config string) string {
	t.Helper()
	const madeUp = "https://travel.example.com"
	if strings.Count(config, "https://") != 1 || !strings.Contains(config, madeUp) {
		t.Fatalf("the config should name only %s", madeUp)
	}
	samples, err := demo.StartSamples()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(samples.Close)
	return strings.Replace(config, madeUp, samples.AgentURL, 1)
}

func expectAppCanCall(t *testing.T, bridge *testkit.Bridge) {
	t.Helper()
	var out strings.Builder
	shell := call.Shell{Bridge: call.Remote{URL: bridge.URL(), Token: appToken}, Interactive: true, In: strings.NewReader("Friday\n"), Out: &out, Err: &out}
	if err := shell.Run(t.Context(), call.Order{Target: "travel", Words: []string{"PX-1"}}); err != nil || !strings.Contains(out.String(), "will arrive on Friday") {
		t.Errorf("%v\n%s", err, &out)
	}
}

func TestSidecarPassesItsProbesAndServesItsApp(t *testing.T) {
	const sidecar = "$.spec.template.spec.initContainers[0]"
	configMap, deployment, _ := strings.Cut(read(t, "kubernetes/sidecar.yaml"), "\n---\n")
	t.Setenv(pick[string](t, deployment, sidecar+".env[0].name"), appToken)
	config := pick[map[string]string](t, configMap, "$.data")["bridge.yaml"]
	bridge := testkit.Start(t, withSampleAgent(t, config))

	for _, probe := range []string{"startupProbe", "readinessProbe", "livenessProbe"} {
		get := sidecar + "." + probe + ".httpGet"
		port := pick[int](t, deployment, get+".port")
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, bridge.URL()+pick[string](t, deployment, get+".path"), nil)
		request.Host = fmt.Sprint("10.1.2.3:", port) // The kubelet names the pod by its address.
		if reply := testkit.Do(t, request); reply.Status != http.StatusOK || pick[string](t, config, "$.listen") != fmt.Sprint("0.0.0.0:", port) {
			t.Errorf("%s, on port %d: %+v", probe, port, reply)
		}
	}
	expectAppCanCall(t, bridge)
}

func startNATS(t *testing.T, name, config string) *server.Server {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nats.conf")
	if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	options, err := server.ProcessConfigFile(path)
	if err != nil || !options.SyncAlways {
		t.Fatalf("nats.conf has to load, and to sync each write: %v", err)
	}
	options.ServerName, options.StoreDir, options.HTTPPort, options.NoSigs = name, t.TempDir(), 0, true
	node, err := server.NewServer(options)
	if err != nil {
		t.Fatal(err)
	}
	node.Start()
	t.Cleanup(func() {
		node.Shutdown()
		node.WaitForShutdown()
	})
	if !node.ReadyForConnections(time.Minute) {
		t.Fatalf("%s did not start", name)
	}
	return node
}

func TestComposeConfigsFormACluster(t *testing.T) {
	names := []string{"nats-1", "nats-2", "nats-3"}
	var replacements []string
	for _, name := range names {
		replacements = append(replacements, name+":4222", port.For(t).String(), name+":6222", port.For(t).String())
	}
	local := strings.NewReplacer(replacements...)
	var nodes []*server.Server
	for _, name := range names {
		nodes = append(nodes, startNATS(t, name, local.Replace(strings.ReplaceAll(read(t, "compose/nats.conf"), "0.0.0.0", name))))
	}
	testkit.Eventually(t, "the cluster has a leader and three members", func() bool {
		return slices.ContainsFunc(nodes, func(node *server.Server) bool { return len(node.JetStreamClusterPeers()) == len(nodes) })
	})

	t.Setenv("APP_TOKEN", appToken)
	t.Setenv("ADMIN_TOKEN", "admin-0123456789abcdef")
	config := withSampleAgent(t, local.Replace(read(t, "compose/bridge.yaml")))
	first, second := testkit.Start(t, config), testkit.Start(t, config)
	expectAppCanCall(t, first)
	expectAppCanCall(t, second)
}
