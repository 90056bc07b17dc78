package main

import "mcp-a2a-bridge/agentcard"

// A benchCase is a way in, a payload and a way out.
type benchCase struct {
	name    string
	front   front
	payload payloadKind
	back    back

	stdio       bool // the bridge serves on stdio, and has no port
	outsideNATS bool
	token       bool // callers are named, and show a token
}

// caseGroups returns every case. The first of a group is the reference for the
// rest: JSON-RPC over HTTP on both sides, with a payload of the same size.
func caseGroups() [][]benchCase {
	agent := farAgent{binding: agentcard.BindingJSONRPC}
	rest, grpc, socket := farAgent{binding: agentcard.BindingREST}, farAgent{binding: agentcard.BindingGRPC}, farAgent{binding: agentcard.BindingWebSocket}
	server := farServer{}
	return [][]benchCase{{
		{name: "import", front: callTool, payload: text, back: agent},
		{name: "stdio-serve", front: callToolOnStdio, payload: text, back: agent, stdio: true},
		{name: "session-serve", front: callToolInSession, payload: text, back: agent},
		{name: "rest-dial", front: callTool, payload: text, back: rest},
		{name: "grpc-dial", front: callTool, payload: text, back: grpc},
		{name: "websocket-dial", front: callTool, payload: text, back: socket},
		{name: "0.3-dial", front: callTool, payload: text, back: farAgent{binding: agentcard.BindingJSONRPC, v03: true}},
		{name: "image-import", front: callTool, payload: image, back: agent},
		{name: "image-grpc-dial", front: callTool, payload: image, back: grpc},
		{name: "tools-list", front: listTools, payload: text, back: farServer{manyTools: true}},
		{name: "nats-import", front: callTool, payload: text, back: agent, outsideNATS: true},
		{name: "token-import", front: callTool, payload: text, back: agent, token: true},
	}, {
		{name: "export", front: sendMessage, payload: text, back: server},
		{name: "stdio-dial", front: sendMessage, payload: text, back: farServer{child: true}},
		{name: "session-dial", front: sendMessage, payload: text, back: farServer{sessions: true}},
		{name: "rest-serve", front: sendOnREST, payload: text, back: server},
		{name: "grpc-serve", front: sendOnGRPC, payload: text, back: server},
		{name: "websocket-serve", front: sendOnWebSocket, payload: text, back: server},
		{name: "0.3-serve", front: sendMessageV03, payload: text, back: server},
		{name: "stream-export", front: streamMessage, payload: text, back: server},
		{name: "durable-export", front: sendThenGet, payload: text, back: server},
		{name: "image-export", front: sendMessage, payload: image, back: server},
		{name: "nats-export", front: sendMessage, payload: text, back: server, outsideNATS: true},
		{name: "token-export", front: sendMessage, payload: text, back: server, token: true},
	}, {
		{name: "records", front: sendMessage, payload: records, back: server},
		{name: "strict-schema", front: sendMessage, payload: records, back: farServer{strict: true}},
		{name: "records-grpc-serve", front: sendOnGRPC, payload: records, back: server},
	}, {
		{name: "chunks", front: callTool, payload: chunk, back: farAgent{binding: agentcard.BindingJSONRPC, streams: true}},
		{name: "progress-export", front: streamMessage, payload: chunk, back: farServer{progress: true}},
	}}
}
