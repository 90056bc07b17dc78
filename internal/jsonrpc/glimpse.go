package jsonrpc

import (
	"bytes"
	"encoding/json/jsontext"
	"regexp"
	"slices"
)

var (
	idMember     = regexp.MustCompile(`"id"\s*:\s*(-?(?:0|[1-9]\d*)|"[\w.:-]*")\s*[,}]`)
	methodMember = regexp.MustCompile(`"method"\s*:`)
)

// Glimpse finds what it can of the envelope of a document that [Parse] refuses,
// or of which only the two ends are left, so that its sender need not wait in
// vain. The id is nil if there is none outside the document's inner braces.
func Glimpse(doc []byte) (id jsontext.Value, isCall bool) {
	const end = 256
	_, head, _ := bytes.Cut(doc[:min(len(doc), end)], []byte("{"))
	head, _, _ = bytes.Cut(head, []byte("{"))
	var tail []byte
	if last := doc[max(0, len(doc)-end):]; bytes.HasSuffix(last, []byte("}")) {
		tail = last[bytes.LastIndexAny(last[:len(last)-1], "{}")+1:]
	}
	envelope := slices.Concat(head, []byte("|"), tail)
	if match := idMember.FindSubmatch(envelope); match != nil {
		id = match[1]
	}
	return id, methodMember.Match(envelope)
}
