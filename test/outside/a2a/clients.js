// Each client of @a2a-js/sdk uses each agent of agents.js through the bridge, starting from the bridge's card.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, it } from "node:test";
import { answerOf, partsOf, progressOf, stateOf, statusOf, textOf } from "../peers/caller.js";
import * as v03 from "./sdk03.js";
import * as v10 from "./sdk10.js";

const [bridge, agents, ...names] = process.argv.slice(2);

const message = (parts, members) => ({ messageId: randomUUID(), role: "ROLE_USER", parts, ...members });
const use = (skill, ...parts) => message([{ text: skill }, ...parts]);
const chunksOf = (events) => events.map((event) => event.artifactUpdate).filter(Boolean);
// A polled agent may already be at work in its first reply, whose status then comes with the task.
const statusesOf = (events) => progressOf(events.map((event) => ({ statusUpdate: event.task ?? event.statusUpdate })));
const signal = (name, method) => fetch(`${agents}/signals/${name}`, { method });

// The protobuf of 0.3.14 has no field for a file's name, nor for the tasks that a message refers to.
const isOldProtobuf = (agent) => /v03-(rest|grpc)/.test(agent);

// readUntil returns a stream's events up to the first that matches, and leaves the stream open.
async function readUntil(stream, matches) {
  const events = [];
  do {
    const { value, done } = await stream.next();
    assert.ok(!done, `the stream ended after ${JSON.stringify(events)}`);
    events.push(value);
  } while (!matches(events.at(-1)));
  return events;
}

const scenarios = {
  async answer(client) {
    const text = 'Grüße, 世界 🌍\n"quoted" \\ <b>';
    const { task } = await client.send(use("echo", { text }));
    assert.equal(stateOf(task), "COMPLETED");
    assert.equal(answerOf(task), text);
    assert.equal(answerOf(await client.get(task.id)), text);
  },

  async "answer without a task"(client) {
    const answer = await client.send(use("greet"));
    assert.equal(textOf(answer.message.parts), "Hello");
    assert.ok(answer.message.contextId);
  },

  // The agent holds back its second chunk until the first has come all the way.
  async stream(client) {
    const key = randomUUID();
    const stream = client.stream(use("count", { text: key }));
    const events = await readUntil(stream, (event) => event.artifactUpdate);
    const joined = client.subscribe(events[0].task.id);
    const { task } = (await joined.next()).value;
    await signal(key, "POST");
    events.push(...(await Array.fromAsync(stream)));

    assert.deepEqual(statusesOf(events), ["Counting"]);
    assert.deepEqual(chunksOf(events).map((chunk) => [textOf(chunk.artifact.parts), Boolean(chunk.append)]), [["one ", false], ["two", true]]);
    assert.equal(stateOf(events.at(-1).statusUpdate), "COMPLETED");

    const later = await Array.fromAsync(joined);
    assert.equal(answerOf(task) + textOf(chunksOf(later).flatMap((chunk) => chunk.artifact.parts)), "one two");
    assert.equal(stateOf(later.at(-1).statusUpdate), "COMPLETED");
  },

  async data(client, agent) {
    const data = { seats: [1, 2.5, "3C"], window: true, meal: { kind: "" }, note: null };
    // On gRPC, 0.3.14 itself reads null as 0.
    if (agent.startsWith("v03-grpc")) delete data.note;
    const { task } = await client.send(use("echo", { data }));
    assert.deepEqual(partsOf(task).map((part) => part.data), [data]);
  },

  async file(client, agent) {
    const bytes = { raw: Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)).toString("base64"), mediaType: "application/octet-stream" };
    const link = { url: "https://files.test/ticket.pdf", mediaType: "application/pdf" };
    const named = isOldProtobuf(agent) ? {} : { filename: "ticket" };
    const files = [{ ...bytes, ...named }, { ...link, ...named }];
    const { task } = await client.send(use("echo", ...files));
    assert.deepEqual(partsOf(task), files);
  },

  async question(client) {
    const { task: asked } = await client.send(use("ask"));
    assert.deepEqual([stateOf(asked), statusOf(asked)], ["INPUT_REQUIRED", "Which seat?"]);
    const { task: done } = await client.send(message([{ text: "3C" }], { taskId: asked.id, contextId: asked.contextId }));
    assert.deepEqual([done.id, stateOf(done), answerOf(done)], [asked.id, "COMPLETED", "3C"]);
  },

  async reference(client, agent, test) {
    if (isOldProtobuf(agent)) return test.skip("the agent's wire has no referenceTaskIds");
    const { task: earlier } = await client.send(use("echo", { text: "3C" }));
    const { task } = await client.send({ ...use("recall"), referenceTaskIds: [earlier.id] });
    assert.equal(answerOf(task), "3C");
  },

  async cancel(client) {
    const key = randomUUID();
    const stream = client.stream(use("wait", { text: key }));
    const [{ task }] = await readUntil(stream, (event) => statusesOf([event]).length > 0);
    assert.equal(stateOf(await client.cancel(task.id)), "CANCELED");
    assert.equal(stateOf((await Array.fromAsync(stream)).at(-1).statusUpdate), "CANCELED");
    await signal(key, "GET");
  },

  async failure(client) {
    const { task } = await client.send(use("fail"));
    assert.deepEqual([stateOf(task), statusOf(task)], ["FAILED", "No seats are left"]);
    await assert.rejects(client.cancel(task.id), { name: /TaskNotCancelable/ });
    await assert.rejects(client.get("missing"), { name: /TaskNotFound/ });
  },
};

function describePair(version, sdk, binding, agent) {
  describe(`${version} on ${binding} to ${agent}`, { concurrency: true, timeout: 90_000 }, async () => {
    const client = await sdk.connect(`${bridge}/a2a/${agent}/.well-known/agent-card.json`, binding);
    for (const [name, run] of Object.entries(scenarios)) it(name, (test) => run(client, agent, test));
  });
}

for (const agent of names) {
  for (const binding of ["JSONRPC", "HTTP+JSON", "GRPC"]) describePair("1.3.0", v10, binding, agent);
  describePair("0.3.14", v03, "JSONRPC", agent);
  describePair("1.3.0", v10, "JSONRPC", `${agent}-polled`);
}
