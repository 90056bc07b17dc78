// Package mcpside speaks MCP. A [Server] shows a [task.Hub]'s upstreams to MCP
// hosts, and a [Client] makes an MCP server a [task.Agent]. Both speak every
// revision from 2024-11-05 to 2026-07-28, and leave payloads as raw JSON.
//
// Files named serve_ face hosts, and files named dial_ face servers. What turns
// a skill into a tool, or a task into a result, is in package mapping.
package mcpside
