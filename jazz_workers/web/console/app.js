// The console's entry point: signing in, routing between pages, and the theme.

import { can, get, me } from "./api.js";
import { fill, h, say } from "./dom.js";
import { ask, field } from "./forms.js";
import { keyList, onKey } from "./keys.js";
import { approvalsPage } from "./pages/approvals.js";
import { conversationPage } from "./pages/conversation.js";
import { conversationsPage } from "./pages/conversations.js";
import { fleetPage } from "./pages/fleet.js";
import { grantsPage } from "./pages/grants.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { poll, refresh, watchServer } from "./polling.js";
import { tab, token } from "./storage.js";
import { keepTimesCounting } from "./times.js";
import { who } from "./words.js";

const COUNT_EVERY_MS = 3000;
/** For each address: the link of the navigation that it is under, and its page. */
const ROUTES = [
  [/^#\/runs\/(\w+)$/, "runs", runPage],
  [/^#\/conversations\/(.+)$/, "conversations", conversationPage],
  [/^#\/conversations$/, "conversations", conversationsPage],
  [/^#\/approvals$/, "approvals", approvalsPage],
  [/^#\/grants$/, "approvals", grantsPage],
  [/^#\/fleet$/, "fleet", fleetPage],
  [/^/, "runs", runsPage],
];

const main = document.querySelector("main");
let leaving = new AbortController(); // It stops the polls of a page when that page is left.
let signedInWith = null;

function leave() {
  leaving.abort();
  leaving = new AbortController();
}

function route() {
  if (location.hash.startsWith("#token=")) {
    token.set(location.hash.slice(7));
    history.replaceState(null, "", "#/runs");
  }
  leave();
  if (!token.get()) return signOut();
  if (signedInWith !== token.get()) return signIn();
  const path = location.hash.split("?")[0];
  const [pattern, section, draw] = ROUTES.find(([each, name]) => each.test(path) && (name !== "fleet" || can("operator")));
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  main.focus({ preventScroll: true });
  fill(main, draw(leaving.signal, decoded(path.match(pattern)[1])));
  scrollTo(0, 0);
  poll(leaving.signal, countWaiting, COUNT_EVERY_MS);
}

/** Decode a part of an address. One that was typed with a lone % is taken as it is. */
function decoded(part = "") {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

async function countWaiting() {
  showWaiting((await get("approvals?limit=100", leaving.signal)).length);
}

function showWaiting(number) {
  const shown = number > 99 ? "99+" : String(number);
  fill(document.getElementById("waiting"), shown).hidden = !number;
  document.title = `${number ? `(${shown}) ` : ""}Jazz Workers`;
}

/** Find out whose the token is, for as long as that takes, and then show the page. */
function signIn() {
  const { signal } = leaving;
  fill(main, h("p.empty", "Signing in…"));
  poll(signal, async () => {
    try {
      setMe(await get("me", signal), token.get());
    } catch (error) {
      if (error.status !== 403) throw error;
      return signOut("The console needs a token that has the right to read.");
    }
    route();
  });
}

function setMe(identity, withToken) {
  Object.assign(me, identity);
  if (withToken) tab.belongsTo(who(me.principal, me.tenant));
  signedInWith = withToken;
  document.getElementById("fleet").hidden = !can("operator");
  say(document.getElementById("me"), me.tenant ? who(me.principal, me.tenant) : "");
}

function signOut(problem) {
  leave();
  token.forget();
  setMe({ tenant: null, principal: null, can: [] }, null);
  showWaiting(0);
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const input = h("input", { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    token.set(input.value.trim());
    route();
  };
  const hint = h("p.dim", "Open the link that the server printed, or give its JAZZ_API_TOKEN or a tenant's token.");
  const parts = [h("h1", "Sign in"), hint, field("Token", input), h("p.problem", { role: "alert" }, problem)];
  fill(main, h("form.card.sign-in", { onsubmit }, parts, h("button.primary", "Sign in")));
  input.focus();
}

function help() {
  ask("Keys", "Sign out", [keyList(), h("p.dim.small", "On a Mac, ⌘ does for Ctrl. Esc leaves a field.")], () => {
    tab.forgetAll();
    signOut();
  });
}

function setTheme(theme) {
  if (!theme) return;
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("theme", theme);
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  setTheme((document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark");
}

history.scrollRestoration = "manual";
addEventListener("hashchange", route);
addEventListener("storage", () => signedInWith === token.get() || route()); // Another tab has signed in or out.
addEventListener("unauthorized", () => signOut("That token was refused."));
addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
document.getElementById("help").addEventListener("click", help);
document.getElementById("theme").addEventListener("click", switchTheme);
setTheme(localStorage.getItem("theme"));
keepTimesCounting();
watchServer();
route();
