package mapping

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"net/url"
	"path"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// The types of MCP's content blocks.
const (
	textBlock     = "text"
	imageBlock    = "image"
	audioBlock    = "audio"
	resourceBlock = "resource"
	linkBlock     = "resource_link"
)

// A block is a content block with its payload held apart, so that a long one
// is copied only once, into the reply.
type block struct {
	kind    string
	shell   jsontext.Value // the block without its payload; nil for plain text
	member  string         // where the payload goes: text, data or blob; "" if there is none
	payload task.Text
}

func plainBlock(text task.Text) block { return block{kind: textBlock, member: "text", payload: text} }

func noteBlock(format string, args ...any) block {
	return plainBlock(rawjson.Quote(fmt.Sprintf(format, args...)))
}

func (b *block) isText() bool { return b.member == "text" }

func (b *block) isBlank() bool { return b.isText() && b.payload.Empty() }

func (b *block) write(w *rawjson.Writer) {
	switch {
	case b.shell == nil:
		w.BeginObject()
		w.Key("type").Str(textBlock)
		w.Key("text").Raw(b.payload)
		w.EndObject()
	case b.member == "":
		w.Raw(b.shell)
	case b.kind == resourceBlock:
		w.BeginObject()
		copyMembers(w, b.shell, "resource")
		b.writeFilled(w.Key("resource"), rawjson.Get(b.shell, "resource"))
		w.EndObject()
	default:
		b.writeFilled(w, b.shell)
	}
}

func (b *block) writeFilled(w *rawjson.Writer, object jsontext.Value) {
	w.BeginObject()
	copyMembers(w, object, b.member)
	w.Key(b.member).Raw(b.payload)
	w.EndObject()
}

// restoredBlock returns the block that [readPart] made a part of.
func restoredBlock(part *task.Part, shell jsontext.Value) block {
	if part.Data != nil {
		shell = part.Data
	}
	b := block{kind: rawjson.GetString(shell, "type"), shell: shell}
	switch {
	case part.Text != nil:
		b.member, b.payload = "text", part.Text
	case part.Raw != nil && b.kind == resourceBlock:
		b.member, b.payload = "blob", part.Raw
	case part.Raw != nil:
		b.member, b.payload = "data", part.Raw
	}
	return b
}

// answerBlock returns the block that shows any agent's part.
func answerBlock(part task.Part) block {
	part = withTrueImageType(withPlainBytes(part))
	return blockOf(&part)
}

// blockOf returns the block that says just what a part does.
func blockOf(part *task.Part) block {
	switch {
	case part.Text != nil:
		return plainBlock(part.Text)
	case part.Data != nil:
		return plainBlock(rawjson.Quote(string(part.Data)))
	case part.Raw == nil:
		return linkTo(part.URL, part.Filename, part.MediaType)
	}
	b := block{kind: blockKindFor(part.MediaType), member: "data", payload: part.Raw}
	var w rawjson.Writer
	w.BeginObject()
	w.Key("type").Str(b.kind)
	if b.kind == resourceBlock {
		b.member = "blob"
		w.Key("resource").BeginObject()
		w.Key("uri").Str("attachment:///" + url.PathEscape(cmp.Or(part.Filename, "file")))
		w.Key("mimeType").Str(cmp.Or(part.MediaType, bytesMediaType))
		w.EndObject()
	} else {
		w.Key("mimeType").Str(part.MediaType)
	}
	w.EndObject()
	b.shell = w.Bytes
	return b
}

func linkTo(uri, name, mediaType string) block {
	if parsed, err := url.Parse(uri); name == "" && err == nil {
		name = strings.Trim(path.Base(parsed.Path), "./")
	}
	var w rawjson.Writer
	w.BeginObject()
	w.Key("type").Str(linkBlock)
	w.Key("uri").Str(uri)
	w.Key("name").Str(cmp.Or(name, "file"))
	w.OptStr("mimeType", mediaType)
	w.EndObject()
	return block{kind: linkBlock, shell: w.Bytes}
}
