// Builds and updates elements. Strings only ever become text nodes.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return replace(element, children);
}

/** Returns an element: h("p.quiet.words", {title}, "text", child). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, children[0]?.constructor === Object ? children.shift() : {}, children);
}

export function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Spells out the characters with which a peer could reorder what is read. */
const inOrder = (text) => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);

/** Sets an element's children, less those that are false, missing or empty. */
export function replace(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) element.append(typeof child === "string" ? inOrder(child) : child);
  return element;
}

const drawn = new WeakMap();

/**
 * Makes parent show an element for each item. One whose item is unchanged is
 * left alone, so that it keeps its focus, its scroll and what was typed in it.
 */
export function sync(parent, items, build, keyOf = (item) => item.id) {
  const before = drawn.get(parent) ?? new Map(), after = new Map();
  let refocus;
  for (const item of items) {
    const key = keyOf(item), state = JSON.stringify(item), old = before.get(key);
    const element = old?.state === state ? old.element : build(item, old?.element);
    if (old?.element.contains(document.activeElement)) refocus = old.element === element ? document.activeElement : element;
    after.set(key, { state, element });
  }
  const wanted = new Set([...after.values()].map((entry) => entry.element));
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  [...wanted].forEach((element, i) => parent.children[i] === element || parent.insertBefore(element, parent.children[i] ?? null));
  (refocus?.querySelector("summary") ?? refocus)?.focus({ preventScroll: true });
  drawn.set(parent, after);
}

/** Is sync for one value, or for none. */
export function syncOne(parent, value, build) {
  sync(parent, value ? [value] : [], build, () => "only");
  parent.hidden = !value;
}

let toastTimer;

export function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), 4000);
}

/** Returns preformatted text that the keyboard can scroll. */
export const textBlock = (label, ...content) => h("pre", { tabindex: 0, role: "group", "aria-label": label }, content);

export const problemNote = () => h("p.note.bad", { role: "alert" });

/** Returns a handler that runs work, one at a time, and shows in problem why it failed. */
export function action(problem, work) {
  let running = false;
  return async (event) => {
    event.preventDefault();
    if (running) return;
    const button = event.submitter ?? event.currentTarget;
    running = true;
    button.ariaDisabled = "true";
    problem.textContent = "";
    try {
      await work(button);
    } catch (error) {
      problem.textContent = error.message;
    }
    running = false;
    button.ariaDisabled = null;
  };
}

/** Returns a button that copies a text, or where the browser won't, selects it in shown. */
export function copyButton(label, text, shown) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast("Copied.");
    } catch {
      getSelection().selectAllChildren(shown);
      toast("Selected; copy it with your keyboard.");
    }
  };
  return h("button.plain.push", { type: "button", "aria-label": `Copy ${label}`, onclick: copy }, "Copy");
}
