package mapping

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"net/http" //nolint:depguard // Only for DetectContentType, which does no I/O.
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/task"
)

// Model APIs refuse an image of a type that they do not know, or whose bytes are
// of another type than it says. It stays in the chat, which then fails for good.

func blockKindFor(mediaType string) string {
	switch mediaType = essence(mediaType); {
	case mediaType == "image/png", mediaType == "image/jpeg", mediaType == "image/gif", mediaType == "image/webp":
		return imageBlock
	case strings.HasPrefix(mediaType, "audio/"):
		return audioBlock
	}
	return resourceBlock
}

// withTrueImageType gives an image, or bytes that name no type, the type of image
// that their first bytes show.
func withTrueImageType(part task.Part) task.Part {
	const signature = 24 // characters of base64
	said := cmp.Or(essence(part.MediaType), bytesMediaType)
	if len(part.Raw) < signature+len(`""`) || said != bytesMediaType && !strings.HasPrefix(said, "image/") {
		return part
	}
	start, _ := base64.StdEncoding.AppendDecode(nil, part.Raw[1:1+signature]) // What is no base64 shows no image.
	if shown := http.DetectContentType(start); blockKindFor(shown) == imageBlock {
		part.MediaType = shown
	}
	return part
}

// withPlainBytes returns a part whose bytes, if it has any, are in standard
// base64. They may have come as a data: URL, in place of either URL or bytes.
func withPlainBytes(part task.Part) task.Part {
	address := part.URL
	if bytes.HasPrefix(part.Raw, []byte(`"data:`)) {
		address = part.Raw.String()
	}
	if rest, isData := strings.CutPrefix(address, "data:"); isData {
		if mediaType, encoded, ok := strings.Cut(rest, ";base64,"); ok {
			part.URL, part.MediaType, part.Raw = "", cmp.Or(mediaType, part.MediaType), rawjson.Quote(encoded)
		}
	}
	if part.Raw != nil {
		part.Raw = standardBase64(part.Raw)
	}
	return part
}

// standardBase64 returns the padded, standard spelling, the only one that MCP
// hosts take. A2A also allows the URL alphabet, and no padding.
func standardBase64(encoded task.Text) task.Text {
	has := func(c byte) bool { return bytes.IndexByte(encoded, c) >= 0 }
	if (len(encoded)-len(`""`))%4 == 0 && !has('-') && !has('_') && !has('\\') {
		return encoded
	}
	standard := strings.NewReplacer("-", "+", "_", "/", "\n", "", "\r", "").Replace(encoded.String())
	return rawjson.Quote(standard + "==="[:-len(standard)&3])
}
