// @a2a-js/sdk 1.3.0, behind the functions that agents.js and clients.js use with either version.
// What goes in and comes out is in A2A 1.0's JSON form.
import { AgentCard, Message, SendMessageRequest, StreamResponse, Task } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";

export * as http from "@a2a-js/sdk/server/express";
export * as grpc from "@a2a-js/sdk/server/grpc";

export function requestHandler(card, url, protocolBinding, agent) {
  const supportedInterfaces = [{ url, protocolBinding, protocolVersion: "1.0" }];
  const publisher = (bus) => (event) => {
    const { $case, value } = StreamResponse.fromJSON(event).payload;
    bus.publish(AgentEvent[$case](value));
  };
  return new DefaultRequestHandler(AgentCard.fromJSON({ ...card, supportedInterfaces }), new InMemoryTaskStore(), {
    async execute({ taskId, contextId, task, userMessage, referenceTasks = [] }, bus) {
      const turn = { task: task && Task.toJSON(task), message: Message.toJSON(userMessage), references: referenceTasks.map(Task.toJSON) };
      await agent.execute({ taskId, contextId, ...turn }, publisher(bus));
      bus.finished();
    },
    cancelTask: async (taskId, bus) => agent.cancel(taskId, publisher(bus)),
  });
}

const transports = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory, GRPC: GrpcTransportFactory };

export async function connect(cardUrl, binding) {
  const client = await new ClientFactory({ transports: [new transports[binding]()] }).createFromUrl(cardUrl, "");
  async function* events(stream) {
    for await (const event of stream) yield StreamResponse.toJSON(event);
  }
  return {
    async send(message) {
      const answer = await client.sendMessage(SendMessageRequest.fromJSON({ message }));
      return answer.messageId ? { message: Message.toJSON(answer) } : { task: Task.toJSON(answer) };
    },
    stream: (message) => events(client.sendMessageStream(SendMessageRequest.fromJSON({ message }))),
    subscribe: (id) => events(client.resubscribeTask({ id })),
    get: async (id) => Task.toJSON(await client.getTask({ id })),
    cancel: async (id) => Task.toJSON(await client.cancelTask({ id })),
  };
}
