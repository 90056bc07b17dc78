package agentcard_test

import (
	"net/url"
	"strings"
	"testing"

	"mcp-a2a-bridge/agentcard"
)

// endpoints lists the candidates for a card with one interface; ! marks a foreign one.
func endpoints(t *testing.T, from, address, binding string, route agentcard.Route) (string, error) {
	t.Helper()
	if from != "" {
		var err error
		if route.From, err = url.Parse(from + "/.well-known/agent-card.json"); err != nil {
			t.Fatal(err)
		}
	}
	found, err := read(t, cardWith(`,"url":"`+address+`","preferredTransport":"`+binding+`"`)).Endpoints(route)
	var shown []string
	for _, endpoint := range found {
		if endpoint.Foreign {
			endpoint.URL = "!" + endpoint.URL
		}
		shown = append(shown, endpoint.URL)
	}
	return strings.Join(shown, " "), err
}

func TestFieldEndpointIsRepaired(t *testing.T) {
	for _, c := range []struct{ from, address, binding, want string }{
		{"https://a.test", "https://a.test/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "https://A.test:443/rpc?v=1", "", "https://A.test:443/rpc?v=1"},
		{"https://a.test", "http://0.0.0.0:8000/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "http://[::]:8000/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "http://localhost:8000/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "http://[::ffff:127.0.0.1]/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "http://10.1.2.3:8000/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "http://[fe80::1]/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "http://a.test/rpc", "", "https://a.test/rpc"},
		{"https://a.test/team", "/rpc", "", "https://a.test/rpc"},
		{"https://a.test/team", "rpc", "", "https://a.test/team/rpc"},
		{"https://a.test", "a.test/rpc", "", "https://a.test/rpc"},
		{"https://a.test", "ws://localhost:1/ws", "websocket", "wss://a.test/ws"},
		{"https://a.test", "a.test:443", "GRPC", "https://a.test:443"},
		{"https://a.test", "0.0.0.0:50051", "GRPC", "!https://a.test:50051 https://a.test"},
		{"http://10.0.0.5", "http://10.0.0.6/rpc", "", "!http://10.0.0.6/rpc http://10.0.0.5/rpc"},
		{"http://127.0.0.1:9", "http://localhost:9/rpc", "", "http://127.0.0.1:9/rpc"},
		{"http://127.0.0.1:9", "http://0.0.0.0:8000/rpc", "", "!http://127.0.0.1:8000/rpc http://127.0.0.1:9/rpc"},
		{"http://127.0.0.1:9", "localhost:50051", "GRPC", "!http://localhost:50051 http://127.0.0.1:9"},
		{"http://127.0.0.1:9", "http://travel:8000/rpc", "", "!http://travel:8000/rpc http://127.0.0.1:9/rpc"},
		{"https://a.test", "http://travel.apps.svc.cluster.local/rpc", "", "!http://travel.apps.svc.cluster.local/rpc https://a.test/rpc"},
		{"", "http://0.0.0.0:8000/rpc", "", "http://127.0.0.1:8000/rpc"},
		{"", "http://localhost:8000/rpc", "", "http://localhost:8000/rpc"},
		{"", "b.test:443", "GRPC", "https://b.test:443"},
	} {
		got, err := endpoints(t, c.from, c.address, c.binding, agentcard.Route{})
		if got != c.want || err != nil {
			t.Errorf("%s from %q = %q, %v; want %q", c.address, c.from, got, err, c.want)
		}
	}
}

func TestFieldEndpointOnAnotherOrigin(t *testing.T) {
	got, _ := endpoints(t, "https://a.test", "https://b.test/rpc", "", agentcard.Route{})
	equal(t, "without credentials", got, "!https://b.test/rpc")

	_, err := endpoints(t, "https://a.test", "https://b.test/rpc", "", agentcard.Route{HasCredentials: true})
	wantError(t, err, "https://b.test/rpc", "another origin", `"endpoint:"`)

	got, _ = endpoints(t, "https://a.test", "https://b.test/rpc", "", agentcard.Route{HasCredentials: true, Endpoint: "http://localhost:1/x"})
	equal(t, "with the setting", got, "http://localhost:1/x")

	got, _ = endpoints(t, "http://localhost:9", "http://localhost:8000/rpc", "", agentcard.Route{HasCredentials: true})
	equal(t, "another port", got, "http://localhost:9/rpc")
}

func TestFieldNoEndpointOrAPlaceholder(t *testing.T) {
	for address, want := range map[string]string{
		"":                        "names no endpoint",
		"PUT_ENDPOINT_HERE":       "is a placeholder",
		"${AGENT_URL}":            "is a placeholder",
		"https://<host>/a2a":      "is a placeholder",
		"https://your-agent.test": "is a placeholder",
		"http://None:8000":        "is a placeholder",
		"file:///card":            "uses file",
	} {
		_, err := endpoints(t, "https://a.test", address, "", agentcard.Route{})
		wantError(t, err, want)
		got, _ := endpoints(t, "https://a.test", address, "", agentcard.Route{Endpoint: "https://a.test/rpc"})
		equal(t, "with the setting", got, "https://a.test/rpc")
	}
	_, err := endpoints(t, "", "/rpc", "", agentcard.Route{})
	wantError(t, err, "is relative")
}

func TestBindingSetting(t *testing.T) {
	found, err := servedCard().Endpoints(agentcard.Route{Binding: "grpc", Endpoint: "http://localhost:1"})
	equal(t, "error", err, nil)
	equal(t, "endpoints", found, []agentcard.Endpoint{{URL: "http://localhost:1", Binding: "GRPC", Version: "1.0", Tenant: "desk"}})
	_, err = servedCard().Endpoints(agentcard.Route{Binding: "rest"})
	wantError(t, err, `["GRPC" "JSONRPC"] but not HTTP+JSON`)
	_, err = endpoints(t, "", "https://a.test", "MQTT", agentcard.Route{})
	wantError(t, err, `only ["MQTT"]`)
}

func TestRealHostIsNoPlaceholder(t *testing.T) {
	got, err := endpoints(t, "http://todo:8000", "http://todo:8000/rpc", "", agentcard.Route{})
	equal(t, "error", err, nil)
	equal(t, "the host that gave the card", got, "http://todo:8000/rpc")

	got, err = endpoints(t, "https://a.test", "https://a.test/rpc", "", agentcard.Route{Endpoint: "https://your-desk.test/rpc"})
	equal(t, "error", err, nil)
	equal(t, "the host that the operator named", got, "https://your-desk.test/rpc")

	_, err = endpoints(t, "http://todo:8000", "http://todo:8000/{path}", "", agentcard.Route{})
	wantError(t, err, "is a placeholder")
}

func TestEndpointSchemeChoosesTheBinding(t *testing.T) {
	card := read(t, cardWith(`,"url":"https://a.test/rpc","additionalInterfaces":[{"url":"0.0.0.0:50051","transport":"GRPC"}]`))
	for endpoint, want := range map[string]string{
		"https://b.test":  "JSONRPC https://b.test",
		"grpc://b.test:1": "GRPC http://b.test:1",
		"grpcs://b.test":  "GRPC https://b.test",
		"wss://b.test":    agentcard.BindingWebSocket + " wss://b.test",
	} {
		found, err := card.Endpoints(agentcard.Route{Endpoint: endpoint})
		if err != nil || len(found) != 1 || found[0].Binding+" "+found[0].URL != want {
			t.Errorf("%s = %v, %v; want %s", endpoint, found, err, want)
		}
	}
}
