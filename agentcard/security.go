package agentcard

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

// A schemeKind is one kind of security scheme, in both versions' spellings.
type schemeKind struct {
	wrapper  string   // the member that holds it in version 1.0
	typeName string   // its "type" in version 0.3
	required []string // text members, by their 1.0 names
	optional []string
}

var schemeKinds = []schemeKind{
	{"apiKeySecurityScheme", "apiKey", []string{"location", "name"}, []string{"description"}},
	{"httpAuthSecurityScheme", "http", []string{"scheme"}, []string{"bearerFormat", "description"}},
	{"oauth2SecurityScheme", "oauth2", nil, []string{"oauth2MetadataUrl", "description"}},
	{"openIdConnectSecurityScheme", "openIdConnect", []string{"openIdConnectUrl"}, []string{"description"}},
	{"mtlsSecurityScheme", "mutualTLS", nil, []string{"description"}},
}

// legacyName returns version 0.3's name for a member of a scheme.
func legacyName(name string) string {
	if name == "location" {
		return "in"
	}
	return name
}

// oauthFlows gives each flow's addresses, the most useful flow to a program first.
var oauthFlows = []struct {
	name string
	urls []string
}{
	{"clientCredentials", []string{"tokenUrl", "refreshUrl"}},
	{"authorizationCode", []string{"authorizationUrl", "tokenUrl", "refreshUrl"}},
	{"deviceCode", []string{"deviceAuthorizationUrl", "tokenUrl", "refreshUrl"}},
	{"password", []string{"tokenUrl", "refreshUrl"}},
	{"implicit", []string{"authorizationUrl", "refreshUrl"}},
}

func (r reader) readSecurity(top fields) {
	declared := top.raw("securitySchemes")
	if declared != nil && declared.Kind() != '{' {
		r.warn(`"securitySchemes" should be an object and was ignored`)
	}
	var schemes rawjson.Writer
	readable := map[string]bool{}
	schemes.BeginObject()
	for name, value := range rawjson.Members(declared) {
		if scheme := r.scheme(r.oneOf(value, "scheme")); scheme == nil {
			r.warn("the security scheme %q is unreadable and was ignored", name)
		} else if !readable[name] {
			readable[name] = true
			schemes.Member(name, scheme)
		}
	}
	schemes.EndObject()
	if len(readable) > 0 {
		r.card.SecuritySchemes = schemes.Bytes
		r.card.SecurityRequirements = r.requirements(top.list("securityRequirements", "security"), readable)
		return
	}
	// Version 0.1 only names its schemes, which is too little to declare them.
	if names := r.fields(top.raw("authentication")).texts("schemes"); len(names) > 0 && fold(names[0]) != "none" && fold(names[0]) != "public" {
		r.warn("the card asks for credentials (%q) in the form of version 0.1", strings.Join(names, ", "))
	}
}

// oneOf reads an object that holds one of several members. The JavaScript SDK
// serves those as it keeps them in memory: {name: {"$case": member, "value": ...}}.
func (r reader) oneOf(object jsontext.Value, name string) fields {
	if chosen := rawjson.GetString(object, name, "$case"); chosen != "" {
		object = rawjson.Set(nil, chosen, rawjson.Get(object, name, "value"))
	}
	return r.fields(object)
}

// scheme returns a scheme of either version in the form of 1.0, or nil.
func (r reader) scheme(f fields) jsontext.Value {
	for _, kind := range schemeKinds {
		body := f
		if wrapped := f.object(kind.wrapper); wrapped != nil {
			body = r.fields(wrapped)
		} else if fold(f.text("type")) != fold(kind.typeName) {
			continue
		}
		var w rawjson.Writer
		w.BeginObject()
		w.Key(kind.wrapper).BeginObject()
		for _, name := range kind.required {
			value := body.text(name, legacyName(name))
			if value == "" {
				return nil
			}
			w.Key(name).Str(value)
		}
		for _, name := range kind.optional {
			w.OptStr(name, body.text(name))
		}
		if kind.typeName == "oauth2" && !r.writeFlow(&w, r.oneOf(body.raw("flows"), "flow")) {
			return nil
		}
		w.EndObject()
		w.EndObject()
		return w.Bytes
	}
	return nil
}

