// The page of one run: its controls, its timeline, its approvals and its facts.

import { can, get, postOnce } from "../api.js";
import { ApprovalList } from "../approvals/list.js";
import { contextPlot } from "../charts.js";
import { fill, h, show, terms } from "../dom.js";
import { EventReader } from "../events.js";
import { button, composer, toast } from "../forms.js";
import { addressOfList } from "../item_list.js";
import { cost } from "../money.js";
import { followingPane } from "../pane.js";
import { pauseAfter, poll, refresh } from "../polling.js";
import * as dialogs from "../run/dialogs.js";
import { FamilyTree } from "../run/family.js";
import { queueNotice, withAttendance } from "../run/queues.js";
import { Timeline } from "../run/timeline.js";
import { moment } from "../times.js";
import { count, isFinished, number, status, titleOf, who } from "../words.js";
import { conversationAddress } from "./conversation.js";

/** The events after which the head of the page would say something untrue until its next look. */
const CHANGES = ["claimed", "parked", "resumed", "ended", "approval_asked", "worker_lost"];

export function runPage(signal, id) {
  const page = h("div", h("p.empty", "Loading…"));
  const gone = new AbortController();
  const whileThere = AbortSignal.any([signal, gone.signal]);
  let view;

  poll(whileThere, async () => {
    if (view && !view.mayHaveChanged) return;
    try {
      if (view) view.hasNews = false;
      const [run] = await withAttendance([await get(`runs/${id}`, signal)], signal);
      if (!view) fill(page, (view = new RunView(run, whileThere)).node);
      await view.show(run, signal);
    } catch (error) {
      if (view) view.hasNews = true;
      if (![400, 404].includes(error.status)) throw error;
      gone.abort();
      fill(page, h("div.empty", h("h1", "No such run"), h("p", error.message), h("a", { href: addressOfList("runs") }, "← Runs")));
    }
  });
  return page;
}

class RunView {
  #run;
  #timeline;
  #descendants = [];
  #familyDueAt = 0;
  #source = h("span");
  #state = h("div.state");
  #controls = h("div.controls");
  #notice = h("div");
  #facts = h("div");
  #plot = h("div");
  #approvals = new ApprovalList();
  #family = new FamilyTree();
  #steering;
  /** Whether something has happened since the last look at the run began. */
  hasNews = false;

  constructor(run, signal) {
    this.#run = run;
    this.#timeline = new Timeline(run);
    this.#steering = dialogs.mayDrive(run) && !run.isFlow && run.agent !== "reminder" ? steering(run.runId) : null;
    const title = titleOf(run);
    const back = h("a", { href: run.parentId ? `#/runs/${run.parentId}` : addressOfList("runs") }, run.parentId ? "← Its parent" : "← Runs");
    this.node = h(
      "div.workspace",
      h("div.head", h("p.crumbs", back, this.#source), h("h1", { title }, title), this.#state, this.#controls),
      h("aside.stack", this.#approvals.node, h("div.stack.about", this.#facts, this.#family.node, this.#plot)),
      followingPane("Steps", this.#timeline.node, this.#approvals.pointer, this.#notice, this.#steering),
    );
    new EventReader(run.runId, (events) => this.#add(events)).follow(signal, () => (this.hasNews = true));
  }

  /** A finished run changes only if it has a new event, or while its answer is being delivered. */
  get mayHaveChanged() {
    return this.hasNews || !isFinished(this.#run) || this.#run.delivery?.status === "pending";
  }

  async show(run, signal) {
    this.#run = run;
    show(this.#state, [run.status, run.waitingFor, cost(run)], () => h("div.row", status(run), h("span.figure", cost(run))));
    show(this.#controls, [isFinished(run), run.ok, run.waitingFor === "signal"], () => this.#drawControls());
    show(this.#notice, queueNotice(run), (text) => h("p.why", text));
    show(this.#facts, factsOf(run), drawFacts);
    const context = run.context && this.#timeline.contextTokens.length && { window: run.context.window, points: this.#timeline.contextTokens };
    show(this.#plot, context, () => h("section.card", h("h2", "Context"), contextPlot(context)));
    if (this.#steering) {
      const isInUse = this.#steering.matches(":focus-within") || this.#steering.elements.text.value;
      this.#steering.hidden = isFinished(run) && !isInUse;
    }
    await this.#approvals.updateFor(run, signal);
    if (run.children.length) await this.#showFamily(run, signal);
  }

  /** A family of thousands is slow to read, so it is read no more often than a slow poll would, whatever the news. */
  async #showFamily(run, signal) {
    const began = performance.now();
    if (began < this.#familyDueAt) {
      this.hasNews = true;
      return;
    }
    this.#descendants = await get(`runs/${run.runId}/descendants`, signal);
    this.#familyDueAt = performance.now() + pauseAfter(began);
    this.#family.show(run, this.#descendants);
    this.#timeline.showChildren(this.#descendants);
  }

  #add(events) {
    const timeline = this.#timeline;
    timeline.add(events);
    const stored = events.filter(({ type }) => !type.endsWith("_delta"));
    if (!stored.length) return;
    this.hasNews = true;
    timeline.showChildren(this.#descendants);
    show(this.#source, timeline.source, ({ sourceId, iteration }) =>
      h("span.dim", "Forked from ", h("a", { href: `#/runs/${sourceId}` }, sourceId), ` after ${count(iteration, "step")}`),
    );
    if (stored.some(({ type }) => CHANGES.includes(type))) refresh();
  }

  #drawControls() {
    const run = this.#run;
    const opens = (spec, label, dialog) => button(spec, label, () => dialog(this.#run, this.#timeline.awaitedSignals));
    const takesSignals = !isFinished(run) && (run.isFlow || run.waitingFor === "signal");
    return h(
      "div.row",
      can("run") && [
        takesSignals && opens("button", "Signal", dialogs.signal),
        !isFinished(run) && opens("button.danger", "Cancel", dialogs.cancel),
        !run.ok && !run.parentId && opens("button.primary", "Resume", dialogs.resume),
        !run.parentId && opens("button", "Delete", dialogs.erase),
      ],
    );
  }
}

function factsOf(run) {
  return {
    Id: run.runId,
    [run.isFlow ? "Flow" : "Agent"]: run.lastAgent && run.lastAgent !== run.agent ? `${run.agent}, now ${run.lastAgent}` : run.agent,
    Model: run.model,
    For: who(run.principal, run.tenant),
    Conversation: run.conversationId,
    Steps: !run.isFlow && number(run.iterations),
    Items: run.items && `${number(run.items.ended)} of ${number(run.items.total)} ended`,
    Tokens: number(run.tokenUsage.totalTokens),
    Takeovers: run.recoveries && number(run.recoveries),
    Created: moment(run.createdAt),
    Starts: run.startsAt && moment(run.startsAt),
    Ended: isFinished(run) && moment(run.updatedAt),
    Delivery: run.delivery && [run.delivery.to, run.delivery.status, run.delivery.error].filter(Boolean).join(": "),
    Labels: Object.entries(run.metadata).map(([name, value]) => `${name}=${JSON.stringify(value)}`).join(", "),
    Folder: run.workspace.split("/").at(-1),
  };
}

function drawFacts(pairs) {
  const conversation = pairs.Conversation && h("a", { href: conversationAddress(pairs.Conversation) }, pairs.Conversation);
  return h("section.card", terms({ ...pairs, Conversation: conversation }));
}

function steering(id) {
  return composer(`run ${id}`, "Message to the run", "Steer", async (text) => {
    await postOnce(`runs/${id}/steer`, { text });
    toast("The model gets that at its next step.");
  });
}
