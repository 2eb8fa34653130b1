// The page that lists runs.

import { can, get, query } from "../api.js";
import { h } from "../dom.js";
import { Filters } from "../filters.js";
import { button } from "../forms.js";
import { ItemList } from "../item_list.js";
import { cost } from "../money.js";
import { newRun } from "../run/dialogs.js";
import { withAttendance } from "../run/queues.js";
import { moment, relative } from "../times.js";
import { count, facts, number, status, takeovers, titleOf, who } from "../words.js";

const STATUSES = { All: "", Active: "queued,running", Waiting: "waiting", Failed: "failed", Cancelled: "cancelled", Done: "succeeded" };
const PAGE = 50;

export function runsPage(signal) {
  const filters = new Filters(signal, () => list.restart());
  const agents = filters.choice("agent", "Agent", "Any agent");
  const list = new ItemList(signal, {
    filters,
    noun: "runs",
    path: () => pathOf(filters.values),
    prepare: (runs, signal) => {
      agents.offer(runs.map((run) => run.agent));
      return withAttendance(runs, signal);
    },
    keyOf: (run) => run.runId,
    draw: row,
    ifEmpty: () => (filters.areSet ? "No run passes these filters." : "There are no runs yet."),
  });
  knownAgents(signal).then(agents.offer);
  const search = filters.text("search", "Search tasks, answers and ids");
  return [
    h("div.row.spread", h("h1", "Runs"), can("run") && button("button.primary", "New run", newRun)),
    h("div.row.filters", filters.tabs("status", "Status", STATUSES), search),
    h("div.row.filters", agents.node, can("operator") && filters.text("tenant", "Tenant"), filters.date("from", "From"), filters.date("to", "To")),
    list.nodes,
  ];
}

function pathOf({ status, search, agent, tenant, from, to }) {
  return `runs?${query({ status, search, agent, tenant, since: midnight(from, 0), until: midnight(to, 1), limit: PAGE })}`;
}

/** Return the time at which a day, or one after it, begins in the browser's zone. The server names what is no day. */
function midnight(day, daysLater) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return day && (time.toJSON() ?? day);
}

/** List the agents and flows that can be started or have spent anything, as far as this token may know of them. */
async function knownAgents(signal) {
  const lists = await Promise.allSettled([
    can("run") && get("choices", signal).then((choices) => choices.agents),
    can("run") && get("flows", signal).then((flows) => flows.map((flow) => flow.name)),
    can("operator") && get("usage?days=90", signal).then((rows) => rows.map((spent) => spent.agent)),
  ]);
  return lists.flatMap((list) => list.value || []);
}

function row(run) {
  const progress = run.items ? `${number(run.items.ended)} of ${count(run.items.total, "item")}` : !run.isFlow && count(run.iterations, "step");
  const person = run.principal !== "operator" && who(run.principal, run.tenant);
  const time = run.startsAt ?? run.createdAt;
  return h(
    "a.item",
    { href: `#/runs/${run.runId}` },
    h("span.title", titleOf(run)),
    h("span.facts.dim", facts(run.isFlow ? "flow" : run.agent, person, progress, run.status === "failed" && run.errorCode, takeovers(run))),
    run.isUnattended ? h("span.pill.attention", "no worker serves it") : status(run),
    h("span.figure", cost(run)),
    h("span.when.dim", relative(time), h("span.small", moment(time))),
  );
}
