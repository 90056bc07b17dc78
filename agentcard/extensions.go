package agentcard

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

// UnknownRequirements lists the extensions that the agent requires and the
// bridge does not speak. They are the likely cause when it refuses a call.
func (c *Card) UnknownRequirements() []string {
	var uris []string
	for _, extension := range c.Extensions {
		if extension.Required && extension.URI != StructuredInputExtension {
			uris = append(uris, extension.URI)
		}
	}
	return uris
}

// readExtensions needs the skills to have been read.
func (r reader) readExtensions(entries []jsontext.Value) {
	var schemas, ours jsontext.Value
	for _, entry := range entries {
		f := r.fields(entry)
		extension := Extension{
			URI:         cmp.Or(f.text("uri"), rawjson.GetString(entry)),
			Description: f.text("description"),
			Required:    f.flag("required"),
			Params:      f.object("params"),
		}
		switch extension.URI {
		case "":
			r.warn(`an extension without a "uri" was left out`)
		case SchemasExtension:
			schemas = extension.Params
		case MCPExtension:
			ours = extension.Params
		default:
			r.card.Extensions = append(r.card.Extensions, extension)
		}
	}
	for _, uri := range r.card.UnknownRequirements() {
		r.warn("the agent requires the extension %q, which the bridge does not speak; it may refuse calls", uri)
	}
	skills := make(map[string]*Skill, len(r.card.Skills))
	for i := range r.card.Skills {
		skills[r.card.Skills[i].ID] = &r.card.Skills[i]
	}
	r.liftSchemas(r.fields(schemas), skills)
	r.liftMCP(ours, skills)
}

// maxTypedBytes bounds the schemas of all skills together. A card can give one
// schema to any number of skills, and each skill's tool has a copy of it.
const maxTypedBytes = 64 << 20

func (r reader) liftSchemas(params fields, skills map[string]*Skill) {
	entries := map[string]fields{}
	for _, entry := range params.list("schemas") {
		f := r.fields(entry)
		entries[strings.ToLower(f.text("mediaType"))] = f
	}
	room := maxTypedBytes
	typed := func(skill *Skill, side, mediaType string) *Typed {
		entry, listed := entries[strings.ToLower(mediaType)]
		schema := entry.raw("schema")
		room -= len(schema) + len(entry.raw("dialect"))
		switch kind := schema.Kind(); {
		case !listed || mediaType == "":
			r.warn("skill %q has a plain %s: the card has no schema for %q", skill.ID, side, mediaType)
		case room < 0:
			r.warn("some skills are plain: together, the schemas of the card's skills are past the limit of %d bytes", maxTypedBytes)
		case kind != '{' && kind != 't' && kind != 'f':
			r.warn("skill %q has a plain %s: its schema is not inline, and the bridge fetches no schema URL", skill.ID, side)
		case rawjson.Get(schema, "$schema") == nil && !strings.Contains(cmp.Or(entry.text("dialect"), "json-schema.org"), "json-schema.org"):
			r.warn("skill %q has a plain %s: its schema is not JSON Schema", skill.ID, side)
		default:
			return &Typed{MediaType: mediaType, Schema: schema}
		}
		return nil
	}
	for _, entry := range params.list("skills") {
		f := r.fields(entry)
		skill := skills[f.text("skillId")]
		if skill == nil {
			r.warn("the card gives schemas for %q, which is not one of its skills", f.text("skillId"))
			continue
		}
		skill.Input, skill.Output = typed(skill, "input", f.text("canonicalInputMode")), nil
		if mode := f.text("canonicalOutputMode"); mode != "" && skill.Input != nil {
			skill.Output = typed(skill, "output", mode)
		}
	}
}

func (r reader) liftMCP(params jsontext.Value, skills map[string]*Skill) {
	f := r.fields(params)
	if server := f.object("server"); server != nil {
		s := r.fields(server)
		r.card.Server = &Server{Info: s.object("serverInfo"), Capabilities: s.object("capabilities"), Instructions: s.text("instructions")}
	}
	for id, tool := range rawjson.Members(f.raw("tools")) {
		if skill := skills[id]; skill != nil && skill.Tool == nil && tool.Kind() == '{' {
			skill.Tool = skill.Output.expand(skill.Input.expand(tool, "inputSchema"), "outputSchema")
		}
	}
	for id, method := range rawjson.Members(f.raw("queries")) {
		if skill := skills[id]; skill != nil {
			skill.Query = rawjson.GetString(method)
		}
	}
}

// abridge puts t's media type in place of a tool's copy of t's schema, so that
// a card carries each schema once.
func (t *Typed) abridge(tool jsontext.Value, name string) jsontext.Value {
	if t == nil {
		return tool
	}
	return splice(tool, name, rawjson.Quote(t.MediaType), func(value jsontext.Value) bool { return bytes.Equal(value, t.Schema) })
}

