package a2aside

import (
	"net/http"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

const deskCardPath = "/.well-known/agent-card.json"

func TestCardIsTheBridgesOwn(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	response, doc := desk.do(t, "GET", deskCardPath, "")
	card, err := a2av0.NewAgentCardParser()([]byte(doc))
	if err != nil || card.Skills[0].ID != "tickets" || !card.Capabilities.Streaming || !card.Capabilities.PushNotifications {
		t.Errorf("read %+v, %v", card, err)
	}
	if strings.Contains(doc, "inside") || rawjson.GetString([]byte(doc), "url") != desk.url {
		t.Errorf("the card does not lead to the bridge alone: %s", doc)
	}

	etag := response.Header.Get("ETag")
	if again, _ := desk.do(t, "GET", deskCardPath, "", "If-None-Match", etag); again.StatusCode != http.StatusNotModified || !strings.Contains(again.Header.Get("Cache-Control"), "max-age") {
		t.Errorf("asked again: %s %v", again.Status, again.Header)
	}
	if _, doc := desk.do(t, "GET", deskCardPath, "", "If-None-Match", etag, "Host", "other.test"); !strings.Contains(doc, `"ws://other.test/a2a/desk/ws"`) {
		t.Errorf("under another host: %s", doc)
	}
	desk.url += "-unknown"
	if response, doc := desk.do(t, "GET", deskCardPath, ""); response.StatusCode != http.StatusNotFound {
		t.Errorf("an unknown agent: %s %s", response.Status, doc)
	}
}

func TestCardForVersion10IsStrictProtoJSON(t *testing.T) {
	desk := serveDesk(t, ServerOptions{})
	response, doc := desk.do(t, "GET", deskCardPath, "", "A2A-Version", "1.0")
	if err := protojson.Unmarshal([]byte(doc), &a2apb.AgentCard{}); err != nil || response.Header.Get("Vary") != headerVersion {
		t.Errorf("read %v, with the headers %v", err, response.Header)
	}
}

func TestPrivateCardRevealsNothing(t *testing.T) {
	desk := serveDesk(t, ServerOptions{
		Private: true, PublicURL: "https://bridge.test/",
		SecuritySchemes:      []byte(`{"token":{"httpAuthSecurityScheme":{"scheme":"Bearer"}}}`),
		SecurityRequirements: []byte(`[{"schemes":{"token":{"list":[]}}}]`),
	})
	_, known := desk.do(t, "GET", deskCardPath, "")
	_, extended := desk.do(t, "GET", "/extendedAgentCard", "")
	desk.url += "-unknown"
	_, unknown := desk.do(t, "GET", deskCardPath, "")
	if known != strings.ReplaceAll(unknown, "desk-unknown", "desk") || strings.Contains(known, "tickets") {
		t.Errorf("the cards tell which agent exists:\n%s\n%s", known, unknown)
	}
	for _, want := range []string{`"https://bridge.test/a2a/desk"`, `"bridge.test:443"`, `"wss://bridge.test/a2a/desk/ws"`, `"Bearer"`, `"extendedAgentCard":true`} {
		if !strings.Contains(known, want) || !strings.Contains(extended, want) {
			t.Errorf("%s is not on both cards:\n%s\n%s", want, known, extended)
		}
	}
}

func TestMergedAgentBehindAPathHasNoGRPC(t *testing.T) {
	var urls []string
	for _, face := range interfacesAt("https://gateway.test/bridge", task.AllServers) {
		urls = append(urls, face.URL)
	}
	const base = "https://gateway.test/bridge/a2a"
	if got := strings.Join(urls, " "); got != base+" "+base+" wss://gateway.test/bridge/a2a/ws "+base {
		t.Errorf("the interfaces are at %s", got)
	}
}
