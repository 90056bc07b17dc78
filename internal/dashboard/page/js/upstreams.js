// Each agent and server: how it is doing, and what it became.

import { get, upstreamPath } from "./api.js";
import { h, replace, sync } from "./dom.js";
import { ago, counted, pill } from "./words.js";

const bindings = { JSONRPC: "JSON-RPC", GRPC: "gRPC", http: "Streamable HTTP", sse: "HTTP+SSE" };

const isAgent = (upstream) => upstream.kind === "agent";

function health({ up, problem }) {
  return up ? pill("good", "up") : problem ? pill("bad", "down") : pill("idle", "connecting");
}

function spoken(upstream) {
  const { version = "", binding } = upstream.reached;
  if (!binding) return upstream.problem ?? "Not reached yet";
  const became = isAgent(upstream) ? `${counted(upstream.skills, "tool")} at /mcp` : `${counted(upstream.skills, "skill")} at /a2a`;
  return `${isAgent(upstream) ? "A2A" : "MCP"} ${version} on ${/websocket/i.test(binding) ? "WebSocket" : (bindings[binding] ?? binding)} → ${became}`;
}

export const claimsOf = (tool) => [tool.readOnly && pill("idle", "read-only"), tool.destructive && pill("bad", "destructive")];

function toolRow(upstream, tool) {
  const href = `#try/${upstream.name}/${encodeURIComponent(tool.skill)}`;
  return h("li",
    h("div.row", h("code", tool.became ?? tool.skill), claimsOf(tool), h("a.push", { href, "aria-label": `Try ${tool.skill}` }, "Try")),
    h("span.quiet.clipped", { title: tool.description }, tool.description));
}

function upstreamRow(upstream, previous) {
  const { name, title, version, description, problem, since, warnings, reached } = upstream;
  const tools = h("ul.tools");
  async function load({ target }) {
    if (!target.open) return;
    const rows = await get(`${upstreamPath(name)}/tools`).then((all) => all.map((tool) => toolRow(upstream, tool)), (error) => h("li.note.bad", error.message));
    replace(tools, rows);
  }
  return h("details.upstream", { open: previous?.open, ontoggle: load },
    h("summary",
      h("span.row", h("strong", name), h("span.quiet", isAgent(upstream) ? "agent" : "MCP server")),
      h("span.row", warnings.length > 0 && pill("wait", counted(warnings.length, "warning")), health(upstream)),
      h("span.quiet.clipped", spoken(upstream))),
    h("div.stack",
      problem && h("p.note.bad", problem),
      h("p.quiet", [[title, version].filter(Boolean).join(" "), reached.endpoint].filter(Boolean).map((text) => [h("bdi", text), " · "]),
        since && [upstream.up ? "came up " : "went down ", ago(since)]),
      description && h("p.words", description),
      warnings.map((warning) => h("p.note.wait", warning)),
      tools));
}

/** Returns the list of upstreams, and the function that fills it. */
export function upstreamList() {
  const rows = h("div");
  const empty = h("p.empty", { hidden: true }, "No agents or servers yet. Add one to the config, or with ", h("code", "--agent NAME=URL"), ".");
  function show(upstreams) {
    sync(rows, upstreams, upstreamRow, ({ name }) => name);
    empty.hidden = upstreams.length > 0;
  }
  return [h("div.card.flush", rows, empty), show];
}
