// Package agentcard finds, reads, checks, verifies and writes A2A Agent Cards.
// Every version of the format is read into one [Card].
package agentcard

import (
	"encoding/json/jsontext"
	"sync"
)

// The extensions that the bridge speaks.
const (
	// MCPExtension carries what MCP has and A2A has no field for.
	MCPExtension = "urn:mcp-a2a-bridge:ext:mcp:v1"
	// SchemasExtension gives skills their input and output schemas.
	SchemasExtension = "https://a2a-protocol.org/extensions/media-type-schemas/v1"
	// StructuredInputExtension gives questions a schema.
	StructuredInputExtension = "https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1"
)

// The protocol bindings, as version 1.0 cards name them.
const (
	BindingJSONRPC   = "JSONRPC"
	BindingREST      = "HTTP+JSON"
	BindingGRPC      = "GRPC"
	BindingWebSocket = "https://a2a-protocol.org/bindings/experimental-websocket/v1"
)

// A Card describes an agent, or an MCP server as one. It does not change once
// shared: a new description is a new Card, made with [Card.Clone].
type Card struct {
	Name             string         `json:"name"`
	Description      string         `json:"description,omitzero"`
	Version          string         `json:"version,omitzero"`
	Provider         jsontext.Value `json:"provider,omitzero"`
	DocumentationURL string         `json:"documentationUrl,omitzero"`
	IconURL          string         `json:"iconUrl,omitzero"`

	Interfaces        []Interface `json:"interfaces,omitzero"`
	Streaming         bool        `json:"streaming,omitzero"`
	PushNotifications bool        `json:"pushNotifications,omitzero"`
	ExtendedCard      bool        `json:"extendedCard,omitzero"`
	// Extensions leaves out the schemas and MCP extensions, which are read
	// into Skills and Server and written from them.
	Extensions []Extension `json:"extensions,omitzero"`

	// SecuritySchemes and SecurityRequirements are in version 1.0's form.
	SecuritySchemes      jsontext.Value `json:"securitySchemes,omitzero"`
	SecurityRequirements jsontext.Value `json:"securityRequirements,omitzero"`

	InputModes  []string `json:"inputModes,omitzero"`
	OutputModes []string `json:"outputModes,omitzero"`
	Skills      []Skill  `json:"skills,omitzero"`

	// Server is set when the agent is an MCP server: one that we dial, or one
	// behind another bridge.
	Server *Server `json:"server,omitzero"`

	// Reached and Warnings are for the operator, and are not published.
	Reached  Reached  `json:"reached,omitzero"`
	Warnings []string `json:"warnings,omitzero"`

	derived sync.Map // see Derive
}

// An Interface is one way to call an agent.
type Interface struct {
	URL     string `json:"url"`
	Binding string `json:"binding"`
	Version string `json:"version,omitzero"` // "1.0" or "0.3"; only a hint
	Tenant  string `json:"tenant,omitzero"`
}

// An Extension is an entry of a card's capabilities.extensions.
type Extension struct {
	URI         string         `json:"uri"`
	Description string         `json:"description,omitzero"`
	Required    bool           `json:"required,omitzero"`
	Params      jsontext.Value `json:"params,omitzero"`
}

// A Skill is one thing that an agent does.
type Skill struct {
	ID          string   `json:"id"`
	Name        string   `json:"name,omitzero"`
	Description string   `json:"description,omitzero"`
	Tags        []string `json:"tags,omitzero"`
	Examples    []string `json:"examples,omitzero"`
	InputModes  []string `json:"inputModes,omitzero"`
	OutputModes []string `json:"outputModes,omitzero"`

	// Input and Output are set for a skill that the schemas extension types.
	Input  *Typed `json:"input,omitzero"`
	Output *Typed `json:"output,omitzero"`
	// DataSchema is a schema that a plain skill carries in a field of its own.
	DataSchema jsontext.Value `json:"dataSchema,omitzero"`

	// Tool is the MCP tool that the skill stands for, as its server wrote it.
	Tool jsontext.Value `json:"tool,omitzero"`
	// Query is the MCP method, such as resources/read, of a skill that offers
	// a server's resources or prompts to ordinary A2A clients.
	Query string `json:"query,omitzero"`

	// Origin is set where a card shows a skill under another id than its
	// upstream's: merged with other upstreams', or renamed.
	Origin Origin `json:"origin,omitzero"`
}

// Typed is a media type and its inline JSON Schema.
type Typed struct {
	MediaType string         `json:"mediaType"`
	Schema    jsontext.Value `json:"schema"`
}

// Origin says whose skill one is.
type Origin struct {
	Upstream string `json:"upstream,omitzero"`
	Agent    string `json:"agent,omitzero"`   // the name on that upstream's card
	SkillID  string `json:"skillId,omitzero"` // empty for the agent as a whole
}

// Server is what an MCP server says of itself, as it wrote it.
type Server struct {
	Info         jsontext.Value `json:"serverInfo,omitzero"`
	Capabilities jsontext.Value `json:"capabilities,omitzero"`
	Instructions string         `json:"instructions,omitzero"`
}

// Reached says how the bridge speaks to the upstream that a card describes.
type Reached struct {
	Binding  string `json:"binding,omitzero"`
	Version  string `json:"version,omitzero"`
	Endpoint string `json:"endpoint,omitzero"` // without credentials or query
}

// Extension returns the card's entry for an extension, or nil.
func (c *Card) Extension(uri string) *Extension {
	for i := range c.Extensions {
		if c.Extensions[i].URI == uri {
			return &c.Extensions[i]
		}
	}
	return nil
}
