// Hosts on both official MCP SDKs call agent.js through the bridge.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import * as latest from "@modelcontextprotocol/client";
import { StdioClientTransport as LatestStdio } from "@modelcontextprotocol/client/stdio";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [binary, folder, agentURL, patientURL, hastyURL] = process.argv.slice(2);
const info = { name: "host", version: "1.0.0" };

const sdks = {
  "@modelcontextprotocol/sdk": {
    Stdio: StdioClientTransport,
    HTTP: StreamableHTTPClientTransport,
    async connect(transport, elicit) {
      const client = new Client(info, { capabilities: elicit ? { elicitation: {} } : {} });
      if (elicit) client.setRequestHandler(ElicitRequestSchema, elicit);
      await client.connect(transport);
      return { client, call: (name, args, options) => client.callTool({ name, arguments: args }, undefined, options) };
    },
  },
  "@modelcontextprotocol/client": {
    Stdio: LatestStdio,
    HTTP: latest.StreamableHTTPClientTransport,
    async connect(transport, elicit) {
      const capabilities = elicit ? { elicitation: { form: {} } } : {};
      const client = new latest.Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
      if (elicit) client.setRequestHandler("elicitation/create", elicit);
      await client.connect(transport);
      assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
      return { client, call: (name, args, options) => client.callTool({ name, arguments: args }, options) };
    },
  },
};

const transports = {
  HTTP: (sdk, hasty) => new sdk.HTTP(new URL("/mcp", hasty ? hastyURL : patientURL)),
  stdio(sdk, hasty) {
    const args = ["stdio", "--agent", `travel=${agentURL}`, "--data-dir", join(folder, randomUUID()), "--log-level", "warn"];
    return new sdk.Stdio({ command: binary, args: hasty ? [...args, "--wait", "200ms"] : args });
  },
};

const release = (name) => fetch(`${agentURL}/release/${name}`, { method: "POST" });
const taskOf = (result) => result._meta["bridge/task"];
const firstText = (result) => result.content[0].text;

// settle does what a handle tells a model to do.
async function settle(host, result) {
  while (["submitted", "working"].includes(taskOf(result).state)) {
    result = await host.call("bridge_wait", { task_id: taskOf(result).id });
  }
  return result;
}

for (const [sdkName, sdk] of Object.entries(sdks)) {
  for (const [wire, transport] of Object.entries(transports)) {
    describe(`${sdkName} on ${wire}`, () => {
      const forms = [];
      let host, formless;
      before(async () => {
        host = await sdk.connect(transport(sdk, false), ({ params }) => {
          forms.push(params);
          return { action: "accept", content: { message: "14A" } };
        });
        formless = await sdk.connect(transport(sdk, true));
      });
      after(() => Promise.all([host?.client.close(), formless?.client.close()]));

      it("lists a tool for each skill", async () => {
        const { tools } = await host.client.listTools();
        const names = tools.map((tool) => tool.name).filter((name) => !name.startsWith("bridge_"));
        assert.deepEqual(names.sort(), ["travel__book", "travel__quote", "travel__refund", "travel__search"]);
      });

      it("gets an answer, and goes on in its context", async () => {
        const first = await host.call("travel__quote", { message: "Oslo" });
        assert.equal(firstText(first), "Oslo costs 120 euros");
        const { contextId } = taskOf(first);
        assert.ok(first.content.at(-1).text.includes(contextId));
        const second = await host.call("travel__quote", { message: "Rome", context_id: contextId });
        assert.equal(firstText(second), "Rome costs 120 euros");
        assert.equal(taskOf(second).contextId, contextId);
      });

      it("gets the reason for a failure", async () => {
        const result = await host.call("travel__refund", { message: "please" });
        assert.equal(result.isError, true);
        assert.match(firstText(result), /not refundable/);
      });

      it("sees progress while the agent works", async () => {
        const gate = randomUUID();
        const seen = [];
        const onprogress = ({ message }) => {
          seen.push(message);
          if (message === "Comparing fares") release(gate);
        };
        const result = await host.call("travel__search", { message: gate }, { onprogress });
        assert.deepEqual(seen.filter(Boolean), ["Asking airlines", "Comparing fares"]);
        assert.equal(firstText(result), "Found 3 flights");
      });

      it("answers a question in a form", async () => {
        const result = await host.call("travel__book", { message: "Oslo" });
        assert.equal(firstText(result), "Booked seat 14A");
        assert.equal(forms.length, 1);
        assert.match(forms[0].message, /Which seat\?/);
        assert.equal(forms[0].requestedSchema.properties.message.type, "string");
      });

      it("answers a question with bridge_reply", async () => {
        const question = await settle(formless, await formless.call("travel__book", { message: "Oslo" }));
        assert.match(firstText(question), /Which seat\?/);
        const replied = await formless.call("bridge_reply", { task_id: taskOf(question).id, message: "2C" });
        assert.equal(firstText(await settle(formless, replied)), "Booked seat 2C");
      });

      it("gets a handle for a long call, and its result from bridge_wait", async () => {
        const gate = randomUUID();
        const handle = await formless.call("travel__search", { message: gate });
        assert.ok(!handle.isError);
        assert.ok(firstText(handle).includes(`bridge_wait with {"task_id": "${taskOf(handle).id}"}`));
        await release(gate);
        assert.equal(firstText(await settle(formless, handle)), "Found 3 flights");
      });
    });
  }
}
