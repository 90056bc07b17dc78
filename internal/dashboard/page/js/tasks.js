// The list of tasks, and the view that has it beside one task.

import { get } from "./api.js";
import { taskDetail } from "./detail.js";
import { h, replace, sync } from "./dom.js";
import { keepFresh } from "./live.js";
import { ago, isApproval, statePill, states, targetOf } from "./words.js";

const pageSize = 50;

/** How long the rows hold still after the pointer has moved over them, so that one can be clicked on a busy bridge. */
const aimingTime = 1500;

function taskRow(task) {
  const about = isApproval(task) ? task.question.arguments.slice(0, 200) : task.says;
  return h("a.task-row", { href: `#tasks/${task.id}`, "aria-current": task.opened && "true" },
    h("strong.clipped", targetOf(task)), statePill(task),
    h("span.quiet.clipped", [task.id.slice(0, 8), task.caller, about].filter(Boolean).join(" · ")), ago(task.changed));
}

/** Returns a list of tasks, and the function that fills it. */
export function taskList() {
  const rows = h("div.task-list");
  const empty = h("p.empty", { hidden: true }, "No tasks. A quick MCP call leaves none, and shows only in the charts. ", h("a", { href: "#try" }, "Try a tool"));
  let aimedAt = -Infinity, held;
  rows.onpointermove = () => (aimedAt = performance.now());
  rows.onpointerleave = rows.onclick = () => (aimedAt = -Infinity);
  function show(tasks, openedID) {
    clearTimeout(held);
    if (performance.now() - aimedAt < aimingTime) {
      held = setTimeout(show, aimingTime / 4, tasks, openedID);
      return;
    }
    sync(rows, tasks.map((task) => ({ ...task, opened: task.id === openedID })), taskRow);
    empty.hidden = tasks.length > 0;
  }
  return [h("div.card.flush", rows, empty), show];
}

export function tasksView(signal) {
  const [list, showList] = taskList();
  const state = h("select", h("option", { value: "" }, "Any"), states.map((name) => h("option", name)));
  const upstream = h("select"), more = h("button", { type: "button", hidden: true }, "Show more"), detail = h("div.stack.detail");
  const split = h("div.split.tasks",
    h("div.stack.master", h("div.row", h("label", "State", state), h("label", "Upstream", upstream)), list, more), detail);
  let tasks = [], limit = pageSize, openedID, opened;

  const refresh = keepFresh(signal, async () => {
    const [page, upstreams] = await Promise.all([get("tasks", { state: state.value, upstream: upstream.value, limit }, signal), get("upstreams", {}, signal)]);
    sync(upstream, ["", ...upstreams.map(({ name }) => name)], (name) => h("option", { value: name }, name || "Any"), String);
    showList((tasks = page.tasks), openedID);
    more.hidden = !page.more;
  });
  state.onchange = upstream.onchange = refresh;
  more.onclick = () => {
    limit += pageSize;
    refresh();
  };

  function open(id) {
    opened?.abort();
    opened = new AbortController();
    openedID = id;
    split.classList.toggle("opened", Boolean(id));
    if (tasks.length) showList(tasks, id);
    replace(detail, id
      ? [h("a.back", { href: "#tasks" }, "← All tasks"), taskDetail(AbortSignal.any([signal, opened.signal]), id)]
      : h("p.card.empty", "Choose a task to see its timeline, and how MCP and A2A each see it."));
    if (id) {
      detail.tabIndex = -1;
      detail.focus({ preventScroll: true, focusVisible: false }); // So that Tab goes on there, and not down the whole list.
    }
  }
  return { element: h("div.stack", h("h1", "Tasks"), split), open, onActivity: refresh };
}
