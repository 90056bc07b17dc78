// One agent on each version and binding of @a2a-js/sdk, at /VERSION-BINDING. A message's first part names the skill.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { promisify } from "node:util";
import { Server, ServerCredentials } from "@grpc/grpc-js";
import express from "express";
import * as v03 from "./sdk03.js";
import * as v10 from "./sdk10.js";

const signals = new Map();

// signal is raised by POST /signals/NAME and awaited by GET, so that a test and an agent can wait for each other.
function signal(name) {
  if (!signals.has(name)) signals.set(name, Promise.withResolvers());
  return signals.get(name);
}

const say = (text) => ({ messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text }] });

const skills = {
  echo(turn) {
    turn.artifact(turn.parts);
    turn.status("COMPLETED");
  },
  recall: (turn) => skills.echo({ ...turn, parts: turn.references.flatMap((task) => task.artifacts[0].parts) }),
  async count(turn) {
    turn.status("WORKING", "Counting");
    turn.artifact([{ text: "one " }]);
    await signal(turn.parts[0].text).promise;
    turn.artifact([{ text: "two" }], { append: true, lastChunk: true });
    turn.status("COMPLETED");
  },
  ask(turn) {
    if (turn.resumed) skills.echo(turn);
    else turn.status("INPUT_REQUIRED", "Which seat?");
  },
  async wait(turn) {
    turn.status("WORKING", "Waiting");
    await signal(turn.parts[0].text).promise;
  },
  fail: (turn) => turn.status("FAILED", "No seats are left"),
};

const turns = new Map(); // the latest of each task

const agent = {
  async execute({ taskId, contextId, task, message, references }, publish) {
    if (message.parts[0].text === "greet") return publish({ message: { ...say("Hello"), contextId } });
    const status = (state, text) => ({ state: `TASK_STATE_${state}`, message: text && say(text), timestamp: new Date().toISOString() });
    const turn = {
      skill: task ? turns.get(taskId).skill : message.parts[0].text,
      parts: task ? message.parts : message.parts.slice(1),
      references,
      resumed: Boolean(task),
      status: (state, text, to = publish) => to({ statusUpdate: { taskId, contextId, status: status(state, text) } }),
      artifact: (parts, flags) => publish({ artifactUpdate: { taskId, contextId, artifact: { artifactId: "answer", parts }, ...flags } }),
    };
    turns.set(taskId, turn);
    publish({ task: task ?? { id: taskId, contextId, status: status("SUBMITTED"), history: [message] } });
    await skills[turn.skill](turn);
  },
  cancel(taskId, publish) {
    const turn = turns.get(taskId);
    turn.status("CANCELED", undefined, publish);
    signal(turn.parts[0].text).resolve();
  },
};

const card = {
  name: "Seats",
  description: "Does what a message's first part says.",
  version: "1.0.0",
  capabilities: { streaming: true },
  defaultInputModes: ["*/*"],
  defaultOutputModes: ["*/*"],
  skills: Object.keys(skills).map((id) => ({ id, name: id, description: `Use it to ${id}.`, tags: ["test"] })),
};

const app = express();
const listener = app.listen(0, "127.0.0.1");
await once(listener, "listening");
const base = `http://127.0.0.1:${listener.address().port}`;

for (const [version, sdk] of Object.entries({ v10, v03 })) {
  const userBuilder = sdk.http.UserBuilder.noAuthentication;
  function publishCard(name, url, binding) {
    const requestHandler = sdk.requestHandler(card, url, binding, agent);
    app.use(`/${name}/.well-known/agent-card.json`, sdk.http.agentCardHandler({ agentCardProvider: requestHandler }));
    return { requestHandler, userBuilder };
  }
  app.use(`/api/${version}/rpc`, sdk.http.jsonRpcHandler(publishCard(`${version}-jsonrpc`, `${base}/api/${version}/rpc`, "JSONRPC")));
  app.use(`/api/${version}/rest`, sdk.http.restHandler(publishCard(`${version}-rest`, `${base}/api/${version}/rest`, "HTTP+JSON")));

  const server = new Server();
  const port = await promisify(server.bindAsync).call(server, "127.0.0.1:0", ServerCredentials.createInsecure());
  server.addService(sdk.grpc.A2AService, sdk.grpc.grpcService(publishCard(`${version}-grpc`, `127.0.0.1:${port}`, "GRPC")));
}

app.all("/signals/:name", async (request, response) => {
  const { promise, resolve } = signal(request.params.name);
  if (request.method === "POST") resolve();
  await promise;
  response.end();
});
console.log(`listening at ${base}`);
