// Calls any tool as the operator, and follows the task that it makes.

import { get, post, upstreamPath } from "./api.js";
import { taskDetail } from "./detail.js";
import { action, h, problemNote, replace } from "./dom.js";
import { flawIn, indent, jsonBlock, objectOf } from "./json.js";
import { claimsOf } from "./upstreams.js";

export function tryView(signal) {
  const upstream = h("select", { required: true }), skill = h("select", { required: true }), problem = problemNote();
  const about = h("div.stack"), schema = h("div");
  const input = h("textarea", { rows: 9, spellcheck: "false", required: true });
  const outcome = h("div", h("p.card.empty", "The call is a real one, made in your name. Its task appears here, with any question that it asks."));
  let tools = [], following;

  function showTool() {
    const tool = tools.find((one) => one.skill === skill.value);
    replace(about, tool && [h("p.quiet.words", tool.description), claimsOf(tool).some(Boolean) && h("div.row", claimsOf(tool))]);
    replace(schema, tool?.schema && h("details", h("summary.quiet", "Schema"), jsonBlock("Schema", tool.schema)));
    input.value = tool ? indent(tool.example) : "";
    problem.textContent = tool ? "" : "There is no tool to try here. The overview says how each upstream is doing.";
  }

  async function showUpstream(wanted) {
    const name = upstream.value;
    replace(skill);
    const found = name ? await get(`${upstreamPath(name)}/tools`, {}, signal) : [];
    if (name !== upstream.value) return;
    tools = found;
    replace(skill, tools.map((tool) => h("option", { value: tool.skill, selected: tool.skill === wanted }, tool.skill)));
    showTool();
  }

  async function showUpstreams(name, wanted) {
    const all = await get("upstreams", {}, signal);
    name ??= all.find(({ up }) => up)?.name;
    replace(upstream, all.map((one) => h("option", { value: one.name, selected: one.name === name }, one.up ? one.name : `${one.name} (down)`)));
    await showUpstream(wanted);
  }

  const run = action(problem, async () => {
    const flaw = flawIn(input.value);
    if (flaw) throw new Error(`The arguments are not JSON: ${flaw}`);
    const task = await post(`${upstreamPath(upstream.value)}/calls`, objectOf([["skill", JSON.stringify(skill.value)], ["arguments", input.value]]));
    following?.abort();
    following = new AbortController();
    replace(outcome, taskDetail(AbortSignal.any([signal, following.signal]), task.id));
  });

  const report = (error) => (problem.textContent = error.message);
  const button = h("button.primary", "Run");
  const form = h("form.card.stack", { onsubmit: run },
    h("label", "Agent or server", upstream), h("label", "Tool", skill), about,
    h("label", "Arguments", input), schema, problem, h("div.row", button, h("span.quiet", "or Ctrl+Enter")));
  upstream.onchange = () => showUpstream().catch(report);
  skill.onchange = showTool;
  input.onkeydown = ({ key, ctrlKey, metaKey }) => {
    if (key === "Enter" && (ctrlKey || metaKey)) form.requestSubmit(button);
  };
  return {
    element: h("div.stack", h("h1", "Try a tool"), h("div.split", form, outcome)),
    open: (name, wanted) => showUpstreams(name, wanted).catch(report),
  };
}
