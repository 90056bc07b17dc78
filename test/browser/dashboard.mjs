// Uses the dashboard as an operator would. It is run by browser_test.go, in test/outside.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createRequire } from "node:module";
import { after, afterEach, test } from "node:test";

const { chromium } = createRequire(`${process.cwd()}/`)("playwright-core");
const { BRIDGE_URL: url, BRIDGE_TOKEN: token, CHROMIUM: executablePath, SCREENSHOTS: screenshots } = process.env;
const bigNumber = "9007199254740993";

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic", "--disable-background-networking"] });
const context = await browser.newContext({ viewport: { width: 1280, height: 860 }, permissions: ["clipboard-read", "clipboard-write"] });
const page = await context.newPage();
after(() => browser.close());

const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("console", (line) => line.type() === "error" && !line.text().startsWith("Failed to load resource") && faults.push(line.text()));
page.on("request", (request) => {
  const sent = request.url().split("#")[0];
  if (!sent.startsWith(`${url}/ui`) || sent.includes(token)) faults.push(`a request for ${sent}`);
});
afterEach(async () => {
  assert.deepEqual(faults.splice(0), []);
  assert.equal(await page.locator("main img").count(), 0, "a peer's text became markup");
});

const see = (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor();
const button = (name, within = page) => within.getByRole("button", { name, exact: true });
const block = (name) => page.getByRole("group", { name, exact: true });
const taskCard = page.getByRole("article", { name: "Task", exact: true });

async function tabTo(target) {
  await target.waitFor();
  for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
    assert.ok(presses < 60, "Tab does not reach it");
    await page.keyboard.press("Tab");
  }
}

/** Checks that the view fits a wide and a narrow window, in both themes. */
async function look(name) {
  for (const [look, colorScheme, width] of [["dark", "dark", 1280], ["narrow", "light", 375], ["light", "light", 1280]]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 860 });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, `${name} overflows`);
    if (screenshots) await page.screenshot({ path: `${screenshots}/${name}-${look}.png`, fullPage: true });
  }
}

/** Calls one of the server's tools as an A2A client. */
async function send(skill, data) {
  const response = await fetch(`${url}/a2a/desk/message:send`, {
    method: "POST", headers: { "Content-Type": "application/json", "A2A-Version": "1.0" },
    body: `{"message":{"messageId":"${randomUUID()}","role":"ROLE_USER","metadata":{"skillId":"${skill}"},"parts":[{"data":${data}}]}}`,
  });
  return (await response.json()).task.id;
}

async function openTool(upstream, skill) {
  await page.goto(`${url}/ui/#overview`);
  await page.getByRole("heading", { name: "Overview" }).waitFor(); // Or the last tool's form might still be there.
  await page.goto(`${url}/ui/#try/${upstream}/${skill}`);
  await page.waitForFunction(() => document.querySelector("textarea")?.value);
}

test("a stranger gets the sign-in, where a wrong token is refused and the right one works", async () => {
  await page.goto(`${url}/ui`);
  await page.getByLabel("operator's token").fill("wrong");
  await page.keyboard.press("Enter");
  await see(/token/, page.getByRole("alert"));
  await look("sign-in");
  await page.getByLabel("operator's token").fill(token);
  await page.keyboard.press("Enter");
  await button("Sign out").click();
  await button("Sign in").waitFor();
  await page.reload();
  await button("Sign in").waitFor();
});

test("the link signs in for good, and its token leaves the address bar", async () => {
  await page.goto("about:blank");
  await page.goto(`${url}/ui#token=${token}`);
  await see("No tasks.");
  assert.equal(page.url(), `${url}/ui/#overview`);
  await page.reload();
  await see("2 of 3 up");
});

test("upstreams show their health, warnings and tools", async () => {
  await see(/A2A 1.0 on JSON-RPC → \d+ tools at \/mcp/);
  await page.locator("summary", { hasText: "gone" }).click();
  await see("no-such-program", page.locator("details .note"));
  await tabTo(page.locator("summary", { hasText: "desk" }));
  await page.keyboard.press("Enter");
  await see('deny: "misspelt" matches no tool');
  await see("desk__order");
  await see("<img src=x> Takes an order.");
  await look("upstreams");
  await page.reload();
});

