package agentcard_test

import (
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"mcp-a2a-bridge/agentcard"
)

func read(t testing.TB, doc string) *agentcard.Card {
	t.Helper()
	card, err := agentcard.Read([]byte(doc))
	if err != nil {
		t.Fatalf("Read: %v\n%s", err, doc)
	}
	return card
}

// cardWith returns a faultless 0.3 card, with members added or replaced.
func cardWith(members string) string {
	return `{"name":"Travel","description":"Books trips","version":"1","url":"https://travel.test/rpc","capabilities":{},
		"defaultInputModes":["text/plain"],"defaultOutputModes":["text/plain"],"skills":[{"id":"book"}]` + members + `}`
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func wantError(t testing.TB, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("error = %v, want one with %q", err, phrase)
		}
	}
}

func wantWarnings(t testing.TB, card *agentcard.Card, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(card.Warnings, "\n"), phrase) {
			t.Errorf("no warning with %q in %q", phrase, card.Warnings)
		}
	}
}

func skillIDs(card *agentcard.Card) []string {
	var ids []string
	for _, skill := range card.Skills {
		ids = append(ids, skill.ID)
	}
	return ids
}

func TestFieldVersionIsAHint(t *testing.T) {
	for members, want := range map[string]string{
		``:                           "0.3",
		`,"protocolVersion":"0.3"`:   "0.3",
		`,"protocolVersion":"0.3.0"`: "0.3",
		`,"protocolVersion":"v0.2"`:  "0.3",
		`,"protocolVersion":1.0`:     "1.0",
		`,"protocolVersion":"1.0.1"`: "1.0",
		`,"supportedInterfaces":[{"url":"https://a.test"}]`:                              "1.0",
		`,"supportedInterfaces":[{"url":"https://a.test"}],"protocolVersions":["0.2.6"]`: "0.3",
	} {
		card := read(t, cardWith(members))
		equal(t, "version for "+members, card.Interfaces[0].Version, want)
		equal(t, "warnings for "+members, card.Warnings, nil)
	}
}

func TestFieldSloppyCardImportsWithWarnings(t *testing.T) {
	card := read(t, `{
		"name": "Sloppy", "description": null, "version": 2, "provider": "Acme",
		"url": " https://sloppy.test/a2a ", "preferred_transport": "REST",
		"capabilities": ["streaming", {"name": "push_notifications"}, "telepathy"],
		"default_input_modes": ["text", "text/plain"], "defaultOutputModes": "json",
		"securitySchemes": {"odd": {"type": "x402"}, "key": {"type": "apiKey", "in": "header", "name": "X-Key"}},
		"security": [{"odd": []}, {"key": []}],
		"skills": [{"name": "Find Flights", "examples": [{"to": "OSL"}]}, "Weather", null, {}]}`)
	equal(t, "interfaces", card.Interfaces, []agentcard.Interface{{URL: "https://sloppy.test/a2a", Binding: agentcard.BindingREST, Version: "0.3"}})
	equal(t, "capabilities", []bool{card.Streaming, card.PushNotifications}, []bool{true, true})
	equal(t, "modes", slices.Concat(card.InputModes, card.OutputModes), []string{"text/plain", "application/json"})
	equal(t, "skills", skillIDs(card), []string{"find-flights", "weather"})
	equal(t, "examples", card.Skills[0].Examples, []string{`{"to":"OSL"}`})
	equal(t, "provider", string(card.Provider), `{"organization":"Acme","url":""}`)
	equal(t, "schemes", string(card.SecuritySchemes), `{"key":{"apiKeySecurityScheme":{"location":"header","name":"X-Key"}}}`)
	equal(t, "requirements", string(card.SecurityRequirements), `[{"schemes":{"key":{}}}]`)
	wantWarnings(t, card, `lacks "description"`, "default_input_modes", `"REST"`, `"capabilities" should be an object`, `mode "text"`, `"odd" is unreadable`, "has no id")
}

func TestFieldSecuritySchemeAsTheJavaScriptSDKServesIt(t *testing.T) {
	card := read(t, cardWith(`,"securitySchemes":{"id":{"scheme":{"$case":"oauth2SecurityScheme","value":{"description":"",
		"flows":{"flow":{"$case":"clientCredentials","value":{"tokenUrl":"https://id.test","scopes":{}}}}}}}}`))
	equal(t, "schemes", string(card.SecuritySchemes), `{"id":{"oauth2SecurityScheme":{"flows":{"clientCredentials":{"tokenUrl":"https://id.test","scopes":{}}}}}}`)
}

