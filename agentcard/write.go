package agentcard

import (
	"cmp"
	"slices"

	"mcp-a2a-bridge/internal/rawjson"
)

// Write returns the card as one document that clients of versions 0.3 and 1.0
// can both read. Those of 0.3 see the interfaces whose Version is theirs.
func (c *Card) Write() []byte { return c.write(true) }

// WriteV1 returns the card with only the fields of version 1.0, as a strict
// ProtoJSON parser needs it.
func (c *Card) WriteV1() []byte { return c.write(false) }

func (c *Card) write(withLegacy bool) []byte {
	var w rawjson.Writer
	w.BeginObject()
	w.Key("name").Str(c.Name)
	w.Key("description").Str(c.Description)
	w.Key("version").Str(c.Version)
	w.Member("provider", c.Provider)
	w.OptStr("documentationUrl", c.DocumentationURL)
	w.OptStr("iconUrl", c.IconURL)
	c.writeInterfaces(&w)
	if withLegacy {
		c.writeLegacyInterfaces(&w)
		w.OptBool("supportsAuthenticatedExtendedCard", c.ExtendedCard)
		c.writeBothSecurities(&w)
	} else {
		w.Member("securitySchemes", c.SecuritySchemes)
		w.Member("securityRequirements", c.SecurityRequirements)
	}
	w.Key("defaultInputModes").Strings(orPlainText(c.InputModes))
	w.Key("defaultOutputModes").Strings(orPlainText(c.OutputModes))
	skills := c.publishedSkills()
	w.Key("skills").BeginArray()
	for i := range skills {
		skills[i].write(&w, withLegacy)
	}
	w.EndArray()
	c.writeCapabilities(&w, c.publishedExtensions(skills))
	w.EndObject()
	return w.Bytes
}

func orPlainText(modes []string) []string {
	if len(modes) == 0 {
		return []string{"text/plain"}
	}
	return modes
}

func (c *Card) writeInterfaces(w *rawjson.Writer) {
	w.Key("supportedInterfaces").BeginArray()
	for _, face := range c.Interfaces {
		w.BeginObject()
		w.Key("url").Str(face.URL)
		w.Key("protocolBinding").Str(face.Binding)
		w.Key("protocolVersion").Str(cmp.Or(face.Version, Version10))
		w.OptStr("tenant", face.Tenant)
		w.EndObject()
	}
	w.EndArray()
}

func (c *Card) writeLegacyInterfaces(w *rawjson.Writer) {
	legacy := slices.DeleteFunc(slices.Clone(c.Interfaces), func(face Interface) bool { return face.Version != Version03 })
	if len(legacy) == 0 {
		return
	}
	w.Key("protocolVersion").Str("0.3.0")
	w.Key("url").Str(legacy[0].URL)
	w.Key("preferredTransport").Str(legacy[0].Binding)
	w.Key("additionalInterfaces").BeginArray()
	for _, face := range legacy {
		w.BeginObject()
		w.Key("url").Str(face.URL)
		w.Key("transport").Str(face.Binding)
		w.EndObject()
	}
	w.EndArray()
}

func (c *Card) writeCapabilities(w *rawjson.Writer, extensions []Extension) {
	w.Key("capabilities").BeginObject()
	w.Key("streaming").Bool(c.Streaming)
	w.Key("pushNotifications").Bool(c.PushNotifications)
	w.OptBool("extendedAgentCard", c.ExtendedCard)
	if len(extensions) > 0 {
		w.Key("extensions").BeginArray()
		for _, extension := range extensions {
			w.BeginObject()
			w.Key("uri").Str(extension.URI)
			w.OptStr("description", extension.Description)
			w.OptBool("required", extension.Required)
			w.Member("params", extension.Params)
			w.EndObject()
		}
		w.EndArray()
	}
	w.EndObject()
}

func (s *Skill) write(w *rawjson.Writer, withLegacy bool) {
	w.BeginObject()
	w.Key("id").Str(s.ID)
	w.Key("name").Str(cmp.Or(s.Name, s.ID))
	w.Key("description").Str(s.Description)
	w.Key("tags").Strings(s.Tags)
	w.OptStrings("examples", s.Examples)
	w.OptStrings("inputModes", s.InputModes)
	w.OptStrings("outputModes", s.OutputModes)
	if withLegacy {
		w.Member("inputSchema", s.DataSchema)
	}
	w.EndObject()
}
