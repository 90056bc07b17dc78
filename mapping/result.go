package mapping

import (
	"encoding/json/jsontext"
	"slices"
	"strings"
	"unicode/utf8"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// taskMetaKey is the member of a result's _meta that describes its task.
const taskMetaKey = "bridge/task"

// A Result is the result of tools/call, being put together.
type Result struct {
	IsError bool

	content []block // the answer, which may be cut
	notes   []block // what the bridge adds

	structured jsontext.Value
	// expendable says that structured is in content as well, and was not promised.
	expendable bool
	rest       jsontext.Value // the other members of a server's result
	mirror     bool

	taskID, contextID string
	state             task.State
	showContext       bool
}

// TextResult returns a result of one text block.
func TextResult(text string) *Result {
	return &Result{content: []block{plainBlock(rawjson.Quote(text))}}
}

// AddText adds a text block after the answer.
func (r *Result) AddText(text string) { r.notes = append(r.notes, plainBlock(rawjson.Quote(text))) }

// AddLink adds a link to a resource after the answer.
func (r *Result) AddLink(uri, name, mediaType string) {
	r.notes = append(r.notes, linkTo(uri, name, mediaType))
}

// Text returns the texts of the answer, a line end between each two.
func (r *Result) Text() string { return strings.Join(r.texts(), "\n") }

func (r *Result) texts() (texts []string) {
	for i := range r.content {
		if r.content[i].isText() {
			texts = append(texts, r.content[i].payload.String())
		}
	}
	return texts
}

// Cut keeps about the first limit bytes of [Result.Text]. If that leaves
// anything out it returns the offset at which to go on, and the whole length.
// Only text is cut, and never for a limit of 0 or on a mirror.
func (r *Result) Cut(limit int) (next, total int, cut bool) {
	written := -1
	for i := range r.content {
		if r.content[i].isText() {
			written += len(r.content[i].payload) - 1
		}
	}
	if limit <= 0 || r.mirror || written <= limit {
		return 0, 0, false
	}
	texts := r.texts()
	whole := strings.Join(texts, "\n")
	if _, next = Excerpt(whole, 0, limit); next == len(whole) {
		return 0, 0, false
	}
	kept, room := r.content[:0], next
	for _, b := range r.content {
		if b.isText() {
			text, left := texts[0], room
			if texts, room = texts[1:], room-len(text)-1; left <= 0 {
				continue
			}
			if left < len(text) {
				b.payload = rawjson.Quote(text[:left])
			}
		}
		kept = append(kept, b)
	}
	if r.content = kept; r.expendable {
		r.structured = nil
	}
	return next, len(whole), true
}

// Excerpt returns about limit bytes of text from offset, or all for a limit of
// 0, and the offset after them. Both ends fall between characters, and there
// is at least one unless the text has ended.
func Excerpt(text string, offset, limit int) (piece string, next int) {
	characterAt := func(at int) int {
		for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
			at--
		}
		return at
	}
	start := characterAt(min(max(offset, 0), len(text)))
	if limit <= 0 || limit >= len(text)-start {
		return text[start:], len(text)
	}
	_, first := utf8.DecodeRuneInString(text[start:])
	next = max(characterAt(start+limit), start+first)
	return text[start:next], next
}

// WriteMembers writes the result into an open object, fitted to the host's
// revision.
func (r *Result) WriteMembers(w *rawjson.Writer, revision string) {
	structured := r.structured
	if structured.Kind() != '{' && lacks(revision, sinceAnyStructured) {
		structured = nil
	}
	w.Key("content").BeginArray()
	writeBlocks(w, r.content, revision)
	if r.structured != nil && (structured == nil || lacks(revision, sinceStructured)) && !r.hasText() {
		writeBlocks(w, []block{blockOf(&task.Part{Data: r.structured})}, revision)
	}
	writeBlocks(w, r.notes, revision)
	if r.showContext && r.contextID != "" {
		context := plainBlock(rawjson.Quote("context_id: " + r.contextID + " (pass it to continue this conversation)"))
		context.write(w)
	}
	w.EndArray()
	w.Member("structuredContent", structured)
	w.OptBool("isError", r.IsError)
	for name, value := range rawjson.Members(r.rest) {
		if r.restores(name, value) {
			w.Member(name, value)
		}
	}
	r.writeMeta(w)
}

func (r *Result) hasText() bool {
	return slices.ContainsFunc(r.content, func(b block) bool { return b.isText() })
}

func writeBlocks(w *rawjson.Writer, blocks []block, revision string) {
	for i := range blocks {
		fitted := blocks[i].fitted(revision)
		fitted.write(w)
	}
}

// restores reports whether a member that a peer kept for us may be written:
// never one that is ours to write.
func (r *Result) restores(name string, value jsontext.Value) bool {
	switch name {
	case "content", "resultType", "_meta":
		return false
	case "isError":
		return r.mirror && !r.IsError && value.Kind() != 't'
	case "structuredContent":
		return r.mirror && r.structured == nil
	}
	return r.mirror
}

func (r *Result) writeMeta(w *rawjson.Writer) {
	servers := ownMeta(rawjson.Get(r.rest, "_meta"))
	if servers == nil && r.state == "" {
		return
	}
	w.Key("_meta").BeginObject()
	copyMembers(w, servers)
	if r.state != "" {
		w.Key(taskMetaKey).BeginObject()
		w.OptStr("id", r.taskID)
		w.Key("state").Str(string(r.state))
		w.OptStr("contextId", r.contextID)
		w.EndObject()
	}
	w.EndObject()
}
