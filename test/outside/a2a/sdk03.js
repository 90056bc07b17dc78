// @a2a-js/sdk 0.3.14, behind the same functions as sdk10.js, with the same JSON form outside.
import { ClientFactory } from "a2a-js-sdk-0.3/client";
import { DefaultRequestHandler, InMemoryTaskStore } from "a2a-js-sdk-0.3/server";

export * as http from "a2a-js-sdk-0.3/server/express";
export * as grpc from "a2a-js-sdk-0.3/server/grpc";

const defined = (members) => JSON.parse(JSON.stringify(members));

const to03 = {
  part({ text, data, raw, url, filename, mediaType }) {
    if (text !== undefined) return { kind: "text", text };
    if (data !== undefined) return { kind: "data", data };
    return { kind: "file", file: defined({ bytes: raw, uri: url, name: filename, mimeType: mediaType }) };
  },
  message: (message) => message && { ...message, kind: "message", role: message.role.slice("ROLE_".length).toLowerCase(), parts: message.parts.map(to03.part) },
  status: (status) => ({ ...status, state: status.state.slice("TASK_STATE_".length).toLowerCase().replace("_", "-"), message: to03.message(status.message) }),
  artifact: (artifact) => ({ ...artifact, parts: artifact.parts.map(to03.part) }),
  task: (task) => ({ ...task, kind: "task", status: to03.status(task.status), history: task.history?.map(to03.message) }),
  statusUpdate: (update) => ({ ...update, kind: "status-update", status: to03.status(update.status), final: !update.status.state.endsWith("WORKING") }),
  artifactUpdate: (update) => ({ ...update, kind: "artifact-update", artifact: to03.artifact(update.artifact) }),
};

const from03 = {
  part: ({ kind, text, data, file }) =>
    defined({ text: { text }, data: { data }, file: { raw: file?.bytes, url: file?.uri, filename: file?.name, mediaType: file?.mimeType } }[kind]),
  message: (message) => message && { ...message, role: `ROLE_${message.role.toUpperCase()}`, parts: message.parts.map(from03.part) },
  status: (status) => ({ ...status, state: `TASK_STATE_${status.state.toUpperCase().replace("-", "_")}`, message: from03.message(status.message) }),
  artifact: (artifact) => ({ ...artifact, parts: artifact.parts.map(from03.part) }),
  task: (task) => ({ ...task, status: from03.status(task.status), artifacts: task.artifacts?.map(from03.artifact), history: task.history?.map(from03.message) }),
  event: (event) =>
    ({
      message: () => ({ message: from03.message(event) }),
      task: () => ({ task: from03.task(event) }),
      "status-update": () => ({ statusUpdate: { ...event, status: from03.status(event.status) } }),
      "artifact-update": () => ({ artifactUpdate: { ...event, artifact: from03.artifact(event.artifact) } }),
    })[event.kind](),
};

export function requestHandler(card, url, preferredTransport, agent) {
  const publisher = (bus) => (event) => {
    const [[kind, value]] = Object.entries(event);
    bus.publish(to03[kind](value));
  };
  return new DefaultRequestHandler({ ...card, url, preferredTransport, protocolVersion: "0.3.0" }, new InMemoryTaskStore(), {
    async execute({ taskId, contextId, task, userMessage, referenceTasks = [] }, bus) {
      const turn = { task: task && from03.task(task), message: from03.message(userMessage), references: referenceTasks.map(from03.task) };
      await agent.execute({ taskId, contextId, ...turn }, publisher(bus));
      bus.finished();
    },
    cancelTask: async (taskId, bus) => agent.cancel(taskId, publisher(bus)),
  });
}

// The client is left to choose its transport, as it is in most programs.
export async function connect(cardUrl) {
  const client = await new ClientFactory().createFromUrl(cardUrl, "");
  async function* events(stream) {
    for await (const event of stream) yield from03.event(event);
  }
  return {
    send: async (message) => from03.event(await client.sendMessage({ message: to03.message(message) })),
    stream: (message) => events(client.sendMessageStream({ message: to03.message(message) })),
    subscribe: (id) => events(client.resubscribeTask({ id })),
    get: async (id) => from03.task(await client.getTask({ id })),
    cancel: async (id) => from03.task(await client.cancelTask({ id })),
  };
}
