package main

import (
	"bufio"
	"bytes"
	"io"
	"net/http"

	"mcp-a2a-bridge/internal/rawjson"
)

const (
	latestRevision  = "2026-07-28"
	sessionRevision = "2025-11-25"
	importedTool    = upstreamName + "__echo"

	implementation = `{"name":"bench","version":"1"}`
	hostMeta       = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + latestRevision +
		`","io.modelcontextprotocol/clientInfo":` + implementation + `,"io.modelcontextprotocol/clientCapabilities":{}}`
)

// toolCall is the request for the far agent's skill, with more members for its params.
func (r *rig) toolCall(more string) string {
	return rpcRequest("tools/call", `{"name":"`+importedTool+`","arguments":`+r.payload.skill+more+`}`)
}

func callTool(r *rig) (call, error) {
	header := r.header("MCP-Protocol-Version", latestRevision, "Mcp-Method", "tools/call", "Mcp-Name", importedTool)
	return r.posting("/mcp", header, r.toolCall(","+hostMeta)), nil
}

func callToolOnStdio(r *rig) (call, error) {
	lines := bufio.NewReaderSize(r.stdout, 1<<20)
	write := func(line string) error {
		_, err := io.WriteString(r.stdin, line)
		return err
	}
	return sharing(r.toolCall(","+hostMeta)+"\n", write, func() ([]byte, error) { return lines.ReadBytes('\n') }), nil
}

func callToolInSession(r *rig) (call, error) {
	var reply bytes.Buffer
	hello := rpcRequest("initialize", `{"protocolVersion":"`+sessionRevision+`","capabilities":{},"clientInfo":`+implementation+`}`)
	welcome, err := r.request(http.MethodPost, "/mcp", r.header(), hello, &reply)
	if err != nil {
		return nil, err
	}
	header := r.header("MCP-Protocol-Version", sessionRevision, "Mcp-Session-Id", welcome.Get("Mcp-Session-Id"))
	_, err = r.request(http.MethodPost, "/mcp", header, `{"jsonrpc":"2.0","method":"notifications/initialized"}`, &reply)
	return r.posting("/mcp", header, r.toolCall("")), err
}

// listTools reads every page of the far server's tools.
func listTools(r *rig) (call, error) {
	header := r.header("MCP-Protocol-Version", latestRevision, "Mcp-Method", "tools/list")
	last := numberedTool(toolsFor(r.payload.size))
	return func(t ticket, reply *bytes.Buffer) (string, error) {
		for cursor := ""; ; {
			page, request := reply.Len(), rpcRequest("tools/list", `{`+cursor+hostMeta+`}`)
			if _, err := r.request(http.MethodPost, "/mcp/"+upstreamName, header, t.fill(request), reply); err != nil {
				return "", err
			}
			next := rawjson.Get(reply.Bytes()[page:], "result", "nextCursor")
			if next == nil {
				return last, nil
			}
			cursor = `"cursor":` + string(next) + `,`
		}
	}, nil
}