func TestSkillsAreToldApartWhateverTheirOrder(t *testing.T) {
	skills := []string{`{"id":"a","name":"One"}`, `{"id":"a","name":"Two"}`, `{"description":"Nameless"}`, `{"id":"b"}`, `{"id":"b"}`}
	forward := skillIDs(read(t, cardWith(`,"skills":[`+strings.Join(skills, ",")+`]`)))
	slices.Reverse(skills)
	backward := skillIDs(read(t, cardWith(`,"skills":[`+strings.Join(skills, ",")+`]`)))
	slices.Reverse(backward)
	equal(t, "ids", backward, forward)
	equal(t, "distinct ids", len(slices.Compact(slices.Sorted(slices.Values(forward)))), 4)
	equal(t, "skills by id", skillIDs(read(t, cardWith(`,"skills":{"x":{"name":"X"},"y":"Why"}`))), []string{"x", "y"})
}

func TestFieldAnotherProtocolsFile(t *testing.T) {
	for doc, want := range map[string]string{
		``:                    "empty",
		`<!doctype html>`:     "web page",
		`{"name":`:            "JSON",
		`[]`:                  "not a JSON object",
		`{"detail":"Nope"}`:   `no "skills"`,
		`{"name":"My API"}`:   `no "skills"`,
		`{"openapi":"3.1.0"}`: "OpenAPI",
		`{"mcpServers":{}}`:   "MCP host",
		`{"name_for_model":"todo","schema_version":"v1"}`:            "plugin manifest",
		`{"@context":{},"name":"Hotel","url":"https://hotel.test"}`:  "JSON-LD",
		`{"jsonrpc":"2.0","error":{"code":-32600,"message":"POST"}}`: "JSON-RPC",
	} {
		_, err := agentcard.Read([]byte(doc))
		wantError(t, err, "not an Agent Card", want)
	}
}

func TestFieldSkillCarriesItsOwnSchema(t *testing.T) {
	const schema = `{"type": "object", "properties": {"id": {"const": 9007199254740993}}}`
	card := read(t, cardWith(`,"skills":[{"id":"a","inputSchema":`+schema+`},{"id":"b","parameters":`+schema+`},
		{"id":"c","input_schema":`+schema+`},{"id":"d","parameters":[{"name":"id"}]}]`))
	for _, id := range []string{"a", "b", "c"} {
		equal(t, "schema of "+id, string(card.Skill(id).DataSchema), schema)
	}
	equal(t, "schema of d", card.Skill("d").DataSchema, nil)
	wantWarnings(t, card, `skill "d" describes its parameters`)
}

func TestFieldUnknownRequiredExtension(t *testing.T) {
	card := read(t, cardWith(`,"capabilities":{"extensions":[{"uri":"urn:pay","required":true},{"uri":"urn:optional"},
		{"uri":"`+agentcard.StructuredInputExtension+`","required":true},{"uri":"`+agentcard.SchemasExtension+`","required":true}]}`))
	equal(t, "unknown requirements", card.UnknownRequirements(), []string{"urn:pay"})
	wantWarnings(t, card, `requires the extension "urn:pay"`)
}

func TestOnlyInlineSchemasTypeASkill(t *testing.T) {
	card := read(t, cardWith(`,"skills":[{"id":"inline"},{"id":"linked"},{"id":"avro"}],
		"capabilities":{"extensions":[{"uri":"`+agentcard.SchemasExtension+`","params":{
		"schemas":[{"mediaType":"application/A+json","schema":{"b": 1, "a": 2}},{"mediaType":"application/u+json","url":"https://schemas.test/u"},
			{"mediaType":"application/v+json","schema":{},"dialect":"https://avro.test"}],
		"skills":[{"skillId":"inline","canonicalInputMode":"application/a+json","canonicalOutputMode":"application/u+json"},
			{"skillId":"linked","canonicalInputMode":"application/u+json"},{"skillId":"avro","canonicalInputMode":"application/v+json"},{"skillId":"ghost"}]}}]}`))
	equal(t, "inline", card.Skill("inline").Input, &agentcard.Typed{MediaType: "application/a+json", Schema: []byte(`{"b": 1, "a": 2}`)})
	equal(t, "others", []*agentcard.Typed{card.Skill("inline").Output, card.Skill("linked").Input, card.Skill("avro").Input}, make([]*agentcard.Typed, 3))
	equal(t, "extensions", card.Extensions, nil)
	wantWarnings(t, card, `"linked" has a plain input: its schema is not inline`, "not JSON Schema", `"ghost"`)
}

