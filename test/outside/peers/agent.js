// A travel agent on @a2a-js/sdk.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { UserBuilder, agentCardHandler, jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";

const gates = new Map();

// gate returns a promise that a test resolves with POST /release/NAME.
function gate(name) {
  if (!gates.has(name)) gates.set(name, Promise.withResolvers());
  return gates.get(name);
}

const textOf = (message) => message.parts.map((part) => part.content.value).join("");

const skills = {
  quote: (turn) => turn.finish(`${turn.text} costs 120 euros`),
  async search(turn) {
    turn.status("WORKING", "Asking airlines");
    turn.status("WORKING", "Comparing fares");
    await gate(turn.text).promise;
    turn.finish("Found 3 flights");
  },
  book(turn) {
    if (turn.resumed) turn.finish(`Booked seat ${turn.text}`);
    else turn.status("INPUT_REQUIRED", "Which seat?");
  },
  refund: (turn) => turn.status("FAILED", "The fare is not refundable"),
};

const executor = {
  async execute({ taskId, contextId, task, userMessage }, bus) {
    const started = { id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" }, metadata: userMessage.metadata };
    const current = task ?? Task.fromJSON(started);
    bus.publish(AgentEvent.task(current));
    const status = (state, text) => {
      const message = text && { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
      const update = { taskId, contextId, status: { state: `TASK_STATE_${state}`, message } };
      bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update)));
    };
    const finish = (text) => {
      const update = { taskId, contextId, artifact: { artifactId: "answer", parts: [{ text }] }, lastChunk: true };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(update)));
      status("COMPLETED");
    };
    await skills[current.metadata.skillId]({ text: textOf(userMessage), resumed: Boolean(task), status, finish });
    bus.finished();
  },
  async cancelTask() {
    throw new Error("this agent cancels nothing");
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;

const card = AgentCard.fromJSON({
  name: "Travel",
  description: "Finds and books flights.",
  version: "1.0.0",
  supportedInterfaces: [{ url: `${url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: Object.keys(skills).map((id) => ({ id, name: id, description: `Use it to ${id} a flight.`, tags: ["travel"] })),
});
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
app.post("/release/:name", (request, response) => {
  gate(request.params.name).resolve();
  response.end();
});
console.log(`listening at ${url}`);
