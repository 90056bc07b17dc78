// How states, times and amounts are put to people.

import { h } from "./dom.js";

const tones = {
  submitted: "busy", working: "busy", "input-required": "wait", "auth-required": "wait",
  completed: "good", failed: "bad", canceled: "idle", rejected: "bad",
};

export const states = Object.keys(tones);
export const toneOf = (state) => tones[state] ?? "idle";
export const isOver = (task) => ["completed", "failed", "canceled", "rejected"].includes(task.state);
export const isApproval = (task) => Boolean(task.question?.arguments);

export const pill = (tone, text) => h(`span.pill.${tone}`, text);
export const statePill = (task) => pill(toneOf(task.state), isApproval(task) ? "needs approval" : task.state);

export const targetOf = (task) => [task.upstream, task.skill].filter(Boolean).join(" / ") || "No tool chosen yet";
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const amount = (value) => value.toLocaleString(undefined, value < 100 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });

export function duration(milliseconds) {
  const [size, unit] = [[3_600_000, "h"], [60_000, "min"], [1000, "s"]].find(([size]) => milliseconds >= size) ?? [1, "ms"];
  return `${amount(milliseconds / size)} ${unit}`;
}

function since(at) {
  const minutes = Math.floor((Date.now() - new Date(at)) / 60_000);
  return minutes < 1 ? "just now" : minutes < 60 ? `${minutes} min ago` : `${Math.floor(minutes / 60)} h ago`;
}

export const ago = (at) => h("time.quiet.ago", { datetime: at, title: new Date(at).toLocaleString() }, since(at));

export function refreshTimes() {
  for (const time of document.querySelectorAll("time.ago")) time.textContent = since(time.dateTime);
}
