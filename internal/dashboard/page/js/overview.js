// The first view: how the bridge is doing, and what needs the operator.

import { get } from "./api.js";
import { approvals } from "./approvals.js";
import { chart } from "./chart.js";
import { h } from "./dom.js";
import { keepFresh } from "./live.js";
import { taskList } from "./tasks.js";
import { upstreamList } from "./upstreams.js";
import { amount, duration } from "./words.js";

const latestTasks = 6;

export function overviewView(signal) {
  const [rate, showRate] = chart({
    title: "Call rate", format: amount,
    series: [{ field: "rate", label: "a second", tone: "accent" }, { field: "failures", label: "failed", tone: "bad" }],
  });
  const [latency, showLatency] = chart({
    title: "Latency", format: duration, gaps: true,
    series: [{ field: "p50", label: "median", tone: "accent" }, { field: "p95", label: "p95", tone: "wait" }],
  });
  const [waiting, onApprovals] = approvals(), [upstreams, showUpstreams] = upstreamList(), [tasks, showTasks] = taskList();
  const health = h("span.quiet.push");

  keepFresh(signal, async () => {
    const [history, all] = await Promise.all([get("history", {}, signal), get("upstreams", {}, signal)]);
    showRate(history);
    showLatency(history);
    showUpstreams(all);
    health.textContent = all.length ? `${all.filter(({ up }) => up).length} of ${all.length} up` : "";
  });
  const onActivity = keepFresh(signal, async () => showTasks((await get("tasks", { limit: latestTasks }, signal)).tasks));

  const element = h("div.stack.wide",
    h("h1", "Overview"),
    h("div.columns", rate, latency),
    waiting,
    h("div.columns",
      h("section.stack", h("div.row", h("h2", "Upstreams"), health), upstreams),
      h("section.stack", h("div.row", h("h2", "Latest tasks"), h("a.push", { href: "#tasks" }, "All tasks")), tasks)));
  return { element, onActivity, onApprovals };
}
