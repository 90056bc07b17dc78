// A host answers both requests of a task of tasks_server.js at once, each in an update of its own.
import assert from "node:assert/strict";
import { it } from "node:test";
import { setTimeout } from "node:timers/promises";

const _meta = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": { elicitation: {}, extensions: { "io.modelcontextprotocol/tasks": {} } },
};

async function request(method, params) {
  const routing = { "Mcp-Protocol-Version": "2026-07-28", "Mcp-Method": method, "Mcp-Name": params.name ?? params.taskId };
  const response = await fetch(process.argv[2], {
    method: "POST",
    headers: { "Content-Type": "application/json", Accept: "application/json", ...routing },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params: { ...params, _meta } }),
  });
  const { result, error } = await response.json();
  return result ?? assert.fail(error.message);
}

async function atRest(taskId) {
  for (;;) {
    const task = await request("tasks/get", { taskId });
    if (task.status !== "working") return task;
    await setTimeout(20);
  }
}

it("loses neither answer", async () => {
  const { taskId } = await request("tools/call", { name: "multi_input", arguments: {} });
  const answers = { name: { action: "accept", content: { name: "Ada" } }, confirm: { action: "decline" } };
  assert.deepEqual(Object.keys((await atRest(taskId)).inputRequests), Object.keys(answers));
  await Promise.all(Object.entries(answers).map(([key, answer]) => request("tasks/update", { taskId, inputResponses: { [key]: answer } })));
  const task = await atRest(taskId);
  assert.equal(task.status, "completed");
  assert.deepEqual(JSON.parse(task.result.content[0].text), answers);
});
