package a2aside

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"mcp-a2a-bridge/internal/rawjson"
)

// restBinding is HTTP+JSON.
type restBinding struct {
	endpoint *url.URL
	tenant   string
	maxDepth int
}

func (b *restBinding) request(call *wireCall) (string, *url.URL, []byte) {
	method, path := restRouteOf(call)
	target := *b.endpoint
	base := strings.TrimSuffix(target.EscapedPath(), "/")
	switch {
	case call.version == version03:
		// Cards differ on whether the endpoint includes it.
		base = strings.TrimSuffix(base, "/v1") + "/v1"
	case b.tenant != "":
		base += "/" + pathSegment(b.tenant)
	}
	target.RawPath = base + path
	target.Path, _ = url.PathUnescape(target.RawPath) // Each piece was escaped.

	if method == http.MethodGet {
		if call.op == opGet && call.version == version03 {
			target.RawQuery = strings.TrimPrefix(target.RawQuery+"&historyLength="+strconv.Itoa(historyLengthV03), "&")
		}
		return method, &target, nil
	}
	w := rawjson.Writer{Bytes: make([]byte, 0, call.sizeHint())}
	switch {
	case call.version == version10:
		call.writeParams(&w, b.tenant, writeMessageV10)
	case call.message != nil:
		call.writeParams(&w, b.tenant, writeRESTMessageV03)
	default:
		w.Raw([]byte("{}"))
	}
	return method, &target, w.Bytes
}

func restRouteOf(call *wireCall) (method, path string) {
	v03 := call.version == version03
	switch {
	case call.op == opSend:
		return http.MethodPost, "/message:send"
	case call.op == opStream:
		return http.MethodPost, "/message:stream"
	case call.op == opExtendedCard && v03:
		return http.MethodGet, "/card"
	case call.op == opExtendedCard:
		return http.MethodGet, "/extendedAgentCard"
	}
	path = "/tasks/" + pathSegment(call.taskID)
	switch {
	case call.op == opCancel:
		return http.MethodPost, path + ":cancel"
	case call.op == opSubscribe && v03:
		return http.MethodGet, path + ":subscribe"
	case call.op == opSubscribe:
		return http.MethodPost, path + ":subscribe"
	}
	return http.MethodGet, path
}

// pathSegment escapes an id, and in it the colon that would start a verb.
func pathSegment(id string) string { return strings.ReplaceAll(url.PathEscape(id), ":", "%3A") }

func (b *restBinding) read(call *wireCall, doc []byte) (wireReply, error) {
	if err := rawjson.Check(doc, b.maxDepth); err != nil {
		return wireReply{}, unreadableReply(err)
	}
	reply, err := readResult(call.op, doc)
	// An error in the middle of a stream is an event. Version 0.3 leaves it bare.
	if reply.event.Blank() && (rawjson.Get(doc, "error") != nil || rawjson.Get(doc, "code") != nil) {
		return wireReply{}, errorFromHTTP(http.StatusInternalServerError, nil, doc)
	}
	if call.version == version03 {
		eachPart(&reply.event, mendRESTPartV03)
	}
	return reply, err
}
