// A host on @modelcontextprotocol/sdk compares server-everything with its mirror behind two bridges.
import assert from "node:assert/strict";
import { after, it } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [script, url] = process.argv.slice(2);

async function connect(transport) {
  const host = new Client({ name: "host", version: "1.0.0" }, { capabilities: { elicitation: { form: {}, url: {} } } });
  host.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
  await host.connect(transport);
  after(() => host.close());
  return host;
}

const direct = await connect(new StdioClientTransport({ command: process.execPath, args: [script, "stdio"] }));
const mirrored = await connect(new StreamableHTTPClientTransport(new URL(url)));

const call = (name, args = {}) => (host) => host.callTool({ name, arguments: args });
const refusal = ({ code, message }) => ({ code, message });
const uses = {
  instructions: async (host) => ({ server: host.getServerVersion(), instructions: host.getInstructions() }),
  async tools(host) {
    const tools = (await host.listTools()).tools.filter(({ name }) => !/^(bridge_|get-env|gzip-)/.test(name));
    // The bridge holds such a task itself, so the host makes a plain call.
    for (const tool of tools) if (tool.execution?.taskSupport === "required") delete tool.execution;
    return { tools };
  },
  image: call("get-tiny-image"),
  annotations: call("get-annotated-message", { messageType: "error", includeImage: true }),
  "structured content": call("get-structured-content", { location: "Chicago" }),
  links: call("get-resource-links", { count: 3 }),
  "wrong arguments": call("get-sum", { a: "one" }),
  elicitation: call("trigger-elicitation-request"),
  async task(host) {
    await host.listTools();
    const messages = await Array.fromAsync(host.experimental.tasks.callToolStream({ name: "simulate-research-query", arguments: { topic: "bridges" } }));
    return messages.at(-1).result ?? assert.fail(messages.at(-1).error);
  },
  resources: (host) => host.listResources(),
  templates: (host) => host.listResourceTemplates(),
  resource: (host) => host.readResource({ uri: "demo://resource/static/document/architecture.md" }),
  "missing resource": (host) => host.readResource({ uri: "demo://missing" }).catch(refusal),
  prompts: (host) => host.listPrompts(),
  prompt: (host) => host.getPrompt({ name: "args-prompt", arguments: { city: "Oslo" } }),
  completion: (host) => host.complete({ ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "S" } }),
};

const withoutMeta = ({ _meta, ...rest }) => rest;
for (const [name, use] of Object.entries(uses)) {
  it(name, async () => {
    const [got, want] = await Promise.all([use(mirrored), use(direct)]);
    assert.deepEqual(withoutMeta(got), withoutMeta(want));
  });
}