// writeFlow writes one of a scheme's flows, which is all that version 1.0 holds.
func (r reader) writeFlow(w *rawjson.Writer, flows fields) bool {
	for _, kind := range oauthFlows {
		value := flows.object(kind.name)
		if value == nil {
			continue
		}
		flow := r.fields(value)
		w.Key("flows").BeginObject()
		w.Key(kind.name).BeginObject()
		for _, name := range kind.urls {
			w.OptStr(name, flow.text(name))
		}
		w.OptBool("pkceRequired", kind.name == "authorizationCode" && flow.flag("pkceRequired"))
		w.Key("scopes").BeginObject()
		for scope, meaning := range rawjson.Members(flow.raw("scopes")) {
			w.Name(scope).Str(rawjson.GetString(meaning))
		}
		w.EndObject()
		w.EndObject()
		w.EndObject()
		return true
	}
	return false
}

// requirements returns, in the form of 1.0, the alternatives whose schemes are all readable.
func (r reader) requirements(alternatives []jsontext.Value, readable map[string]bool) jsontext.Value {
	var kept []jsontext.Value
	for _, alternative := range alternatives {
		if wrapped := r.fields(alternative).object("schemes"); wrapped != nil {
			alternative = wrapped
		}
		usable := alternative.Kind() == '{'
		var w rawjson.Writer
		w.BeginObject()
		w.Key("schemes").BeginObject()
		for name, scopes := range rawjson.Members(alternative) {
			usable = usable && readable[name]
			w.Name(name).BeginObject()
			w.OptStrings("list", scopeList(scopes))
			w.EndObject()
		}
		w.EndObject()
		w.EndObject()
		if usable {
			kept = append(kept, w.Bytes)
		} else {
			r.warn("a security requirement names no readable scheme and was ignored")
		}
	}
	if kept == nil {
		return nil
	}
	var w rawjson.Writer
	w.BeginArray()
	for _, alternative := range kept {
		w.Raw(alternative)
	}
	w.EndArray()
	return w.Bytes
}

// scopeList reads scopes as either version writes them.
func scopeList(scopes jsontext.Value) []string {
	if scopes.Kind() == '{' {
		scopes = rawjson.Get(scopes, "list")
	}
	var names []string
	for scope := range rawjson.Elements(scopes) {
		names = append(names, cmp.Or(rawjson.GetString(scope), string(scope)))
	}
	return names
}

// writeBothSecurities writes the schemes and requirements in both versions' spellings.
func (c *Card) writeBothSecurities(w *rawjson.Writer) {
	if c.SecuritySchemes != nil {
		w.Key("securitySchemes").BeginObject()
		for name, scheme := range rawjson.Members(c.SecuritySchemes) {
			w.Name(name).BeginObject()
			for _, kind := range schemeKinds {
				if body := rawjson.Get(scheme, kind.wrapper); body != nil {
					w.Member(kind.wrapper, body)
					w.Key("type").Str(kind.typeName)
					for name, value := range rawjson.Members(body) {
						w.Member(legacyName(name), value)
					}
				}
			}
			w.EndObject()
		}
		w.EndObject()
	}
	if c.SecurityRequirements != nil {
		w.Member("securityRequirements", c.SecurityRequirements)
		w.Key("security").BeginArray()
		for alternative := range rawjson.Elements(c.SecurityRequirements) {
			w.BeginObject()
			for name, scopes := range rawjson.Members(rawjson.Get(alternative, "schemes")) {
				w.Name(name).Strings(scopeList(scopes))
			}
			w.EndObject()
		}
		w.EndArray()
	}
}
