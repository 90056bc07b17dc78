package mcpside

import (
	"net/http"
	"strconv"

	"github.com/mark3labs/mcp-go/mcp"

	"mcp-a2a-bridge/agentcard"
	"mcp-a2a-bridge/internal/jsonrpc"
	"mcp-a2a-bridge/internal/rawjson"
	"mcp-a2a-bridge/mapping"
)

// In 2026-07-28 headers repeat parts of the body, and gateways in front of us
// may act on them. So a request whose headers say something else is refused.

func (q *hostRequest) checkRoutingHeaders() *jsonrpc.Error {
	if mismatch := q.checkHeader(headerMethod, q.method); mismatch != nil {
		return mismatch
	}
	if q.name == "" {
		return nil // A method that needs a name says so itself.
	}
	return q.checkHeader(headerName, q.name)
}

func (q *hostRequest) checkHeader(name, body string) *jsonrpc.Error {
	if q.header == nil {
		return nil
	}
	values := q.header[name]
	if len(values) != 1 {
		return jsonrpc.Errorf(codeHeaderMismatch, "the request needs one %s header, saying %q", name, body)
	}
	said := values[0]
	if name != headerMethod && name != headerRevision {
		var valid bool
		if said, valid = mcp.DecodeHeaderValue(said); !valid {
			return jsonrpc.Errorf(codeHeaderMismatch, "the %s header is not valid Base64", name)
		}
	}
	if said != body {
		return jsonrpc.Errorf(codeHeaderMismatch, "the %s header says %q, but the body says %q", name, said, body)
	}
	return nil
}

// checkParamHeaders checks the arguments that a tool marks with x-mcp-header.
func (q *hostRequest) checkParamHeaders(card *agentcard.Card, tool *mapping.Tool) *jsonrpc.Error {
	if q.header == nil || q.session != nil {
		return nil
	}
	for _, param := range servedParamHeaders(card, tool) {
		name := http.CanonicalHeaderKey(param.name())
		body, carried := param.text(q.arguments)
		switch {
		case !carried && q.header[name] != nil:
			return jsonrpc.Errorf(codeHeaderMismatch, "the %s header repeats an argument that the body lacks", name)
		case !carried:
		case rawjson.Get(q.arguments, param.Path...).Kind() == '0' && sameNumber(q.header[name], body):
		default:
			if mismatch := q.checkHeader(name, body); mismatch != nil {
				return mismatch
			}
		}
	}
	return nil
}

// sameNumber lets a header say 42.0 for 42.
func sameNumber(header []string, body string) bool {
	if len(header) != 1 {
		return false
	}
	r := rawjson.NewReader(rawjson.Quote(header[0]))
	return strconv.FormatInt(r.Int(), 10) == body && r.Err() == nil
}

type servedParamHeadersKey struct{ tool *mapping.Tool }

func servedParamHeaders(card *agentcard.Card, tool *mapping.Tool) []paramHeader {
	return agentcard.Derive(card, servedParamHeadersKey{tool}, func(*agentcard.Card) []paramHeader {
		// Hosts drop a tool whose annotations are invalid, so there is nothing to check.
		headers, _ := paramHeaders(rawjson.Get(tool.Definition, "inputSchema"))
		return headers
	})
}
