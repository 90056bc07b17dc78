package agentcard

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mcp-a2a-bridge/internal/rawjson"
)

// The protocol versions that an [Interface] names.
const (
	Version10 = "1.0"
	Version03 = "0.3"
)

// Read reads an Agent Card of any version from 0.1 to 1.0. It repairs what it
// can and lists each repair in the card's Warnings. Whether the card says where
// to call the agent is for [Card.Endpoints] to judge, since an operator can
// make up for that. The card keeps no reference to doc.
func Read(doc []byte) (*Card, error) {
	doc, err := decode(doc)
	if err != nil {
		return nil, err
	}
	r := reader{card: &Card{}}
	top, card := r.fields(doc), r.card
	card.Name = top.text("name")
	r.readInterfaces(top)
	if err := checkIsCard(top); err != nil {
		return nil, err
	}
	card.Description = top.text("description")
	card.Version = top.text("version")
	card.Provider = r.provider(top.raw("provider"))
	card.DocumentationURL = top.text("documentationUrl")
	card.IconURL = top.text("iconUrl")
	card.InputModes = top.modes("defaultInputModes")
	card.OutputModes = top.modes("defaultOutputModes")
	for _, required := range []string{"name", "description", "version", "capabilities", "defaultInputModes", "defaultOutputModes", "skills"} {
		if top.raw(required) == nil {
			r.warn("the card lacks %q", required)
		}
	}
	r.readSkills(top)
	r.readCapabilities(top)
	r.readSecurity(top)
	return card, nil
}

// decode returns a copy of doc in UTF-8, having checked that it is one JSON object.
func decode(doc []byte) (jsontext.Value, error) {
	doc, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), doc)
	if err != nil {
		return nil, fmt.Errorf("not an Agent Card: %w", err)
	}
	switch start := bytes.TrimSpace(doc); {
	case len(start) == 0:
		return nil, errors.New("not an Agent Card: the document is empty")
	case start[0] == '<':
		return nil, errors.New("not an Agent Card: the document is a web page")
	case !utf8.Valid(doc):
		return nil, errors.New("not an Agent Card: the document is not UTF-8 text; save it as UTF-8")
	}
	if err := rawjson.Check(doc, 0); err != nil {
		return nil, fmt.Errorf("not an Agent Card: %w", err)
	}
	if jsontext.Value(doc).Kind() != '{' {
		return nil, errors.New("not an Agent Card: the document is not a JSON object")
	}
	return bytes.TrimSpace(doc), nil
}

// otherFormats are the files that get mistaken for cards, each with a member
// that gives it away.
var otherFormats = []struct{ member, format string }{
	{"openapi", "an OpenAPI description"},
	{"swagger", "an OpenAPI description"},
	{"name_for_model", "a ChatGPT plugin manifest"},
	{"agentsJson", "an agents.json file"},
	{"mcpServers", "an MCP host's configuration"},
	{"serverInfo", "an MCP server's description"},
	{"remotes", "an MCP registry entry"},
	{"packages", "an MCP registry entry"},
	{"locators", "an OASF record"},
	{"@context", "a JSON-LD document"},
	{"issuer", "OAuth metadata"},
	{"jsonrpc", "a JSON-RPC message"},
}

func checkIsCard(top fields) error {
	has := func(name string) bool { return top.members[fold(name)].value != nil }
	hasEndpoint := len(top.card.Interfaces) > 0
	if hasEndpoint && has("skills") {
		return nil
	}
	for _, other := range otherFormats {
		if has(other.member) {
			return fmt.Errorf("not an Agent Card: the document is %s", other.format)
		}
	}
	if !has("skills") && (!has("name") || !hasEndpoint && !has("capabilities")) {
		return errors.New(`not an Agent Card: the document has no "skills", nor a "name" and an endpoint`)
	}
	return nil
}