test("approvals appear as they come, exactly as sent, and are answered by keyboard or mouse", async () => {
  await see("No tasks.");
  const approved = await send("echo", `{"message":"approved","account":${bigNumber},"2":"<img src=x>\u202e","1":[1.0,{}]}`);
  await send("echo", '{"message":"denied"}');
  const card = (text) => page.getByRole("article").filter({ hasText: `"${text}"` });
  await card("denied").waitFor();
  assert.equal(await card("approved").locator("pre").textContent(),
    `{\n  "message": "approved",\n  "account": ${bigNumber},\n  "2": "<img src=x>\\u202e",\n  "1": [\n    1.0,\n    {}\n  ]\n}`);
  assert.equal(await page.title(), "(2) bridge");
  await look("overview");

  await tabTo(button("Approve", card("approved")));
  await page.keyboard.press("Enter");
  await card("approved").waitFor({ state: "detached" });
  await button("Deny").click();
  await card("denied").waitFor({ state: "detached" }); // The rows below it move when it goes.
  await see("rejected");

  await page.locator(`a[href="#tasks/${approved}"]`).click();
  await see("completed", taskCard);
  for (const view of ["As MCP", "As A2A"]) assert.match(await block(view).textContent(), new RegExp(`"account": ${bigNumber}`));
  await look("task");
});

test("the list of tasks is live, and can be filtered", async () => {
  await page.getByRole("link", { name: "Tasks", exact: true }).click();
  await see("rejected", page.locator(".task-list"));
  await send("fail", '{"message":"<img src=x>"}');
  await see("desk / fail");
  await page.getByLabel("State").selectOption("rejected");
  await page.waitForFunction(() => document.querySelectorAll(".task-row").length === 1);
  await page.goto(`${url}/ui/#tasks/${randomUUID()}`);
  await see("there is no task");
});

test("a tool runs from its example, and bad arguments say why they can't", async () => {
  await openTool("desk", "answer");
  await button("Run").click();
  await see("answer to ", block("Result"));
  for (const [text, cause] of [["{", "not JSON"], ['{"message": 7}', /message.*string/]]) {
    await page.getByLabel("Arguments").fill(text);
    await page.keyboard.press("Control+Enter");
    await see(cause, page.getByRole("alert"));
  }
});

test("a server's form keeps what is typed while the page refreshes, and sends it exactly", async () => {
  await openTool("desk", "order");
  await button("Run").click();
  await page.getByLabel("Account").fill(bigNumber);
  await page.getByLabel("Size").selectOption("Large");
  await page.getByLabel("Extras").selectOption(["lid", "straw"]);
  await page.getByLabel("Urgent").check();
  await page.waitForResponse(/api\/tasks\/[\w-]+\?/);
  await look("try");
  await button("Answer").click();
  await see("<img src=x> ordered", block("Result"));
  await see(`{"account":${bigNumber},"size":"l","extras":["lid","straw"],"urgent":true}`, page.locator(".timeline"));
});

test("an agent's questions are answered in turn", async () => {
  await openTool("helper", "ask_twice");
  await button("Run").click();
  for (const [question, answer] of [["Your name?", "Ada"], ["Your town?", "Leeds"]]) {
    await see(question, page.getByRole("form", { name: "Question" }));
    await page.getByLabel("Your answer").fill(answer);
    await page.keyboard.press("Enter");
  }
  await see("hello Ada of Leeds", block("Result"));
});

test("a working task is cancelled", async () => {
  await openTool("helper", "slow");
  await button("Run").click();
  await see("working", page.locator(".timeline"));
  await button("Cancel task").click();
  await see("canceled", page.locator(".timeline"));
});

test("the charts show those calls", async () => {
  await page.getByRole("link", { name: "Overview" }).click();
  await see(/\d m?s$/, page.locator(".figure"));
  assert.ok((await page.getByRole("img", { name: "Call rate" }).locator(".area").evaluate((path) => path.getBBox().height)) > 0);
});

test("each host's snippet can be copied", async () => {
  await page.getByRole("link", { name: "Connect" }).click();
  await see(`claude mcp add --transport http bridge ${url}/mcp`);
  await page.getByLabel("What to offer").selectOption("desk");
  await see(`${url}/mcp/desk`); // The buttons are made anew with it.
  await button("VS Code").click();
  await see(`"url": "${url}/mcp/desk"`);
  await button("Copy this text").first().click();
  await see("Copied.");
  assert.deepEqual(JSON.parse(await page.evaluate(() => navigator.clipboard.readText())), { servers: { desk: { type: "http", url: `${url}/mcp/desk` } } });
  await button("Claude Desktop").click();
  await look("connect");
});

test("a chosen theme outlasts a reload", async () => {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await button("Use the dark theme").click();
  await page.reload();
  await button("Use the light theme").waitFor();
  assert.notEqual(await background(), light);
});

test("the page says when the bridge is out of reach, and when the session has ended", async () => {
  await button("Sign out").waitFor(); // A page that is cut off while it loads shows the sign-in.
  await context.setOffline(true);
  await page.getByRole("link", { name: "Overview" }).click();
  await see("The bridge cannot be reached.");
  await context.setOffline(false);
  await page.getByRole("link", { name: "Tasks", exact: true }).click();
  await page.getByText("The bridge cannot be reached.").waitFor({ state: "hidden" });
  await context.clearCookies();
  await page.evaluate(() => (location.hash = "overview"));
  await see("Your session has ended.");
});
