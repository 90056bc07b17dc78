// Calls that wait for a yes or a no.

import { post, taskPath } from "./api.js";
import { action, h, problemNote, sync, toast } from "./dom.js";
import { jsonBlock } from "./json.js";
import { ago, targetOf } from "./words.js";

/** Returns a call's arguments with its two buttons. The answer counts only for the question shown. */
export function approvalForm(task) {
  const problem = problemNote();
  const decide = action(problem, async ({ value }) => {
    await post(`${taskPath(task.id)}/answer`, JSON.stringify({ question: task.question.id, approve: value === "Approved" }));
    toast(`${value} ${targetOf(task)}.`);
  });
  return h("form.stack", { onsubmit: decide },
    jsonBlock("Arguments", task.question.arguments, { whole: true }),
    problem,
    h("div.row",
      h("button.primary", { value: "Approved" }, "Approve"),
      h("button", { value: "Denied" }, "Deny"),
      h("span.quiet", task.question.forOperator ? "Only an operator can answer." : "Its caller can answer too.")));
}

function approvalCard(task) {
  return h("article.card.approval.stack", { "aria-label": targetOf(task) },
    h("div.row",
      h("h2", h("a", { href: `#tasks/${task.id}` }, targetOf(task))),
      task.caller && h("span.quiet", "called by ", h("bdi", task.caller)),
      h("span.push", ago(task.changed))),
    approvalForm(task));
}

/** Returns the list of approvals, and the function that fills it. */
export function approvals() {
  const cards = h("div.stack"), more = h("p.quiet", "Older ones appear as these are answered.");
  const section = h("section.stack", { hidden: true }, h("h2", "Waiting for approval"), cards, more);
  let questions = [], settling;
  function show(list) {
    // New ones go last, and no click counts just after a card has moved under the pointer.
    const tasks = list.tasks.toReversed();
    if (questions.some((id, i) => tasks[i]?.question.id !== id)) {
      cards.classList.add("shifted");
      clearTimeout(settling);
      settling = setTimeout(() => cards.classList.remove("shifted"), 600);
    }
    questions = tasks.map((task) => task.question.id);
    sync(cards, tasks, approvalCard);
    section.hidden = tasks.length === 0;
    more.hidden = !list.more;
  }
  return [section, show];
}
