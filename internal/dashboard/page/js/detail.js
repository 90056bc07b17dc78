// One task: its question or result, its timeline, and how each protocol sees it.

import { get, post, taskPath } from "./api.js";
import { approvalForm } from "./approvals.js";
import { action, copyButton, h, problemNote, replace, sync, syncOne, textBlock } from "./dom.js";
import { flawIn, jsonBlock } from "./json.js";
import { keepFresh, onStream } from "./live.js";
import { questionForm } from "./question.js";
import { ago, duration, isApproval, isOver, statePill, targetOf, toneOf } from "./words.js";

const longestResult = 20_000;

function heading(task) {
  const problem = problemNote();
  const fact = (name, value) => value && h("div", h("dt", name), h("dd", value));
  return h("div.stack",
    h("div.row", h("h2", targetOf(task)), statePill(task),
      !isOver(task) && h("button.push", { type: "button", onclick: action(problem, () => post(`${taskPath(task.id)}/cancel`)) }, "Cancel task")),
    problem,
    h("dl.facts", fact("Task", h("code", task.id)), fact("Caller", task.caller), fact("Started", ago(task.created))));
}

function stepRow({ what, text, count, offset }) {
  const names = { message: "message", artifact: count ? `${count.toLocaleString()} chunks` : "artifact", skipped: `${count} more steps` };
  return h(`li.${what in names ? "accent" : toneOf(what)}`,
    h("strong", names[what] ?? what), h("span.words.quiet", text), h("time.quiet", `+${duration(offset)}`));
}

function view([title, text]) {
  const block = jsonBlock(title, text);
  return h("section.stack.protocol", h("div.row", h("h3", title), copyButton(title, text, block)), block);
}

function resultBlock(text) {
  const shown = text.length > longestResult ? `${text.slice(0, longestResult)}…` : text;
  return h("section.stack", h("h3", "Result"), flawIn(text) ? textBlock("Result", shown) : jsonBlock("Result", text));
}

const ask = (task) => (isApproval(task) ? h("div.question.approval.stack", h("h3", "Run this call?"), approvalForm(task)) : questionForm(task));

/** Returns a card that follows a task until it is over, or signal ends. */
export function taskDetail(signal, id) {
  const head = h("div"), question = h("div"), result = h("div"), timeline = h("ol.timeline"), views = h("div.columns");
  const card = h("article.card.stack.wide", { "aria-label": "Task", hidden: true }, head, question, result, h("section.stack", h("h3", "Timeline"), timeline), views);
  const over = new AbortController(), following = AbortSignal.any([signal, over.signal]);

  function show(task) {
    const { state, upstream, skill, caller, created } = task;
    const brief = { id, state, upstream, skill, caller, created, question: task.question };
    syncOne(head, brief, heading);
    syncOne(question, task.question && brief, ask);
    syncOne(result, task.result, resultBlock);
    const steps = task.timeline.map((step, id) => ({ ...step, id, offset: Math.max(0, new Date(step.at) - new Date(created)) }));
    sync(timeline, steps, stepRow);
    sync(views, [["As MCP", task.mcp], ["As A2A", task.a2a]], view, ([title]) => title);
    if (isOver(task)) over.abort();
  }

  const refresh = keepFresh(following, async () => {
    try {
      show(await get(taskPath(id), {}, following));
    } catch (error) {
      if (error.status !== 404) throw error;
      replace(card, h("p.empty", error.message));
      over.abort();
    }
    card.hidden = false;
  });
  onStream(following, `${taskPath(id)}/steps`, refresh);
  return card;
}