// expand undoes abridge.
func (t *Typed) expand(tool jsontext.Value, name string) jsontext.Value {
	if t == nil {
		return tool
	}
	return splice(tool, name, t.Schema, func(value jsontext.Value) bool { return rawjson.GetString(value) == t.MediaType })
}

// splice replaces the value of a member, if it matches. Unlike rawjson.Set it
// keeps every other byte, white space included.
func splice(object jsontext.Value, name string, replacement []byte, matches func(jsontext.Value) bool) jsontext.Value {
	d := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() == '"' {
		key, _ := d.ReadToken() // A failure here fails the next read too.
		wanted := key.String() == name
		var value jsontext.Value
		if value, err = d.ReadValue(); err == nil && wanted && matches(value) {
			end := int(d.InputOffset())
			return slices.Concat(object[:end-len(value)], replacement, object[end:])
		}
	}
	return object
}

// publishedSkills returns the skills as the schemas extension allows them: a
// media type has one schema, selects one skill, and is among that skill's modes.
func (c *Card) publishedSkills() []Skill {
	schemas, inputs := map[string]jsontext.Value{}, map[string]bool{}
	claim := func(t *Typed, modes *[]string) *Typed {
		if t == nil {
			return nil
		}
		key := strings.ToLower(t.MediaType)
		if earlier, taken := schemas[key]; taken && !bytes.Equal(earlier, t.Schema) {
			return nil
		}
		schemas[key] = t.Schema
		if !slices.Contains(*modes, t.MediaType) {
			*modes = append(slices.Clip(*modes), t.MediaType)
		}
		return t
	}
	skills := slices.Clone(c.Skills)
	for i := range skills {
		skill := &skills[i]
		if skill.Input != nil && inputs[strings.ToLower(skill.Input.MediaType)] {
			skill.Input = nil
		}
		if skill.Input = claim(skill.Input, &skill.InputModes); skill.Input == nil {
			skill.Output = nil
			continue
		}
		inputs[strings.ToLower(skill.Input.MediaType)] = true
		skill.Output = claim(skill.Output, &skill.OutputModes)
	}
	return skills
}

// publishedExtensions adds the two extensions that are made from skills and Server.
func (c *Card) publishedExtensions(skills []Skill) []Extension {
	extensions := slices.Clone(c.Extensions)
	if slices.ContainsFunc(skills, func(s Skill) bool { return s.Input != nil }) {
		extensions = append(extensions, Extension{
			URI: SchemasExtension, Description: "The JSON Schemas of each skill's input and output.", Params: schemasParams(skills),
		})
	}
	if c.Server != nil || slices.ContainsFunc(skills, func(s Skill) bool { return s.Tool != nil || s.Query != "" }) {
		extensions = append(extensions, Extension{
			URI: MCPExtension, Description: "The MCP server and tools behind these skills.", Params: mcpParams(c.Server, skills),
		})
	}
	return extensions
}

func schemasParams(skills []Skill) jsontext.Value {
	var w rawjson.Writer
	w.BeginObject()
	w.Key("schemas").BeginArray()
	written := map[string]bool{}
	for _, skill := range skills {
		for _, t := range []*Typed{skill.Input, skill.Output} {
			if t == nil || written[strings.ToLower(t.MediaType)] {
				continue
			}
			written[strings.ToLower(t.MediaType)] = true
			w.BeginObject()
			w.Key("mediaType").Str(t.MediaType)
			w.Member("schema", t.Schema)
			w.EndObject()
		}
	}
	w.EndArray()
	w.Key("skills").BeginArray()
	for _, skill := range skills {
		if skill.Input == nil {
			continue
		}
		w.BeginObject()
		w.Key("skillId").Str(skill.ID)
		w.Key("canonicalInputMode").Str(skill.Input.MediaType)
		if skill.Output != nil {
			w.Key("canonicalOutputMode").Str(skill.Output.MediaType)
		}
		w.EndObject()
	}
	w.EndArray()
	w.EndObject()
	return w.Bytes
}

func mcpParams(server *Server, skills []Skill) jsontext.Value {
	var w rawjson.Writer
	w.BeginObject()
	if server != nil {
		w.Key("server").BeginObject()
		w.Member("serverInfo", server.Info)
		w.Member("capabilities", server.Capabilities)
		w.OptStr("instructions", server.Instructions)
		w.EndObject()
	}
	w.Key("tools").BeginObject()
	for _, skill := range skills {
		if skill.Tool != nil {
			w.Member(skill.ID, skill.Output.abridge(skill.Input.abridge(skill.Tool, "inputSchema"), "outputSchema"))
		}
	}
	w.EndObject()
	w.Key("queries").BeginObject()
	for _, skill := range skills {
		if skill.Query != "" {
			w.Name(skill.ID).Str(skill.Query)
		}
	}
	w.EndObject()
	w.EndObject()
	return w.Bytes
}
