// An ordinary A2A client on @a2a-js/sdk, which knows none of the bridge's extensions.
import { randomUUID } from "node:crypto";
import { AgentCard, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

function request(parts, members, options) {
  return SendMessageRequest.fromJSON({ message: { messageId: randomUUID(), role: "ROLE_USER", parts, ...members }, ...options });
}

// connect returns a caller of the agent at a base URL. What it returns is in A2A's JSON form.
export async function connect(url) {
  const client = await new ClientFactory().createFromUrl(`${url}/.well-known/agent-card.json`, "");
  const send = async (...args) => Task.toJSON(await client.sendMessage(request(...args)));
  return {
    card: AgentCard.toJSON(await client.getAgentCard()),
    send,
    call: (skillId, data = {}, options) => send([{ data }], { metadata: { skillId } }, options),
    reply: (task, part) => send([part], { taskId: task.id, contextId: task.contextId }),
    get: async (id) => Task.toJSON(await client.getTask({ id })),
    cancel: async (id) => Task.toJSON(await client.cancelTask({ id })),
    stream(skillId, data) {
      return Array.fromAsync(client.sendMessageStream(request([{ data }], { metadata: { skillId } })), StreamResponse.toJSON);
    },
  };
}

export const stateOf = (task) => task.status.state.replace("TASK_STATE_", "");
export const partsOf = (task) => (task.artifacts ?? []).flatMap((artifact) => artifact.parts);
export const textOf = (parts) => parts.map((part) => part.text ?? "").join("");
export const answerOf = (task) => textOf(partsOf(task));
export const statusOf = (task) => textOf(task.status.message?.parts ?? []);

// progressOf returns the words of each update that says that the task is working.
export function progressOf(events) {
  const updates = events.map((event) => event.statusUpdate).filter((update) => update && stateOf(update) === "WORKING");
  return updates.map(statusOf).filter(Boolean);
}
