// Keeping a page up to date, and saying so whenever it may not be.

import { ApiError } from "./api.js";
import { say } from "./dom.js";
import { moment, setServerTime } from "./times.js";

const LOOK_EVERY_MS = 1500;
/** A look that is slow, as at a list of thousands, is followed by a pause this many times as long. */
const PAUSE_FACTOR = 4;
const MAX_PAUSE_MS = 10_000;
const HIDDEN_PAUSE_MS = 4500;
// Together these bound how long an outage can go unsaid.
const PING_EVERY_MS = 750;
const PING_IS_LATE_MS = 1500;
const PING_TIMEOUT_MS = 6000;

const problems = new Map();
let lastContact = Date.now();

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export const pauseAfter = (began) => Math.min(PAUSE_FACTOR * (performance.now() - began), MAX_PAUSE_MS);

/** Have every poll look again at once. */
export const refresh = () => dispatchEvent(new Event("changed"));

/** Set or clear the problem of one poll. The banner stays for as long as any has one. */
function report(pollId, problem) {
  if (problem) problems.set(pollId, problem);
  else problems.delete(pollId);
  const first = problems.get(watchServer) ?? problems.values().next().value;
  say(document.getElementById("offline"), first ? `${first} What you see may be as old as ${moment(lastContact)}.` : "");
  document.body.classList.toggle("stale", Boolean(first));
}

/**
 * Call `look` again and again until the signal aborts, and show the banner while it fails. A `look` that waits for news
 * returns true, so that it does not count as slow, and can clear the banner early by calling its argument.
 */
export async function poll(signal, look, everyMs = LOOK_EVERY_MS) {
  const pollId = Symbol();
  const allIsWell = () => report(pollId);
  signal.addEventListener("abort", allIsWell);
  while (!signal.aborted) {
    const turn = new AbortController();
    const changed = new Promise((resolve) => addEventListener("changed", resolve, { signal: turn.signal }));
    const began = performance.now();
    let pauseMs = everyMs;
    try {
      const hasWaited = await look(allIsWell);
      allIsWell();
      if (!hasWaited) pauseMs = Math.max(everyMs, pauseAfter(began));
    } catch (error) {
      if (!(error instanceof ApiError)) reportError(error);
      if (!signal.aborted) report(pollId, error instanceof ApiError ? error.message : "The console has met a fault: reload it.");
    }
    await Promise.race([changed, sleep(pauseMs + (document.hidden ? HIDDEN_PAUSE_MS : 0))]);
    turn.abort();
  }
}

/** Ask after the server and its Redis for ever. Other requests wait out an outage, and so would show nothing of it. */
export async function watchServer() {
  for (;;) {
    const late = setTimeout(() => problems.has(watchServer) || report(watchServer, "The server or its Redis does not answer."), PING_IS_LATE_MS);
    const problem = await ping();
    clearTimeout(late);
    const hasRecovered = !problem && problems.has(watchServer);
    report(watchServer, problem);
    if (!problems.size) lastContact = Date.now();
    if (hasRecovered) refresh();
    await sleep(PING_EVERY_MS);
    while (document.hidden) await sleep(PING_EVERY_MS);
  }
}

async function ping() {
  const response = await fetch("healthz", { signal: AbortSignal.timeout(PING_TIMEOUT_MS) }).catch(() => null);
  if (!response) return "The server does not answer.";
  const said = await response.json().catch(() => null);
  if (!response.ok) return said?.error ? `${said.error}.` : `The server answers ${response.status}.`;
  setServerTime(response.headers.get("Date"));
  return null;
}
