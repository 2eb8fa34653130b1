// The page of one run: its timeline, its approvals, its facts, and the forms to steer, resume and fork it.

import { follow, get, poll, post } from "./api.js";
import { showApprovals } from "./approvals.js";
import { contextPlot } from "./charts.js";
import { action, ask, field, h, show, toast } from "./dom.js";
import { cost, dollars } from "./money.js";
import { budgetField, select } from "./runs.js";
import { Timeline } from "./timeline.js";
import { isFinished, number, status } from "./words.js";

export function runPage(signal, id) {
  const head = h("div");
  const approvals = h("div.stack");
  const facts = h("div");
  const family = h("div");
  const plot = h("div");
  const timeline = new Timeline((at) => fork(id, at));
  const steer = steering(id);
  let seen;

  poll(signal, async () => {
    const asked = Date.now();
    // A finished run is read only now and then, in case it is resumed.
    if (seen && isFinished(seen) && asked - seen.asked < 10_000 && timeline.hasEnded) return;
    const run = await get(`runs/${id}`, signal);
    const descendants = run.children.length ? await get(`runs/${id}/descendants`, signal) : [];
    seen = { ...run, asked };
    const { title, status: state, waitingFor, parentId, errorCode } = run;
    show(head, { title, status: state, waitingFor, parentId, errorCode }, (each) => heading(id, each));
    showApprovals(approvals, run.approvals);
    show(facts, factsOf(run), (rows) => h("section.card", h("dl", rows.map(([name, value]) => [h("dt", name), h("dd", value)]))));
    show(family, descendants.length && { own: run.ownCostUSD, id: run.runId, descendants }, tree);
    steer.hidden = isFinished(run);
  });
  follow(id, signal, (events) => {
    timeline.add(events);
    show(plot, timeline.context.points.length && timeline.context, (context) => h("section.card", h("h2", "Context"), contextPlot(context)));
    if (events.some((event) => ["parked", "claimed", "ended"].includes(event.type))) dispatchEvent(new Event("changed"));
  });
  return [head, h("div.columns", h("div.stack", timeline.node, approvals, steer), h("aside.stack", facts, family, plot))];
}

function heading(id, run) {
  const canResume = ["failed", "cancelled"].includes(run.status) && !run.parentId;
  const cancel = () => ask("Cancel this run?", "Cancel the run", h("p.dim", "It can be resumed later."), () => post(`runs/${id}/cancel`));
  return h(
    "div.stack.tight",
    h("div.row.spread.dim", h("a", { href: `#/runs${run.parentId ? `/${run.parentId}` : ""}` }, run.parentId ? "← Its parent" : "← Runs"), h("code", id)),
    h(
      "div.row.spread",
      h("h1", run.title),
      h(
        "div.row",
        status(run),
        !isFinished(run) && h("button.danger", { onclick: cancel }, "Cancel"),
        canResume && h("button.primary", { onclick: () => resume(id) }, "Resume"),
      ),
    ),
  );
}

function factsOf(run) {
  const rows = {
    Cost: cost(run),
    Tokens: number(run.tokenUsage.totalTokens),
    Steps: number(run.iterations),
    Takeovers: run.recoveries && number(run.recoveries),
    Agent: run.agent,
    Model: run.model,
    Tenant: run.tenant,
    For: run.principal,
    Conversation: run.conversationId,
    Delivery: run.delivery && `${run.delivery.to}: ${run.delivery.status}`,
    Starts: run.startsAt && new Date(run.startsAt).toLocaleString(),
    Folder: run.workspace.split("/").at(-1),
  };
  return Object.entries(rows).filter(([, value]) => value);
}

function tree({ own, id, descendants }) {
  const branch = (parent) => {
    const children = descendants.filter((run) => run.parentId === parent);
    const leaf = (run) => h("div.leaf", h("a", { href: `#/runs/${run.runId}` }, run.name), status(run), h("span.figure", cost(run)));
    return children.length > 0 && h("ul.tree", children.map((run) => h("li", leaf(run), branch(run.runId))));
  };
  return h("section.card", h("h2", "Sub-agents"), h("div.leaf", h("span", "Itself"), h("span.figure", dollars(own))), branch(id));
}

function steering(id) {
  const text = h("input.grow", { name: "text", required: true, placeholder: "Tell it something", "aria-label": "Message to the run", autocomplete: "off" });
  const onsubmit = action(async () => {
    await post(`runs/${id}/steer`, { text: text.value });
    text.value = "";
    toast("The model gets that at its next step.");
  });
  return h("form.row", { onsubmit, hidden: true }, text, h("button", "Steer"));
}

function resume(id) {
  const limits = h(
    "div.pair",
    budgetField(),
    field("Steps", h("input", { name: "maxIterations", type: "number", min: 1 })),
    field("Tokens", h("input", { name: "maxTokens", type: "number", min: 1 })),
    field("Working time", h("input", { name: "timeout", placeholder: "30m" })),
  );
  ask("Resume", "Resume", [h("p.dim", "If it stopped at a limit, give a higher one."), limits], (given) => post(`runs/${id}/resume`, given));
}

async function fork(id, at) {
  const choices = await get("choices");
  const fields = [
    h("p.dim", "A new run begins with all that came before this step. No earlier tool is run again."),
    h("div.pair", field("Model", select("model", choices.models, "The same")), budgetField()),
  ];
  ask(`Fork from step ${at + 1}`, "Fork", fields, async (given) => {
    location.hash = `#/runs/${(await post(`runs/${id}/fork`, { ...given, at })).runId}`;
  });
}
