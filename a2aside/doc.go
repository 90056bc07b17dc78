// Package a2aside speaks A2A, in both directions.
//
// A [Server] shows the upstreams of a [task.Hub] to A2A clients: version 1.0 on
// JSON-RPC, HTTP+JSON, gRPC and WebSocket, and version 0.3 on JSON-RPC. A
// [Pusher] posts task updates to those clients' webhooks. A [Client] dials an
// agent, and is a [task.Agent].
//
// Each operation is written once, and each binding is an adapter around it. On
// the JSON bindings payloads cross as they were written. gRPC's numbers are
// doubles, so there a number that would change is refused.
package a2aside