func (r reader) readInterfaces(top fields) {
	version := top.text("protocolVersion")
	if version == "" {
		version = slices.Max(append(top.texts("protocolVersions"), ""))
	}
	seen := map[Interface]bool{}
	add := func(f fields, address, binding, fallbackVersion string) {
		found := Interface{
			URL:     strings.TrimSpace(address),
			Binding: r.binding(binding),
			Version: dialect(cmp.Or(f.text("protocolVersion"), fallbackVersion)),
			Tenant:  f.text("tenant"),
		}
		if found.URL != "" && !seen[found] {
			seen[found] = true
			r.card.Interfaces = append(r.card.Interfaces, found)
		}
	}
	addList := func(name, fallbackVersion string) {
		for _, entry := range top.list(name) {
			f := r.fields(entry)
			add(f, cmp.Or(f.text("url"), rawjson.GetString(entry)), f.text("protocolBinding", "transport", "protocol"), fallbackVersion)
		}
	}
	// The shape of a card tells its version when nothing else does.
	addList("supportedInterfaces", cmp.Or(version, Version10))
	add(top, top.text("url"), top.text("preferredTransport"), cmp.Or(version, Version03))
	addList("additionalInterfaces", cmp.Or(version, Version03))
}

// dialect reduces a protocol version to the one of ours that can speak to it.
func dialect(version string) string {
	if strings.HasPrefix(strings.TrimLeft(version, "vV "), "0") {
		return Version03
	}
	return Version10
}

// ParseBinding returns the binding that a name stands for, however it is spelt.
func ParseBinding(name string) (binding string, known bool) {
	switch fold(name) {
	case "jsonrpc", "jsonrpc2", "jsonrpc2.0", "jsonrpc/2.0", "http+jsonrpc", "jsonrpc+http":
		return BindingJSONRPC, true
	case "http+json", "httpjson", "http/json", "rest":
		return BindingREST, true
	case "grpc":
		return BindingGRPC, true
	case "websocket", "ws", "wss", fold(BindingWebSocket):
		return BindingWebSocket, true
	}
	return name, false
}

func (r reader) binding(name string) string {
	binding, known := ParseBinding(name)
	switch folded := fold(name); {
	case folded == "":
		return BindingJSONRPC
	case folded == "http" || folded == "https" || folded == "a2a":
		binding = BindingJSONRPC // These name no binding, so the protocol's default holds.
	case !known:
		return name
	}
	if binding != name {
		r.warn("the binding %q was read as %q", name, binding)
	}
	return binding
}

func (r reader) provider(value jsontext.Value) jsontext.Value {
	f := r.fields(value)
	organization, address := cmp.Or(f.text("organization", "name"), rawjson.GetString(value)), f.text("url")
	if organization == "" && address == "" {
		return nil
	}
	var w rawjson.Writer
	w.BeginObject()
	w.Key("organization").Str(organization)
	w.Key("url").Str(address)
	w.EndObject()
	return w.Bytes
}

// bareModes are the words that cards put where a media type belongs.
var bareModes = map[string]string{
	"text": "text/plain", "string": "text/plain", "markdown": "text/markdown", "html": "text/html",
	"json": "application/json", "data": "application/json", "pdf": "application/pdf",
	"image": "image/*", "audio": "audio/*", "video": "video/*", "file": "*/*",
}

func (f fields) modes(name string) []string {
	var modes []string
	seen := map[string]bool{}
	for _, mode := range f.texts(name) {
		if mediaType, bare := bareModes[fold(mode)]; bare {
			f.warn("the mode %q was read as %q", mode, mediaType)
			mode = mediaType
		}
		if !seen[mode] {
			seen[mode] = true
			modes = append(modes, mode)
		}
	}
	return modes
}

func (r reader) readCapabilities(top fields) {
	value := top.raw("capabilities")
	capabilities := r.fields(value)
	if value != nil && value.Kind() != '{' {
		r.warn(`"capabilities" should be an object`)
		for element := range rawjson.Elements(value) {
			name := cmp.Or(rawjson.GetString(element), rawjson.GetString(element, "name"))
			capabilities.members[fold(name)] = member{name, jsontext.Value("true")}
		}
	}
	r.card.Streaming = capabilities.flag("streaming")
	r.card.PushNotifications = capabilities.flag("pushNotifications")
	r.card.ExtendedCard = capabilities.flag("extendedAgentCard") ||
		top.flag("supportsAuthenticatedExtendedCard", "supportsExtendedAgentCard")
	r.readExtensions(capabilities.list("extensions"))
}
