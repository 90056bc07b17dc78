package mapping

import (
	"encoding/json/jsontext"

	"mcp-a2a-bridge/internal/rawjson"
)

// The MCP revisions that brought something which older hosts refuse. Revisions
// are dates, so they compare as text.
const (
	sinceAudio         = "2025-03-26"
	sinceLinks         = "2025-06-18"
	sinceStructured    = "2025-06-18"
	sinceURLMode       = "2025-11-25"
	sinceAnyStructured = "2026-07-28"
	sinceRoundTrips    = "2026-07-28"
)

func lacks(revision, since string) bool { return revision != "" && revision < since }

// fitted returns b in a form that a revision has.
func (b *block) fitted(revision string) block {
	switch {
	case b.kind == linkBlock && lacks(revision, sinceLinks):
		return noteBlock("%s: %s", rawjson.GetString(b.shell, "name"), rawjson.GetString(b.shell, "uri"))
	case b.kind == audioBlock && b.payload != nil && lacks(revision, sinceAudio):
		resource := rawjson.Set([]byte(`{"uri":"attachment:///audio"}`), "mimeType", rawjson.Get(b.shell, "mimeType"))
		shell := rawjson.Set([]byte(`{"type":"resource"}`), "resource", resource)
		return block{kind: resourceBlock, shell: shell, member: "blob", payload: b.payload}
	}
	return *b
}

// FitPrompt fits the content of a prompts/get result to a host's revision.
func FitPrompt(result jsontext.Value, revision string) jsontext.Value {
	if !lacks(revision, sinceLinks) {
		return result
	}
	var messages rawjson.Writer
	messages.BeginArray()
	for message := range rawjson.Elements(rawjson.Get(result, "messages")) {
		messages.BeginObject()
		copyMembers(&messages, message, "content")
		if content := rawjson.Get(message, "content"); content != nil {
			part := readPart(rawjson.NewReader(content))
			whole, _ := serverBlock(&part)
			fitted := whole.fitted(revision)
			fitted.write(messages.Key("content"))
		}
		messages.EndObject()
	}
	messages.EndArray()
	return rawjson.Set(result, "messages", messages.Bytes)
}

// FitRequest fits the params of an input request to a host's revision. The id
// is any unique text, for the revision whose URL elicitations need one.
func FitRequest(params jsontext.Value, revision, id string) jsontext.Value {
	switch mode := rawjson.GetString(params, "mode"); {
	case mode == formMode && lacks(revision, sinceURLMode):
		return rawjson.Set(params, "mode", nil)
	case mode == urlMode && lacks(revision, sinceRoundTrips) && rawjson.Get(params, "elicitationId") == nil:
		return rawjson.Set(params, "elicitationId", rawjson.Quote(id))
	}
	return params
}
