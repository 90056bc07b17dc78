// Keeps what is shown up to date.

import { bridge, listen } from "./api.js";

const period = 5000, shortestRest = 250;

/**
 * Runs load now, every few seconds, after each action and when nudged, until
 * signal ends it. It rests in between, the longer the slower the bridge is.
 * Returns the function that nudges it.
 */
export function keepFresh(signal, load) {
  let timer, resting = false, wanted = false;
  async function refresh() {
    if (signal.aborted || document.hidden) return;
    if ((wanted = resting)) return;
    resting = true;
    clearTimeout(timer);
    const began = performance.now();
    try {
      await load();
      showTrouble("");
    } catch (error) {
      if (!signal.aborted) showTrouble(`${error.message} Trying again…`);
    }
    setTimeout(() => {
      resting = false;
      if (wanted) refresh();
      else timer = setTimeout(refresh, period);
    }, Math.min(period, Math.max(shortestRest, 3 * (performance.now() - began))));
  }
  bridge.addEventListener("changed", refresh, { signal });
  document.addEventListener("visibilitychange", refresh, { signal });
  refresh();
  return refresh;
}

export function showTrouble(text) {
  const banner = document.getElementById("offline");
  banner.textContent = text;
  banner.hidden = !text;
}

/**
 * Calls notify whenever a stream of the API opens or says anything. A hidden
 * tab lets go of it, since a browser has only six connections for all of them.
 */
export function onStream(signal, path, notify) {
  let source;
  const connect = () => {
    source?.close();
    if (signal.aborted || document.hidden) return;
    source = listen(path);
    source.onopen = source.onmessage = notify;
    // A browser reconnects by itself, but not after a proxy's error page.
    source.onerror = ({ target }) => target.readyState === EventSource.CLOSED && setTimeout(connect, period);
  };
  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", connect);
  connect();
}
