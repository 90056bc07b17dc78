// Talks to the bridge. Payloads come as JSON text, and go as such, so that no number is rounded.

/** Tells of "signed-out" when the session ends, and "changed" after each action. */
export const bridge = new EventTarget();

async function exchange(url, options) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The bridge cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  throw Object.assign(new Error(body?.error?.message ?? `The bridge answered ${response.status}.`), { status: response.status });
}

const urlOf = (path, query) => `api/${path}?${new URLSearchParams({ ...query, payloads: "text" })}`;

async function call(url, options) {
  try {
    return await (await exchange(url, options)).json();
  } catch (error) {
    if (error.status === 401) bridge.dispatchEvent(new Event("signed-out"));
    throw error;
  }
}

export const get = (path, query, signal) => call(urlOf(path, query), { signal });

export async function post(path, body) {
  try {
    return await call(urlOf(path), { method: "POST", headers: { "Content-Type": "application/json" }, body });
  } finally {
    bridge.dispatchEvent(new Event("changed"));
  }
}

export const listen = (path) => new EventSource(urlOf(path));

export const taskPath = (id) => `tasks/${encodeURIComponent(id)}`;
export const upstreamPath = (name) => `upstreams/${encodeURIComponent(name)}`;

export const signIn = (token) => exchange("session", { method: "POST", headers: { Authorization: `Bearer ${token}` } });
export const signOut = () => exchange("session", { method: "DELETE" });
