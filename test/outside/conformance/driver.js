// The client that the suite's client scenarios run. It exports the suite's server with the
// bridge in $BRIDGE and calls its skills over A2A, so all MCP that the suite sees is the bridge's.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { connect, partsOf, stateOf } from "../peers/caller.js";

const { BRIDGE, DATA_DIRS, MCP_CONFORMANCE_SCENARIO, MCP_CONFORMANCE_CONTEXT } = process.env;
const extension = "urn:mcp-a2a-bridge:ext:mcp:v1";
const forHost = { metadata: { [extension]: { host: {} } } };
const completed = async (task) => assert.equal(stateOf(await task), "COMPLETED", JSON.stringify(await task));
const paramsOf = (card, name) => card.capabilities.extensions.find(({ uri }) => uri.includes(name)).params;
const toolsOf = (card) => Object.keys(paramsOf(card, extension).tools);

// A scenario that is not here is about connecting and listing, which the bridge does unasked.
const scenarios = {
  tools_call: (server) => completed(server.call("add_numbers", { a: 2, b: 3 })),
  "sse-retry": (server) => completed(server.call("test_reconnection")),
  async "elicitation-sep1034-client-defaults"(server) {
    await completed(server.reply(await server.call("test_client_elicitation_defaults"), { data: {} }));
  },
  async "sep-2322-client-request-state"(server) {
    for (const tool of ["test_mrtr_echo_state", "test_mrtr_no_state"]) {
      const asked = await server.call(tool);
      await completed(server.call("test_mrtr_unrelated"));
      await completed(server.reply(asked, { data: { confirmed: true } }));
    }
    await completed(server.call("test_mrtr_no_result_type"));
  },
  async "http-standard-headers"(server) {
    for (const tool of toolsOf(server.card)) await completed(server.call(tool));
    for (const { uri } of partsOf(await server.call("resources_list"))[0].data.resources) await completed(server.call("resources_read", { uri }));
    for (const { name } of partsOf(await server.call("prompts_list"))[0].data.prompts) await completed(server.call("prompts_get", { name }));
  },
  async "http-custom-headers"(server) {
    // One call has a null that its schema forbids. Only a host's arguments go unchecked.
    for (const call of JSON.parse(MCP_CONFORMANCE_CONTEXT).toolCalls) await completed(server.call(call.name, call.arguments, forHost));
  },
  async "http-invalid-tool-headers"(server) {
    for (const tool of toolsOf(server.card)) await completed(server.call(tool, { region: "north" }, forHost));
  },
  async "json-schema-2020-12-preservation"(server) {
    const [focal, echo] = toolsOf(server.card).sort((a, b) => a.includes("echo") - b.includes("echo"));
    const mediaType = paramsOf(server.card, extension).tools[focal].inputSchema;
    const { schema } = paramsOf(server.card, "media-type-schemas").schemas.find((entry) => entry.mediaType === mediaType);
    await completed(server.call(echo, { schema }));
  },
};

const args = ["serve", "--listen", "127.0.0.1:0", "--data-dir", mkdtempSync(join(DATA_DIRS, "data")), "--server", `suite=${process.argv[2]}`];
const bridge = spawn(BRIDGE, args, { stdio: ["ignore", "inherit", "pipe"] });
const exited = once(bridge, "exit");
process.on("SIGTERM", () => bridge.kill("SIGKILL"));
const listening = Promise.withResolvers();
createInterface(bridge.stderr).on("line", (line) => {
  console.error(line);
  const url = line.match(/(http:\/\/127\.0\.0\.1:\d+)\/a2a/)?.[1];
  if (url) listening.resolve(url);
});
try {
  const server = await connect(`${await listening.promise}/a2a/suite`);
  await scenarios[MCP_CONFORMANCE_SCENARIO]?.(server);
} finally {
  bridge.kill();
  await exited;
}
