package task

import "mcp-a2a-bridge/internal/rawjson"

// readParts takes, in an answer, a part with no content for an empty text,
// which is how some SDKs write the one that ends a stream.
func readParts(r *rawjson.Reader, inAnswer bool) []Part {
	var parts []Part
	for i := range r.Array() {
		parts = append(parts, Part{})
		p := &parts[i]
		switch p.read(r, inAnswer); {
		case p.Text != nil || p.Raw != nil || p.URL != "" || p.Data != nil:
		case inAnswer:
			p.Text = Text(`""`)
		default:
			r.Fail("needs one of text, raw, url and data in each part")
		}
	}
	return parts
}

func (p *Part) read(r *rawjson.Reader, inAnswer bool) {
	for name := range r.Object() {
		switch name {
		case "text":
			p.Text = r.Text()
		case "data":
			p.Data = r.Raw()
		case "metadata":
			p.Metadata = readMetadata(r, inAnswer)
		case "file":
			for name := range r.Object() {
				p.readFileMember(name, r)
			}
		default:
			p.readFileMember(name, r)
		}
	}
	p.dropUnsetContent()
	switch {
	case p.Text != nil || p.Raw != nil || p.URL != "":
		if p.Data != nil || p.Text != nil && p.Raw != nil || p.URL != "" && (p.Text != nil || p.Raw != nil) {
			r.Fail("is in a part with more than one of text, raw, url and data")
		}
	case p.Data != nil:
		p.UnwrapData()
	}
}

// dropUnsetContent is for peers that write every field, the unset ones as null or "".
func (p *Part) dropUnsetContent() {
	if p.Data.Kind() == 'n' && (p.Text != nil || p.Raw != nil || p.URL != "") {
		p.Data = nil
	}
	if p.Raw.Empty() && (p.Text != nil || p.URL != "" || p.Data != nil) {
		p.Raw = nil
	}
	if p.Text.Empty() && (p.Raw != nil || p.URL != "" || p.Data != nil) {
		p.Text = nil
	}
}

// WrappedDataKey, in a part's metadata, is the official SDKs' mark for data that
// is not an object and was put under "value" for the sake of version 0.3.
const WrappedDataKey = "data_part_compat"

// UnwrapData restores data that is marked with [WrappedDataKey].
func (p *Part) UnwrapData() {
	if p.Metadata == nil || !rawjson.GetBool(p.Metadata, WrappedDataKey) {
		return
	}
	if value := rawjson.Get(p.Data, "value"); value != nil {
		p.Data, p.Metadata = value, rawjson.Without(p.Metadata, WrappedDataKey)
	}
}

func (p *Part) readFileMember(name string, r *rawjson.Reader) {
	switch name {
	case "raw", "bytes", "fileWithBytes", "file_with_bytes":
		p.Raw = r.Text()
	case "url", "uri", "fileWithUri", "file_with_uri":
		p.URL = r.Str()
	case "filename", "name":
		p.Filename = r.Str()
	case "mediaType", "media_type", "mimeType", "mime_type":
		p.MediaType = r.Str()
	}
}
