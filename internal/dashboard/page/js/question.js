// The form for a task's question: MCP's elicitations, or else plain words.

import { post, taskPath } from "./api.js";
import { action, h, problemNote } from "./dom.js";
import { objectOf } from "./json.js";

const text = (value) => (value == null || typeof value === "object" ? "" : String(value));

function choicesOf(schema) {
  if (Array.isArray(schema?.enum)) return schema.enum.map((value, i) => [value, schema.enumNames?.[i] ?? value]);
  const union = schema?.oneOf ?? schema?.anyOf;
  return Array.isArray(union) ? union.map((option) => [option?.const, option?.title ?? option?.const]) : null;
}

/** Returns a field's control, and the function that gives its value as JSON, or "" for none. */
function control(schema, required) {
  const multiple = schema.type === "array", choices = choicesOf(multiple ? schema.items : schema);
  if (choices) {
    const select = h("select", { multiple, required, size: multiple && Math.min(choices.length, 8) }, !multiple && h("option", { value: "" }),
      choices.map(([value, title]) => h("option", { value: JSON.stringify(value), selected: [schema.default].flat().includes(value) }, text(title))));
    const chosen = () => Array.from(select.selectedOptions, (option) => option.value).join(",");
    return [select, () => (multiple && chosen() ? `[${chosen()}]` : chosen())];
  }
  if (schema.type === "boolean") {
    const box = h("input", { type: "checkbox", checked: schema.default === true });
    return [box, () => String(box.checked)];
  }
  const pattern = { integer: "-?(0|[1-9]\\d*)", number: "-?(0|[1-9]\\d*)(\\.\\d+)?([eE][+\\-]?\\d+)?" }[schema.type];
  const type = { email: "email", uri: "url", date: "date" }[schema.format] ?? "text";
  const input = h("input", { type, required, pattern, title: pattern && "A number", value: text(schema.default), autocomplete: "off" });
  return [input, () => (pattern || !input.value ? input.value : JSON.stringify(input.value))];
}

/** Returns what one request shows, and the function that gives the members of its acceptance. */
function elicitation({ message, mode, url, requestedSchema }) {
  const words = h("p.words", text(message));
  if (mode === "url") {
    const link = /^https?:\/\//i.test(text(url)) ? h("a", { href: url, target: "_blank", rel: "noreferrer" }, url) : text(url);
    return [[words, h("p", "Open ", link, " and then answer here.")], () => []];
  }
  const required = [requestedSchema?.required].flat();
  const fields = Object.entries(requestedSchema?.properties ?? {}).map(([name, schema]) => {
    const [input, read] = control(schema ?? {}, required.includes(name));
    return { name, read, label: h("label", text(schema?.title) || name, input, text(schema?.description) && h("span.quiet", text(schema.description))) };
  });
  const content = () => objectOf(fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value));
  return [[words, fields.map(({ label }) => label)], () => [["content", content()]]];
}

/** Keeps a default that is too large for a number as its digits. */
const exactly = (key, value, context) => (key === "default" && Number.isInteger(value) && !Number.isSafeInteger(value) ? context?.source : value);

export function questionForm(task) {
  const { id, text: words, requests = "{}" } = task.question;
  const asked = Object.entries(JSON.parse(requests, exactly))
    .filter(([, request]) => request?.method === "elicitation/create")
    .map(([key, request]) => [key, ...elicitation(request.params ?? {})]);
  const reply = h("input", { required: true, autocomplete: "off" }), problem = problemNote();
  const responses = (verdict) => objectOf(asked.map(([key, , read]) => [key, objectOf([["action", `"${verdict}"`], ...(verdict === "accept" ? read() : [])])]));
  const send = action(problem, ({ value }) => post(`${taskPath(task.id)}/answer`, objectOf([
    ["question", JSON.stringify(id)],
    asked.length ? ["responses", responses(value || "accept")] : ["text", JSON.stringify(reply.value)],
  ])));
  return h("form.question.stack", { onsubmit: send, "aria-label": "Question" },
    asked.length ? asked.map(([, shown]) => shown) : [h("p.words", words), h("label", "Your answer", reply)],
    problem,
    h("div.row",
      h("button.primary", { value: "accept" }, "Answer"),
      asked.length > 0 && h("button", { value: "decline", formnovalidate: true }, "Decline")));
}
