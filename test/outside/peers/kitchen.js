// An @a2a-js/sdk client uses kitchen_server.js through the bridge.
import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { answerOf, connect, partsOf, progressOf, stateOf, statusOf } from "./caller.js";

for (const wire of ["stdio", "http"]) {
  const kitchen = await connect(`${process.argv[2]}/a2a/${wire}`);

  describe(wire, () => {
    it("gets text and data for plain text", async () => {
      const task = await kitchen.send([{ text: "Crème brûlée" }], { metadata: { skillId: "price" } });
      assert.equal(answerOf(task), "Crème brûlée costs 12 euros");
      assert.deepEqual(partsOf(task).at(-1).data, { euros: 12 });
    });

    it("sees progress", async () => {
      const events = await kitchen.stream("cook", { dish: "Soup" });
      assert.match(progressOf(events).join("\n"), /^Chopping.*\nFrying.*$/);
      assert.equal(events.find((event) => event.artifactUpdate).artifactUpdate.artifact.parts[0].text, "Soup is ready");
    });

    it("answers a question", async () => {
      const asked = await kitchen.call("order", { dish: "Soup" });
      assert.equal(stateOf(asked), "INPUT_REQUIRED");
      assert.match(statusOf(asked), /How many portions\?/);
      assert.equal(answerOf(await kitchen.reply(asked, { text: "3" })), "Ordered 3 of Soup");
    });

    it("cancels at a question", async () => {
      const asked = await kitchen.call("order", { dish: "Soup" });
      assert.equal(stateOf(await kitchen.cancel(asked.id)), "CANCELED");
    });

    it("gets the reason for a failure", async () => {
      const task = await kitchen.call("burn");
      assert.equal(stateOf(task), "FAILED");
      assert.match(statusOf(task), /The oven is off/);
    });

    it("reads a resource", async () => {
      assert.equal(answerOf(await kitchen.call("resources_read", { uri: "kitchen://menu" })), "Soup");
    });
  });
}
