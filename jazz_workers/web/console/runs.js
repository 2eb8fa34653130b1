// The page that lists runs, and the form that starts one.

import { get, page, poll, post } from "./api.js";
import { action, ask, field, h, sync, toast } from "./dom.js";
import { cost } from "./money.js";
import { count, relative, status } from "./words.js";

const FILTERS = { All: "", Active: "queued,running", Waiting: "waiting", Failed: "failed,cancelled", Done: "succeeded" };
const PAGE = 50;
const chosen = { status: "", search: "", agent: "" }; // The filters are kept while another page is open.

export function runsPage(signal) {
  const list = h("div.card.list");
  const empty = h("p.empty", { hidden: true }, "No runs here. Press n to start one.");
  const more = h("button", { hidden: true, onclick: action(() => choose({}, pages + 1)) }, "Show older runs");
  const incomplete = h("p.empty", { hidden: true, role: "status" });
  let pages = 1;
  let latest = 0;

  async function look() {
    const turn = ++latest;
    const runs = [];
    let partial = null;
    let next = `runs?${new URLSearchParams([...Object.entries(chosen).filter(([, value]) => value), ["limit", PAGE]])}`;
    for (let left = pages; left && next; left--) {
      const found = await page(next, signal);
      runs.push(...found.items);
      next = found.next;
      partial = found.partial;
    }
    if (turn !== latest) return; // The filters have changed meanwhile.
    sync(list, runs.map((run) => ({ ...run, when: relative(run.startsAt ?? run.createdAt) })), (run) => run.runId, row);
    list.hidden = !runs.length;
    empty.hidden = runs.length > 0;
    more.hidden = !next;
    incomplete.hidden = !partial;
    incomplete.textContent = `This list is incomplete: ${partial}.`;
  }

  function choose(change, wanted = 1) {
    Object.assign(chosen, change);
    pages = wanted;
    return look().catch((error) => signal.aborted || toast(error.message));
  }

  const statuses = Object.entries(FILTERS).map(([name, value]) => {
    const onchange = () => choose({ status: value });
    return h("label", h("input", { type: "radio", name: "status", checked: value === chosen.status, onchange }), name);
  });
  const filter = (name, placeholder) => {
    const oninput = (event) => choose({ [name]: event.target.value.trim() });
    return h(`input.${name}`, { type: "search", placeholder, "aria-label": placeholder, maxlength: 200, value: chosen[name], oninput });
  };
  poll(signal, look);
  return [
    h("div.row.spread", h("h1", "Runs"), h("button.primary", { onclick: newRun }, "New run")),
    h("div.row", h("div.tabs", { role: "radiogroup", "aria-label": "Status" }, statuses), filter("search", "Search"), filter("agent", "Agent")),
    list,
    empty,
    incomplete,
    more,
  ];
}

function row(run) {
  const facts = [run.agent, run.tenant, run.principal !== "operator" && run.principal, count(run.iterations, "step"), run.errorCode];
  return h(
    "a.run",
    { href: `#/runs/${run.runId}` },
    h("span.title", run.title),
    h("span.facts.dim", [...facts, run.recoveries && count(run.recoveries, "takeover")].filter(Boolean).join(" · ")),
    status(run),
    h("span.figure", cost(run)),
    h("span.when.dim", run.when),
  );
}

export const select = (name, values, blank) =>
  h("select", { name }, blank && h("option", { value: "" }, blank), values.map((value) => h("option", value)));

export const budgetField = () => field("Budget in dollars", h("input", { name: "maxCostUsd", type: "number", min: 0, step: "any" }));

export async function newRun() {
  const choices = await get("choices").catch((error) => toast(error.message));
  if (!choices || document.querySelector("dialog")) return;
  // With this key, a second try after a lost reply starts nothing new.
  const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const fields = [
    field("Task", h("textarea", { name: "prompt", rows: 5, required: true, autofocus: true })),
    h(
      "div.pair",
      field("Agent", select("agent", choices.agents)),
      field("Model", select("model", choices.models, "The agent's")),
      field("Runs without asking", select("approvalPolicy", choices.approvalPolicies, "As the agent says")),
      budgetField(),
    ),
    field("Workspace", h("input", { name: "workspace", placeholder: choices.workspaces[0] })),
  ];
  ask("New run", "Start", fields, async (given) => {
    const run = await post("runs", { ...given, stream: true, urgent: true }, { "Idempotency-Key": key });
    location.hash = `#/runs/${run.runId}`;
  });
}
