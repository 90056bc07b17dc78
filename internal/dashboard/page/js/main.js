// Signs the operator in, and shows the view that the address names.
//
// A view takes the signal that ends it, and returns its element with any of:
// open, for the rest of the address; onActivity; and onApprovals.

import { bridge, get, signIn, signOut } from "./api.js";
import { connectView } from "./connect.js";
import { action, h, problemNote, replace } from "./dom.js";
import { keepFresh, onStream, showTrouble } from "./live.js";
import { overviewView } from "./overview.js";
import { tasksView } from "./tasks.js";
import { tryView } from "./try.js";
import { refreshTimes } from "./words.js";

const views = new Map([["overview", overviewView], ["tasks", tasksView], ["try", tryView], ["connect", connectView]]);
const main = document.querySelector("main"), nav = document.querySelector("nav");
const [waiting, version, themeButton, signOutButton] = ["waiting", "version", "theme", "sign-out"].map((id) => document.getElementById(id));

let session; // while signed in

function setSession(next) {
  session?.abort();
  session = next;
  nav.hidden = signOutButton.hidden = version.hidden = !next;
  showTrouble("");
}

function showSignIn(reason) {
  setSession(null);
  document.title = "bridge";
  const token = h("input", { type: "password", required: true, autocomplete: "off" }), problem = problemNote();
  problem.textContent = reason;
  replace(main, h("form.card.sign-in.stack", { onsubmit: action(problem, () => signIn(token.value.trim()).then(showDashboard)) },
    h("h1", "Sign in"),
    h("p", "On the bridge's machine, this command signs you in:"), h("pre", "bridge ui"),
    h("label", "Or paste an operator's token", token, h("span.quiet", "There is one in the file operator.token, in the data directory.")),
    problem, h("div.row", h("button.primary", "Sign in"))));
  token.focus();
}

async function showDashboard() {
  const status = await get("status");
  setSession(new AbortController());
  const { signal } = session;
  version.textContent = version.title = status.version;
  signOutButton.title = `Signed in as ${status.operator}`;
  let current, approvals;

  function route() {
    const [named, ...rest] = location.hash.slice(1).split("/");
    const name = views.has(named) ? named : "overview";
    if (current?.name !== name) {
      current?.ended.abort();
      const ended = new AbortController(), isFirst = !current;
      current = { name, ended, ...views.get(name)(AbortSignal.any([signal, ended.signal])) };
      replace(main, current.element);
      for (const link of nav.children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
      if (approvals) current.onApprovals?.(approvals);
      if (!isFirst) main.focus({ preventScroll: true });
    }
    scrollTo({ top: rest.length && name === "tasks" && innerWidth > 900 ? scrollY : 0 });
    current.open?.(...rest.map(decodeURIComponent));
  }

  const refreshApprovals = keepFresh(signal, async () => {
    approvals = await get("tasks", { approvals: true }, signal);
    const count = `${approvals.tasks.length}${approvals.more ? "+" : ""}`;
    waiting.hidden = approvals.tasks.length === 0;
    waiting.textContent = count;
    waiting.title = `${count} waiting for approval`;
    document.title = waiting.hidden ? "bridge" : `(${count}) bridge`;
    current.onApprovals?.(approvals);
    refreshTimes();
  });
  onStream(signal, "activity", () => {
    refreshApprovals();
    current.onActivity?.();
  });
  addEventListener("hashchange", route, { signal });
  route();
}

/** Takes the token out of a link from `bridge ui`, so that it does not stay in the address bar. */
function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) history.replaceState(null, "", "#overview");
  return token;
}

async function start(token) {
  try {
    if (token) await signIn(token);
    await showDashboard();
  } catch (error) {
    showSignIn(error.status === 401 && !token ? "" : error.message);
  }
}

function setUpTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const otherTheme = () => ((localStorage.theme ?? systemTheme()) === "dark" ? "light" : "dark");
  function apply() {
    document.documentElement.dataset.theme = localStorage.theme ?? "";
    themeButton.textContent = otherTheme() === "dark" ? "Dark" : "Light";
    themeButton.ariaLabel = `Use the ${otherTheme()} theme`;
  }
  themeButton.onclick = () => {
    if (otherTheme() === systemTheme()) delete localStorage.theme;
    else localStorage.theme = otherTheme();
    apply();
  };
  system.onchange = apply;
  apply();
}

signOutButton.onclick = () => signOut().then(() => showSignIn(""), (error) => showTrouble(error.message));
bridge.addEventListener("signed-out", () => session && showSignIn("Your session has ended."));
addEventListener("hashchange", () => {
  const token = takeToken();
  if (token) start(token);
});
start(takeToken());
setUpTheme();
