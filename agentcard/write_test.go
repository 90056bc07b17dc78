package agentcard_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	a2apb "github.com/a2aproject/a2a-go/v2/a2apb/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"pgregory.net/rapid"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/rawjson"
)

const searchSchema = `{ "type":"object", "$defs":{"id":{"const":9007199254740993}}, "x-odd":"\u00e9" }`

func servedCard() *agentcard.Card {
	return &agentcard.Card{
		Name: "Desk", Description: "Support desk", Version: "2", Streaming: true, ExtendedCard: true,
		Provider: []byte(`{"organization":"Acme","url":"https://acme.test"}`),
		Interfaces: []agentcard.Interface{
			{URL: "https://desk.test/a2a", Binding: agentcard.BindingJSONRPC, Version: "1.0"},
			{URL: "desk.test:443", Binding: agentcard.BindingGRPC, Version: "1.0", Tenant: "desk"},
			{URL: "https://desk.test/a2a", Binding: agentcard.BindingJSONRPC, Version: "0.3"},
		},
		Extensions: []agentcard.Extension{{URI: agentcard.StructuredInputExtension}},
		SecuritySchemes: []byte(`{"bearer":{"httpAuthSecurityScheme":{"scheme":"Bearer"}},` +
			`"key":{"apiKeySecurityScheme":{"location":"header","name":"X-Key"}},"mtls":{"mtlsSecurityScheme":{}},` +
			`"oidc":{"openIdConnectSecurityScheme":{"openIdConnectUrl":"https://id.test"}},` +
			`"oauth":{"oauth2SecurityScheme":{"flows":{"clientCredentials":{"tokenUrl":"https://id.test/token","scopes":{"use":""}}}}}}`),
		SecurityRequirements: []byte(`[{"schemes":{"bearer":{}}},{"schemes":{"oauth":{"list":["use"]}}}]`),
		InputModes:           []string{"text/plain"}, OutputModes: []string{"text/plain"},
		Server: &agentcard.Server{Info: []byte(`{"name": "desk"}`), Capabilities: []byte(`{"tools":{}}`), Instructions: "Be kind."},
		Skills: []agentcard.Skill{
			{
				ID: "search", Name: "Search", InputModes: []string{"application/in+json"}, OutputModes: []string{"application/out+json"},
				Input:  &agentcard.Typed{MediaType: "application/in+json", Schema: []byte(searchSchema)},
				Output: &agentcard.Typed{MediaType: "application/out+json", Schema: []byte(`{"type":"array"}`)},
				Tool:   []byte("{\n \"outputSchema\" : {\"type\":\"array\"},\"name\":\"search\",\t\"inputSchema\": " + searchSchema + " }"),
			},
			{ID: "read_resource", Name: "Read", Query: "resources/read"},
		},
	}
}

func TestWrittenCardIsReadBackWhole(t *testing.T) {
	for _, doc := range [][]byte{servedCard().Write(), servedCard().WriteV1()} {
		equal(t, "card", read(t, string(doc)), servedCard())
		equal(t, "copies of the schema", bytes.Count(doc, []byte(searchSchema)), 1)
	}
}

// parseWithSDK returns the card as a2a-go's parsers for 1.0 and 0.3 see it.
func parseWithSDK(t *testing.T, card *agentcard.Card) (current, legacy *a2a.AgentCard) {
	t.Helper()
	if err := json.Unmarshal(card.Write(), &current); err != nil {
		t.Fatalf("as 1.0: %v", err)
	}
	legacy, err := a2av0.NewAgentCardParser()(rawjson.Without(card.Write(), "supportedInterfaces", "securityRequirements"))
	if err != nil {
		t.Fatalf("as 0.3: %v", err)
	}
	if err := protojson.Unmarshal(card.WriteV1(), &a2apb.AgentCard{}); err != nil {
		t.Fatalf("as strict ProtoJSON: %v", err)
	}
	return current, legacy
}

func TestOneDocumentServesBothVersions(t *testing.T) {
	current, legacy := parseWithSDK(t, servedCard())
	equal(t, "1.0 interfaces", len(current.SupportedInterfaces), 3)
	equal(t, "0.3 interfaces", legacy.SupportedInterfaces, []*a2a.AgentInterface{{URL: "https://desk.test/a2a", ProtocolBinding: "JSONRPC", ProtocolVersion: "0.3.0"}})
	equal(t, "schemes", len(current.SecuritySchemes), 5)
	equal(t, "0.3 schemes", legacy.SecuritySchemes, current.SecuritySchemes)
	equal(t, "0.3 requirements", legacy.SecurityRequirements, current.SecurityRequirements)
}

func TestToolsSurviveByteForByte(t *testing.T) {
	space := rapid.SampledFrom([]string{"", " ", "\n\t"})
	schema := rapid.SampledFrom([]string{searchSchema, `{}`, `true`, `{"inputSchema":"application/a+json"}`})
	mediaType := rapid.SampledFrom([]string{"application/a+json", "application/A+json", "application/b+json", `application/c+json; v="1"`})
	rapid.Check(t, func(t *rapid.T) {
		card := &agentcard.Card{Name: "Generated"}
		for i := range rapid.IntRange(1, 4).Draw(t, "skills") {
			typed := func() *agentcard.Typed {
				if rapid.Bool().Draw(t, "plain") {
					return nil
				}
				return &agentcard.Typed{MediaType: mediaType.Draw(t, "type"), Schema: []byte(schema.Draw(t, "schema"))}
			}
			members := rapid.Permutation([]string{`"name"`, `"input\u0053chema"`, `"outputSchema"`}).Draw(t, "order")
			for j := range members {
				members[j] += space.Draw(t, "space") + ":" + space.Draw(t, "space") + schema.Draw(t, "value") + space.Draw(t, "space")
			}
			card.Skills = append(card.Skills, agentcard.Skill{
				ID: fmt.Sprint(rapid.String().Draw(t, "id"), "#", i), Input: typed(), Output: typed(),
				Tool: fmt.Appendf(nil, "{%s,%s,%s}", members[0], members[1], members[2]),
			})
		}
		back, err := agentcard.Read(card.Write())
		if err != nil {
			t.Fatal(err)
		}
		for i, skill := range card.Skills {
			if got := back.Skills[i].Tool; !bytes.Equal(got, skill.Tool) {
				t.Fatalf("tool = %s, want %s", got, skill.Tool)
			}
			if got := back.Skills[i].Input; got != nil && !bytes.Equal(got.Schema, skill.Input.Schema) {
				t.Fatalf("skill %d got another's schema: %s", i, got.Schema)
			}
		}
	})
}
