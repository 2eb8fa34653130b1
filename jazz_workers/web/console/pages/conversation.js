// One conversation: its turns together, the approvals of the active one, and the field for the next message.

import { can, get, getPages, postOnce, remove } from "../api.js";
import { ApprovalList } from "../approvals/list.js";
import { fill, h, show, terms } from "../dom.js";
import { ask, button, composer, toast } from "../forms.js";
import { addressOfList } from "../item_list.js";
import { dollars } from "../money.js";
import { followingPane } from "../pane.js";
import { poll, refresh } from "../polling.js";
import { cancel } from "../run/dialogs.js";
import { queueNotice, withAttendance } from "../run/queues.js";
import { Turn } from "../run/turn.js";
import { isFinished, number, who } from "../words.js";

const TURNS_A_PAGE = 20;

export const conversationAddress = (id) => `#/conversations/${encodeURIComponent(id)}`;

export function conversationPage(signal, id) {
  const turns = new Map();
  const list = h("div.stack.turns");
  const note = h("p.empty", "Loading…");
  const showEarlier = () => {
    pages = Math.floor(turns.size / TURNS_A_PAGE) + 1;
    refresh();
  };
  const earlier = button("button.earlier", "Show earlier turns", showEarlier, { hidden: true });
  const approvals = new ApprovalList();
  const controls = h("div.controls");
  const notice = h("div");
  const summary = h("div");
  const reply = replyForm(signal, id);
  let pages = 1;

  poll(signal, async () => {
    const { items, hasMore } = await getPages(`runs?limit=${TURNS_A_PAGE}&conversation=${encodeURIComponent(id)}`, pages, signal);
    const runs = await withAttendance(items.reverse(), signal);
    const active = runs.find((run) => !isFinished(run));
    showTurns(runs, hasMore);
    earlier.hidden = !hasMore;
    fill(note, !runs.length && "Nothing has been said here yet.");
    reply.continueFrom(runs.at(-1));
    show(controls, runs.length && { active: active && { runId: active.runId, title: active.title } }, (each) => drawControls(id, each.active));
    show(notice, active && queueNotice(active), (text) => h("p.why", text));
    show(summary, runs.length && factsOf(runs, hasMore), (pairs) => h("section.card", terms(pairs)));
    await approvals.updateFor(active && (await get(`runs/${active.runId}`, signal)), signal);
    await Promise.all(runs.map((run) => turns.get(run.runId).update(run, run === active, signal)));
  });

  /** A turn that newer ones have pushed out of the page stays. Ids sort by age. */
  function showTurns(runs, hasMore) {
    const listed = new Set(runs.map((run) => run.runId));
    for (const [runId, turn] of turns) {
      if (listed.has(runId) || (hasMore && runId < runs[0]?.runId)) continue;
      turn.remove();
      turns.delete(runId);
    }
    for (const runId of listed.difference(turns)) {
      const [next] = [...turns.keys()].filter((other) => other > runId).sort();
      turns.set(runId, new Turn(runId));
      list.insertBefore(turns.get(runId).node, turns.get(next)?.node ?? null);
    }
  }

  const back = h("a", { href: addressOfList("conversations") }, "← Conversations");
  return h(
    "div.workspace",
    h("div.head", h("p.crumbs", back), h("h1", id), controls),
    h("aside.stack", approvals.node, summary),
    followingPane("Turns", h("div.stack", earlier, list, note), approvals.pointer, notice, reply.node),
  );
}

function factsOf(runs, hasMore) {
  const latest = runs.at(-1);
  const spent = dollars(runs.reduce((sum, run) => sum + run.costUSD, 0), runs.every((run) => run.costKnown));
  const totals = hasMore ? { Cost: `${spent} for the last ${number(runs.length)} turns` } : { Turns: number(runs.length), Cost: spent };
  return { Agent: latest.agent, With: who(latest.principal, latest.tenant), ...totals };
}

function drawControls(id, active) {
  const erase = async () => {
    await remove(`conversations/${encodeURIComponent(id)}`);
    location.hash = "#/conversations";
    toast(`Deleted the conversation ${id}.`);
  };
  const confirm = () => ask("Delete this conversation?", "Delete it for good", h("p", `All the runs and grants of ${id} go with it.`), erase);
  return h("div.row", can("run") && [active && button("button.danger", "Stop this turn", () => cancel(active)), button("button", "Delete", confirm)]);
}

/** Make the field for the next message. It goes to the agent and the workspace of the last turn, where those are on offer. */
function replyForm(signal, id) {
  if (!can("run")) return { continueFrom() {} };
  if (id.includes("~")) return { continueFrom() {}, node: h("p.dim", "Only its owner can write in this conversation.") };
  const agent = h("select", { "aria-label": "Agent", onchange: () => (isChosen = true) });
  let isChosen = false;
  let choices;
  let latest;

  const send = async (prompt) => {
    const workspace = latest && can("operator") ? (await get(`runs/${latest.runId}`)).workspace : "";
    const isOnOffer = choices?.workspaces.some((root) => `${workspace}/`.startsWith(`${root}/`));
    const options = { agent: agent.value || undefined, workspace: isOnOffer ? workspace : undefined, stream: true, urgent: true };
    const run = await postOnce("runs", { prompt, conversation: id, ...options }, [id, prompt]);
    if (run.runId === latest?.runId) toast("The agent is still at work, and gets that at its next step.");
  };
  const continueFrom = (run) => {
    latest = run;
    if (!isChosen && choices?.agents.includes(run?.agent)) agent.value = run.agent;
  };
  const loading = new AbortController();
  poll(AbortSignal.any([signal, loading.signal]), async () => {
    choices = await get("choices", signal);
    fill(agent, choices.agents.map((name) => h("option", name)));
    continueFrom(latest);
    loading.abort();
  });
  return { continueFrom, node: composer(`conversation ${id}`, "Your message", "Send", send, agent) };
}