func TestCardAsEditorsSaveIt(t *testing.T) {
	plain := cardWith(`,"description":"Réservations"`)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for _, doc := range []string{"\ufeff" + plain, utf16, "\r\n" + strings.ReplaceAll(plain, "\n", "\r\n")} {
		equal(t, "card", string(read(t, doc).Write()), string(read(t, plain).Write()))
	}
	_, err = agentcard.Read([]byte(strings.ReplaceAll(plain, "é", "\xe9")))
	wantError(t, err, "UTF-8")
}

func TestReadKeepsNoReferenceToItsInput(t *testing.T) {
	doc := []byte(cardWith(`,"skills":[{"id":"a","inputSchema":{"type":"object"}}]`))
	card, err := agentcard.Read(doc)
	if err != nil {
		t.Fatal(err)
	}
	clear(doc)
	equal(t, "skill", card.Skills[0].ID+string(card.Skills[0].DataSchema), `a{"type":"object"}`)
}

// TestFieldRealCards reads the cards in the folder that AGENT_CARDS names.
// Their licences keep them out of this repository.
func TestFieldRealCards(t *testing.T) {
	folder := os.Getenv("AGENT_CARDS")
	if folder == "" {
		t.Skip("set AGENT_CARDS to a folder of cards")
	}
	names, err := filepath.Glob(filepath.Join(folder, "*.json"))
	if err != nil || len(names) == 0 {
		t.Fatalf("no cards in %s: %v", folder, err)
	}
	for _, name := range names {
		t.Run(filepath.Base(name), func(t *testing.T) {
			doc, err := agentcard.Finder{}.Find(t.Context(), name)
			if err != nil {
				t.Fatal(err)
			}
			checkRewrite(t, doc.Card)
			parseWithSDK(t, doc.Card)
			endpoints, err := doc.Card.Endpoints(agentcard.Route{From: &url.URL{Scheme: "https", Host: "cards.test"}})
			if err != nil && !strings.Contains(err.Error(), "names no endpoint") && !strings.Contains(err.Error(), "is a placeholder") {
				t.Errorf("the message does not name what the card lacks: %v", err)
			}
			t.Logf("%d skills, %d endpoints, error %v, warnings %q", len(doc.Card.Skills), len(endpoints), err, doc.Card.Warnings)
		})
	}
}

// checkRewrite checks that what we write is read back with the same skills.
func checkRewrite(t *testing.T, card *agentcard.Card) {
	t.Helper()
	for _, doc := range [][]byte{card.Write(), card.WriteV1()} {
		equal(t, "number of skills", len(read(t, string(doc)).Skills), len(card.Skills))
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(cardWith(`,"capabilities":["streaming"],"skills":{"a":{"parameters":{"type":"object"}}},"url":"0.0.0.0:80/x"`)))
	f.Add([]byte(cardWith(`,"signatures":[{"protected":"eyJhbGciOiJFZERTQSJ9","signature":"AA"}]`)))
	f.Add(servedCard().Write())
	f.Add(servedCard().WriteV1())
	from := &url.URL{Scheme: "https", Host: "agent.test", Path: "/.well-known/agent-card.json"}
	f.Fuzz(func(t *testing.T, doc []byte) {
		card, err := agentcard.Read(doc)
		if err != nil {
			return
		}
		checkRewrite(t, card)
		if agentcard.Verify(doc, nil) == nil {
			t.Error("verified with no key")
		}
		endpoints, _ := card.Endpoints(agentcard.Route{From: from, HasCredentials: true})
		for _, endpoint := range endpoints {
			if u, err := url.Parse(endpoint.URL); err != nil || !strings.EqualFold(u.Hostname(), from.Host) {
				t.Errorf("credentials would go to %q (%v)", endpoint.URL, err)
			}
		}
	})
}
