// What to paste into each host.

import { get } from "./api.js";
import { copyButton, h, problemNote, replace, textBlock } from "./dom.js";

function snippet(where, text) {
  const block = textBlock(where, text);
  return h("div.stack", h("div.row", h("p", where), copyButton("this text", text, block)), block);
}

export function connectView(signal) {
  const upstream = h("select"), hosts = h("div.row", { role: "group", "aria-label": "Host" });
  const steps = h("div.stack"), card = h("div"), token = h("p.note.wait"), problem = problemNote();
  let chosen = 0;

  async function load() {
    const base = new URL("..", location).href.replace(/\/$/, "");
    const connection = await get("hosts", { upstream: upstream.value, base }, signal);
    const choose = (at) => {
      chosen = at;
      [...hosts.children].forEach((button, i) => (button.ariaPressed = String(i === at)));
      replace(steps, connection.hosts[at].steps.map(({ where, text }) => snippet(where, text)));
    };
    replace(hosts, connection.hosts.map(({ host }, at) => h("button", { type: "button", onclick: () => choose(at) }, host)));
    choose(chosen);
    replace(card, snippet(`Give it the Agent Card of ${upstream.value || "all the MCP servers as one agent"}.`, connection.card));
    token.textContent = connection.placeholder ? `Callers need a token here. Put theirs in place of ${connection.placeholder}.` : "";
  }

  async function open() {
    const all = await get("upstreams", {}, signal);
    replace(upstream,
      (all.length === 0 || all.some(({ kind }) => kind === "agent")) && h("option", { value: "" }, "All agents, or for A2A all servers"),
      all.map(({ name }) => h("option", { value: name }, `Only ${name}`)));
    await load();
  }

  const report = (error) => (problem.textContent = error.message);
  upstream.onchange = () => load().catch(report);
  return {
    element: h("div.stack.connect", h("h1", "Connect"), h("label", "What to offer", upstream), problem, token,
      h("section.card.stack", h("h2", "An MCP host"), hosts, steps),
      h("section.card.stack", h("h2", "An A2A client"), card)),
    open: () => open().catch(report),
  };
}
