// The dialogs that start a run or act on one. Each names the run that it is about.

import { can, get, me, parseJson, post, postOnce, remove } from "../api.js";
import { fill, h } from "../dom.js";
import { ask, clearSent, field, select, toast, withDraft } from "../forms.js";
import { addressOfList } from "../item_list.js";
import { cost } from "../money.js";
import { capitalized, count, titleOf, visible } from "../words.js";

/** For each error that is a limit: the field that raises it. */
const LIMITS = { max_iterations: "maxIterations", timeout: "timeout", budget_exceeded: "maxCostUsd" };

const open = (run) => (location.hash = `#/runs/${run.runId}`);
const named = (run) => h("p.text", h("strong", visible(titleOf(run))));
const budgetField = () => field("Budget in dollars", h("input", { name: "maxCostUsd", type: "number", min: 0, step: "any" }));

/** Whether this token may steer or fork a run. A tenant's can only watch a sub-agent. */
export const mayDrive = (run) => can("run") && !(me.tenant && run.parentId);

/** The dialog opens at once, so that what is typed next goes into it. Its choices come a moment later. */
export function newRun() {
  const task = withDraft("a new run", h("textarea", { name: "prompt", rows: 5, required: true, autofocus: true }));
  const options = h("div.stack", h("p.dim", "Loading the choices…"));
  const drawOptions = (choices) => [
    h(
      "div.pair",
      field("Agent", select("agent", choices.agents)),
      field("Model", select("model", choices.models, "The agent's")),
      field("Runs without asking", select("approvalPolicy", choices.approvalPolicies, "As the agent says")),
      budgetField(),
    ),
    choices.workspaces.length > 0 && field("Workspace", h("input", { name: "workspace", placeholder: choices.workspaces[0] })),
  ];
  get("choices").then(drawOptions, (error) => h("p.problem", error.message)).then((drawn) => fill(options, drawn));
  ask("New run", "Start", [field("Task", task), options], async (given) => {
    const sent = task.value;
    open(await postOnce("runs", { ...given, prompt: sent, stream: true, urgent: true }));
    clearSent(task, sent);
  });
}

export function cancel(run) {
  const force = h("label.row", h("input", { type: "checkbox", name: "force" }), "Skip its clean-up");
  const fields = [named(run), h("p.dim", afterCancel(run)), run.isFlow && force];
  ask("Cancel this run?", "Cancel the run", fields, (given) => post(`runs/${run.runId}/cancel`, given));
}

function afterCancel({ parentId, isFlow }) {
  if (parentId) return "Its parent goes on, and is told that this one was cancelled. A sub-agent cannot be resumed by itself.";
  if (isFlow) return "Its children stop too. A flow that cleans up after a cancel cannot be resumed.";
  return "Its sub-agents stop too. It can be resumed later.";
}

export function resume(run) {
  const limits = h(
    "div.pair",
    budgetField(),
    field("Tokens", h("input", { name: "maxTokens", type: "number", min: 1 })),
    field("Steps", h("input", { name: "maxIterations", type: "number", min: 1 })),
    field("Working time", h("input", { name: "timeout", placeholder: "30m" })),
  );
  const name = run.errorCode === "budget_exceeded" && /token/.test(run.error) ? "maxTokens" : LIMITS[run.errorCode];
  // A budget may be one that the run shares, which is raised elsewhere or begins afresh each day.
  const isShared = run.errorCode === "budget_exceeded";
  Object.assign(limits.querySelector(`[name=${name}]`) ?? {}, { autofocus: true, required: !isShared });
  const advice = [
    name && (isShared ? "If that budget is the run's own, it needs a higher one to go on." : "To go on, it needs a higher limit."),
    `So far it has used ${run.isFlow ? "" : `${count(run.iterations, "step")}, `}${count(run.tokenUsage.totalTokens, "token")} and ${cost(run)}, which count towards a new limit.`,
    run.conversationId && "If its conversation has had a later turn, fork it instead.",
  ];
  const fields = [named(run), h("p.why", `${capitalized(run.error)}.`), h("p.dim", advice.filter(Boolean).join(" ")), limits];
  ask("Resume", "Resume", fields, (given) => post(`runs/${run.runId}/resume`, given));
}

export async function fork(run, at) {
  const choices = await get("choices");
  const fields = [
    named(run),
    h("p.dim", "A new run begins with all that came before this step. No earlier tool is run again."),
    h("div.pair", field("Model", select("model", choices.models, "The same")), budgetField()),
  ];
  ask(`Fork from step ${at + 1}`, "Fork", fields, async (given) => open(await postOnce(`runs/${run.runId}/fork`, { ...given, at })));
}

/** `awaited` are the names of the signals that the run is known to wait for. */
export function signal(run, awaited) {
  const name = h("input", { name: "name", required: true, pattern: "[\\w.:\\-]*\\w[\\w.:\\-]*", value: awaited[0], list: "awaited", autocomplete: "off" });
  const payload = withDraft(`a signal to ${run.runId}`, h("textarea.code", { rows: 4, spellcheck: "false", placeholder: '{"amount": 12}' }));
  const names = h("datalist", { id: "awaited" }, awaited.map((value) => h("option", { value })));
  ask("Send a signal", "Send", [named(run), field("Name", name), names, field("Payload, as JSON", payload)], async (given) => {
    const sent = payload.value;
    await postOnce(`runs/${run.runId}/signals/${given.name}`, payloadOf(sent));
    clearSent(payload, sent);
    toast(`Sent the signal ${given.name}.`);
  });
}

function payloadOf(text) {
  try {
    return parseJson(text.trim() || "null");
  } catch {
    throw new Error('The payload should be JSON, or empty. A text needs its quotes, as in "paid".');
  }
}

export function erase(run) {
  const warning = h("p.dim", "Its steps, results and sub-agents go for good. If it has not finished, it is cancelled first.");
  ask("Delete this run?", "Delete it for good", [named(run), warning], async () => {
    await remove(`runs/${run.runId}`);
    location.hash = addressOfList("runs");
    toast(`Deleted “${visible(titleOf(run))}”.`);
  });
}
