// An @a2a-js/sdk client uses @modelcontextprotocol/server-filesystem through the bridge.
import assert from "node:assert/strict";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { it } from "node:test";
import { answerOf, connect, partsOf, stateOf, statusOf } from "./caller.js";

const [url, folder] = process.argv.slice(2);
const files = await connect(`${url}/a2a/files`);
const notes = join(folder, "notes.txt");
const content = 'Grüße, 世界 🌍\n"quoted" \\ <b>\n';
writeFileSync(notes, content);

it("reads a real file", async () => {
  const task = await files.call("read_text_file", { path: notes });
  assert.equal(stateOf(task), "COMPLETED");
  assert.equal(answerOf(task), content);
  assert.deepEqual(partsOf(task).at(-1).data, { content });
  assert.equal(answerOf(await files.get(task.id)), content);
});

it("reads it through the agent of all servers, with only text and the card's example", async () => {
  const all = await connect(url);
  const example = JSON.parse(all.card.skills.find((skill) => skill.id === "files__read_text_file").examples[0]);
  example.arguments.path = notes;
  assert.equal(answerOf(await all.send([{ text: JSON.stringify(example) }])), content);
});

it("gets the server's reason for a missing file", async () => {
  const task = await files.call("read_text_file", { path: join(folder, "missing.txt") });
  assert.equal(stateOf(task), "FAILED");
  assert.match(statusOf(task), /ENOENT/);
});

it("is told which argument is wrong", () => assert.rejects(files.call("read_text_file", { path: 7 }), /path/));

it("writes a file only once that is confirmed", async () => {
  const path = join(folder, "approved.txt");
  const asked = await files.call("write_file", { path, content });
  assert.equal(stateOf(asked), "INPUT_REQUIRED");
  assert.match(statusOf(asked), /write_file[^]*approved\.txt/);
  assert.ok(!existsSync(path));
  assert.equal(stateOf(await files.reply(asked, { text: "yes" })), "COMPLETED");
  assert.equal(readFileSync(path, "utf8"), content);
});

it("writes nothing if the confirmation is refused", async () => {
  const path = join(folder, "refused.txt");
  const asked = await files.call("write_file", { path, content });
  assert.equal(stateOf(await files.reply(asked, { data: { approved: false } })), "REJECTED");
  assert.ok(!existsSync(path));
});
