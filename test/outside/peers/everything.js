// An @a2a-js/sdk client uses @modelcontextprotocol/server-everything through the bridge.
import assert from "node:assert/strict";
import { it } from "node:test";
import { setTimeout } from "node:timers/promises";
import { answerOf, connect, partsOf, progressOf, stateOf, statusOf } from "./caller.js";

const server = await connect(`${process.argv[2]}/a2a/everything`);

it("sees each step of a long call", async () => {
  const events = await server.stream("trigger-long-running-operation", { duration: 0.3, steps: 3 });
  const progress = progressOf(events);
  assert.equal(progress.length, 3);
  progress.forEach((words, index) => assert.match(words, new RegExp(`${index + 1}\\D+3`)));
  assert.equal(stateOf(events.at(-1).statusUpdate), "COMPLETED");
});

it("gets an image as a file", async () => {
  const image = partsOf(await server.call("get-tiny-image")).find((part) => part.raw);
  assert.equal(image.mediaType, "image/png");
  assert.equal(Buffer.from(image.raw, "base64").toString("latin1", 0, 4), "\x89PNG");
});

it("gets structured content as data, and links as URLs", async () => {
  const weather = partsOf(await server.call("get-structured-content", { location: "Chicago" }));
  assert.equal(typeof weather.at(-1).data.temperature, "number");
  const links = partsOf(await server.call("get-resource-links", { count: 2 })).filter((part) => part.url);
  assert.equal(links.length, 2);
});

it("fills in a form, and is asked again if the answer does not fit", async () => {
  const asked = await server.call("trigger-elicitation-request");
  assert.equal(stateOf(asked), "INPUT_REQUIRED");
  assert.match(statusOf(asked), /Please provide inputs/);
  const again = await server.reply(asked, { data: { name: 7 } });
  assert.equal(stateOf(again), "INPUT_REQUIRED");
  const done = await server.reply(again, { data: { name: "Ada" } });
  assert.equal(stateOf(done), "COMPLETED");
  assert.match(answerOf(done), /Name: Ada/);
});

it("declines a form", async () => {
  const asked = await server.call("trigger-elicitation-request");
  assert.match(answerOf(await server.reply(asked, { text: "decline" })), /declined/);
});

it("follows a task of revision 2025-11-25", async () => {
  let task = await server.call("simulate-research-query", { topic: "bridges" }, { configuration: { returnImmediately: true } });
  assert.match(stateOf(task), /SUBMITTED|WORKING/);
  while (/SUBMITTED|WORKING/.test(stateOf(task))) task = await setTimeout(100, task.id).then(server.get);
  assert.equal(stateOf(task), "COMPLETED");
  assert.match(answerOf(task), /Research Report: bridges/);
});

it("answers such a task's question", async () => {
  const asked = await server.call("simulate-research-query", { topic: "python", ambiguous: true });
  assert.equal(stateOf(asked), "INPUT_REQUIRED");
  assert.match(answerOf(await server.reply(asked, { text: "snake" })), /Research Report: python \(snake\)/);
});

it("lists and reads resources", async () => {
  const { resources } = partsOf(await server.call("resources_list"))[0].data;
  const { uri } = resources.find((resource) => resource.name === "architecture.md");
  assert.match(answerOf(await server.call("resources_read", { uri })), /Architecture/);
  const { resourceTemplates } = partsOf(await server.call("resources_templates_list"))[0].data;
  const { uriTemplate } = resourceTemplates.find((template) => template.uriTemplate.includes("blob"));
  const [blob] = partsOf(await server.call("resources_read", { uri: uriTemplate.replace("{resourceId}", "7") }));
  assert.match(Buffer.from(blob.raw, "base64").toString(), /Resource 7/);
});

it("lists and gets prompts", async () => {
  const { prompts } = partsOf(await server.call("prompts_list"))[0].data;
  assert.ok(prompts.some((prompt) => prompt.name === "args-prompt"));
  const [message] = partsOf(await server.call("prompts_get", { name: "args-prompt", arguments: { city: "Oslo" } }));
  assert.match(message.text, /Oslo/);
  assert.equal(message.metadata.promptRole, "user");
});
