// The keyboard. A decision takes two keys at once, so that no stray typing can make one.

import { can } from "./api.js";
import { h } from "./dom.js";
import { toast } from "./forms.js";
import { newRun } from "./run/dialogs.js";

/** After a field has gone from under someone's typing, keys mean nothing until they have paused for this long. */
const TYPING_PAUSE_MS = 2000;
const FIELDS = "input:not([type=radio], [type=checkbox]), textarea, select";

const main = document.querySelector("main");
const go = (to) => () => (location.hash = `#/${to}`);

/** For each key: what it does, how, and the right that it needs. */
const KEYS = {
  r: ["Runs", go("runs")],
  c: ["Conversations", go("conversations")],
  a: ["Approvals", go("approvals")],
  f: ["Fleet", go("fleet"), "operator"],
  n: ["Start a run", newRun, "run"],
  "/": ["Search, or write a message", () => main.querySelector("input[type=search], textarea[name=text]")?.focus()],
  j: ["Next in the list", () => move(1)],
  k: ["Previous in the list", () => move(-1)],
  "Ctrl+Enter": ["Approve the selected call", () => pressOnCard("approve"), "approve"],
  "Ctrl+Backspace": ["Deny the selected call", () => pressOnCard("deny"), "approve"],
  u: ["Show new approvals, and clear away closed ones", () => main.querySelector("button[name=tidy]")?.click()],
  "?": ["This list", () => document.getElementById("help").click()],
};

const isAllowed = ([, , right = "read"]) => can(right);

export const keyList = () =>
  h("dl", Object.entries(KEYS).map(([key, entry]) => isAllowed(entry) && [h("dt", h("kbd", key)), h("dd", entry[0])]));

let typing = null; // the field that had the last key, and when

export function onKey(event) {
  if (event.target.matches(FIELDS)) {
    typing = ["Enter", "Escape", "Tab"].includes(event.key) ? null : { field: event.target, at: event.timeStamp };
    if (event.key === "Escape" && event.target.type !== "search") event.target.closest(".approval, main")?.focus({ preventScroll: true });
  } else if (typing && !typing.field.checkVisibility() && event.timeStamp - typing.at < TYPING_PAUSE_MS) {
    typing.at = event.timeStamp;
    event.preventDefault();
  } else if (!event.target.closest("dialog") && !event.altKey) {
    const isChord = event.ctrlKey || event.metaKey;
    const entry = KEYS[isChord ? `Ctrl+${event.key}` : event.key];
    if (!entry || !isAllowed(entry)) return;
    event.preventDefault();
    if (!(isChord && event.repeat)) entry[1]();
  }
}

/** Press a button of the selected card, if that button is in sight. Otherwise the key may be meant for another card. */
function pressOnCard(name) {
  const button = document.activeElement.matches(".approval") && document.activeElement.querySelector(`[name=${name}]`);
  if (!button) return;
  const { x, y, width, height } = button.getBoundingClientRect();
  if (document.elementFromPoint(x + width / 2, y + height / 2) === button) return button.click();
  button.scrollIntoView({ block: "center" });
  toast("Nothing was decided, since the selected card's buttons were out of sight. Here they are.");
}

/** Move the focus to the next or the previous item of the page's list. */
function move(by) {
  const items = [...main.querySelectorAll("a.item, summary, .approval")].filter((item) => item.checkVisibility());
  const place = items.findLastIndex((item) => item.contains(document.activeElement));
  const next = items[Math.max(0, place + by)];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}
