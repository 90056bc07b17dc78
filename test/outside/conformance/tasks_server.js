// The server that the suite's tasks-* scenarios describe. No SDK has the tasks extension yet.
import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import express from "express";

const extension = "io.modelcontextprotocol/tasks";
const tasks = new Map();

class Refusal extends Error {
  constructor(code, message, { status = 200, data } = {}) {
    super(message);
    Object.assign(this, { status, error: { code, message, data } });
  }
}

const say = (text) => ({ content: [{ type: "text", text }] });
const form = (message, field, type) => ({
  method: "elicitation/create",
  params: { mode: "form", message, requestedSchema: { type: "object", properties: { [field]: { type } } } },
});

// A tool's run gives its result. With task, it runs as a task if the client can hold one, and may ask.
// With first, it is not run until that request has been answered in a round trip.
const tools = {
  greet: { run: ({ name }) => say(`Hello, ${name}!`) },
  slow_compute: { task: "optional", run: ({ seconds, label }) => setTimeout(seconds * 1000, say(`Computed ${label}`)) },
  failing_job: { task: "required", run: () => setTimeout(1000, { ...say("The job failed"), isError: true }) },
  protocol_error_job: { task: "required", run: () => Promise.reject(new Error("The job crashed")) },
  confirm_delete: {
    task: "required",
    async run({ filename }, { ask }) {
      const { confirm } = await ask({ confirm: form(`Delete ${filename}?`, "confirm", "boolean") });
      return say(`${confirm.content?.confirm ? "Deleted" : "Kept"} ${filename}`);
    },
  },
  multi_input: {
    task: "required",
    async run(_, { ask }) {
      return say(JSON.stringify(await ask({ name: form("Your name?", "name", "string"), confirm: form("Go on?", "confirm", "boolean") })));
    },
  },
  test_tool_with_task: {
    task: "required",
    first: form("Your name?", "name", "string"),
    run: (_, { answer }) => say(`Hello, ${answer.content.name}!`),
  },
};

class Task {
  #answers = {};
  #answered;

  constructor(work) {
    const now = new Date().toISOString();
    this.head = { taskId: randomUUID(), status: "working", createdAt: now, lastUpdatedAt: now, ttlMs: 600_000, pollIntervalMs: 100 };
    tasks.set(this.head.taskId, this);
    setTimeout(0)
      .then(() => work((requests) => this.#ask(requests)))
      .then(
        (result) => this.move("completed", { result }),
        ({ message }) => this.move("failed", { error: { code: -32603, message } }),
      );
  }

  move(status, detail) {
    if (!["working", "input_required"].includes(this.head.status)) return;
    Object.assign(this.head, { status, lastUpdatedAt: new Date().toISOString() });
    this.detail = detail;
  }

  #ask(inputRequests) {
    this.move("input_required", { inputRequests });
    return new Promise((resolve) => (this.#answered = resolve));
  }

  answer(responses) {
    const open = this.detail?.inputRequests;
    if (!open) return;
    for (const key of Object.keys(responses).filter((key) => key in open)) {
      this.#answers[key] = responses[key];
      delete open[key];
    }
    if (Object.keys(open).length > 0) return;
    this.move("working");
    this.#answered(this.#answers);
  }
}

const holdsTasks = (params) => extension in (params._meta?.["io.modelcontextprotocol/clientCapabilities"]?.extensions ?? {});

function requireTasks(params) {
  if (holdsTasks(params)) return;
  const data = { requiredCapabilities: { extensions: { [extension]: {} } } };
  throw new Refusal(-32021, "This needs the tasks extension", { status: 400, data });
}

function taskOf(params) {
  requireTasks(params);
  if (!tasks.has(params.taskId)) throw new Refusal(-32602, "No such task");
  return tasks.get(params.taskId);
}

const uncached = { ttlMs: 0, cacheScope: "private" };
const methods = {
  "server/discover": () => ({
    ...uncached,
    supportedVersions: ["2026-07-28"],
    capabilities: { tools: {}, extensions: { [extension]: {} } },
    _meta: { "io.modelcontextprotocol/serverInfo": { name: "jobs", version: "1.0.0" } },
  }),
  "tools/list": () => ({
    ...uncached,
    tools: Object.keys(tools).map((name) => ({ name, description: `The suite's ${name}.`, inputSchema: { type: "object" } })),
  }),
  "tools/call"(params) {
    const tool = tools[params.name];
    if (!tool) throw new Refusal(-32602, "No such tool");
    if (tool.task === "required") requireTasks(params);
    if (!tool.task || !holdsTasks(params)) return tool.run(params.arguments);
    const answer = params.inputResponses?.user_name;
    if (tool.first && !answer) return { resultType: "input_required", inputRequests: { user_name: tool.first }, requestState: "asked" };
    return { resultType: "task", ...new Task((ask) => tool.run(params.arguments, { ask, answer })).head };
  },
  "tasks/get": (params) => ({ ...taskOf(params).head, ...taskOf(params).detail }),
  "tasks/update": (params) => taskOf(params).answer(params.inputResponses),
  "tasks/cancel": (params) => taskOf(params).move("cancelled"),
};

const app = express().post("/mcp", express.json(), async (request, response) => {
  const { id, method, params = {} } = request.body;
  try {
    if (!methods[method]) throw new Refusal(-32601, "No such method", { status: 404 });
    if (request.get("Mcp-Method") !== method || request.get("Mcp-Name") !== (params.name ?? params.taskId)) {
      throw new Refusal(-32020, "The headers do not match the body", { status: 400 });
    }
    response.json({ jsonrpc: "2.0", id, result: { resultType: "complete", ...(await methods[method](params)) } });
  } catch (refusal) {
    if (!(refusal instanceof Refusal)) throw refusal;
    response.status(refusal.status).json({ jsonrpc: "2.0", id, error: refusal.error });
  }
});
const server = app.listen(0, "127.0.0.1", () => console.log(`listening at http://127.0.0.1:${server.address().port}/mcp`));
