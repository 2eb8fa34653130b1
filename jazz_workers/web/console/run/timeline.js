// A run's events as rows. A model call, a tool call or a flow's step is one row, which its later events complete.

import { can, get, parseJson, query } from "../api.js";
import { disclosure, fill, h } from "../dom.js";
import { button } from "../forms.js";
import { clock, day, duration, moment } from "../times.js";
import { answerOf, asJson, structured, verbatim } from "../values.js";
import { argumentsLine, capitalized, excerpt, facts, number, visible, waitLabel } from "../words.js";
import { fork, mayDrive } from "./dialogs.js";
import { Children } from "./family.js";
import { NOTES, price, verdict } from "./notes.js";
import { Reply } from "./reply.js";
import { showSentRequest } from "./sent_request.js";

const BY_HOOK = { replaced: "a hook changed its result", rejected: "a hook withheld its result", failed: "a hook failed on its result" };
const OUTCOMES = { error: "error", declined: "declined", skipped: "skipped", unknown: "outcome unknown", timeout: "timed out" };

export class Timeline {
  #run;
  #calls = new Map(); // the rows of calls and steps, by their ids
  #approvals = new Map(); // the same rows, by the ids of their approvals
  #families = [];
  #signals = new Map(); // the signals that a flow waits for, by the id of the step
  #attempt = null;
  #lastReply = null;
  #wait = null;
  #wasLost = false;
  #day;
  node = h("ol.timeline", { "aria-label": "Timeline" });
  contextTokens = []; // of each step's request
  source = null; // the `forked` event, if there is one

  constructor(run) {
    this.#run = run;
  }

  get awaitedSignals() {
    return [...new Set(this.#signals.values())];
  }

  add(events) {
    for (const event of events) {
      const note = NOTES[event.type]?.(event, (this.#calls.get(event.id) ?? this.#approvals.get(event.approvalId))?.name ?? event.name);
      if (note) this.#row(event, note);
      this[`on_${event.type}`]?.(event);
    }
  }

  /** Take the run's descendants as they are now. */
  showChildren(descendants) {
    const byId = new Map(descendants.map((run) => [run.runId, run]));
    for (const row of this.#families) {
      const haveEnded = row.children.show(byId);
      if (this.#run.isFlow) row.node.classList.toggle("open", !haveEnded);
    }
  }

  on_created(event) {
    const { isFlow } = this.#run;
    const row = this.#row(event, { kind: "person", line: `${event.principal} ${isFlow ? "started the flow" : "asked"} ${event.agent}` });
    row.node.append(isFlow ? structured(parseJson(event.prompt)) : h("p.text", event.prompt));
  }

  on_forked(event) {
    this.source = event;
  }

  on_worker_lost() {
    this.#wasLost = true;
  }

  on_claimed(event) {
    if (this.#wasLost) this.#row(event, { kind: "takeover", line: `${event.worker} took over from the checkpoint` });
    this.#endWait(event);
    this.#wasLost = false;
  }

  on_parked(event) {
    const line = capitalized(waitLabel(event.waitingFor));
    // A run that is woken and has nothing to do yet goes on with the same wait.
    const goesOn = this.#wait?.line === line && this.#wait.node === this.node.lastChild;
    if (!goesOn) this.#wait = Object.assign(this.#row(event, { kind: "wait", line }), { line });
    this.#wait.node.classList.add("open");
  }

  on_model_started(event) {
    const { iteration, forSummary } = event;
    const actions = !forSummary && [
      can("operator") && button("button.link", "Request", () => showSentRequest(event.runId, iteration), { "aria-label": `Request of step ${iteration}` }),
      mayDrive(this.#run) && button("button.link", "Fork", () => fork(this.#run, iteration - 1), { "aria-label": `Fork from step ${iteration}` }),
    ];
    const row = this.#row(event, { kind: "model.open", line: [forSummary ? "Summarising" : `Step ${iteration}`, actions] });
    this.#attempt = Object.assign(row, { reply: new Reply() });
    row.node.append(row.reply.node);
    if (!forSummary) this.contextTokens[iteration - 1] = event.contextTokens;
  }

  on_text_delta(event) {
    this.#attempt?.reply.add(event);
  }

  on_reasoning_delta(event) {
    this.#attempt?.reply.add(event);
  }

  on_model_replied(event) {
    const { usage } = event;
    this.#attempt.end(event, `${number(usage.promptTokens)} in, ${number(usage.completionTokens)} out`, price(usage));
    this.#attempt.reply.finish(event);
    this.#lastReply = this.#attempt.reply;
    this.#attempt = null;
    this.contextTokens[event.iteration - 1] = usage.promptTokens;
    for (const call of event.toolCalls) this.#callRow(event, call);
  }

  on_summarized(event) {
    this.#attempt.end(event, price(event.usage));
    this.#attempt = null;
  }

  on_model_failed(event) {
    this.#giveUp(event, event.error + (event.retryInMs === null ? "" : `; trying again in ${duration(event.retryInMs)}`));
  }

  on_model_lost(event) {
    this.#giveUp(event, "This attempt was cut short. The provider may bill it all the same.");
  }

  on_step_began(event) {
    const { id, step, name } = event;
    if (step === "call") return this.#callRow(event, event);
    const line = {
      run: ["Runs ", h("code", name)],
      map: ["Maps ", h("code", name)],
      ask: "Asks a person",
      sleep: `Sleeps for ${duration(event.forMs)}`,
      wait_for: `Waits for the signal ${name}${event.forMs ? `, for up to ${duration(event.forMs)}` : ""}`,
    }[step];
    if (!line) return this.#row(event, { kind: "context", line: `Took ${step}: ${event.value}` });
    const row = this.#row(event, { kind: "tool.open", line });
    this.#calls.set(id, Object.assign(row, { name: name || "the question" }));
    if (step === "wait_for") this.#signals.set(id, name);
    if (step === "map") this.#adopt(row, new Children(event.count));
  }

  on_step_ended(event) {
    this.#signals.delete(event.id);
    this.#calls.get(event.id)?.end(event, OUTCOMES[event.outcome]);
  }

  on_step_dropped(event) {
    this.#signals.delete(event.id);
    this.#calls.get(event.id)?.end(event, "no longer awaited");
  }

  on_approval_asked(event) {
    this.#approvals.set(event.approvalId, this.#openRowOf(event));
  }

  on_approval_decided({ approvalId, arguments: corrected, principal }) {
    if (corrected) this.#approvals.get(approvalId).changeArguments(corrected, principal);
  }

  on_verdict(event) {
    if (!event.id) return;
    const row = this.#openRowOf(event);
    const { kind, line } = verdict(event);
    row.node.append(h(`p.small.${{ bad: "problem", person: "why" }[kind] ?? "dim"}`, `${line}.`));
    if (event.replacement) row.changeArguments(parseJson(event.replacement), "a hook");
  }

  on_tool_started(event) {
    this.#openRowOf(event).begin(event);
  }

  on_child_spawned(event) {
    const row = this.#rowOf(event);
    if (!row.children) this.#adopt(row, new Children());
    row.children.ids.add(event.childId);
  }

  on_tool_finished(event) {
    const row = this.#rowOf(event);
    row.end(event, OUTCOMES[event.outcome]);
    row.node.classList.toggle("bad", event.outcome !== "ok");
    const remark = facts(event.settled && "It was interrupted, and its check found this outcome", BY_HOOK[event.byHook]);
    if (remark) row.node.append(h("p.why.small", `${capitalized(remark)}.`));
    row.finished = event;
    row.inside?.append(...resultOf(event));
  }

  on_ended(event) {
    this.#endWait(event);
    this.#signals.clear();
    for (const node of this.node.querySelectorAll(":scope > .open")) node.classList.remove("open");
    const row = this.#row(event, event.error ? { kind: "bad", line: `Stopped: ${event.error}` } : { kind: "good", line: "Succeeded" });
    if (event.answer && !event.error && !this.#lastReply?.becomeAnswer(event)) row.node.append(answerOf(event));
  }

  #endWait(event) {
    if (this.#wait?.node.matches(".open")) this.#wait.end(event);
  }

  #adopt(row, children) {
    row.children = children;
    row.node.append(children.node);
    this.#families.push(row);
  }

  /** Return the row of an event's call. A job's command has had none before. */
  #rowOf(event) {
    return this.#calls.get(event.id) ?? this.#callRow(event, { id: event.id, name: event.name, arguments: {} });
  }

  /** The same for a call that is about to run. It gets a new row if it has run before, as in a flow that is resumed. */
  #openRowOf(event) {
    const row = this.#rowOf(event);
    return row.finished && row.call ? this.#callRow(event, row.call) : row;
  }

  /** A call's line has the arguments that it runs with. Opened, it has each version of them, and its result. */
  #callRow(event, call) {
    const shown = h("span.dim");
    const versions = [];
    const drawVersion = ([given, label]) => [h("p.dim.small", label), verbatim(visible(asJson(given)))];
    const drawMore = () => (row.inside = h("div.stack.tight", versions.map(drawVersion), row.finished && resultOf(row.finished)));
    const row = this.#row(event, { kind: "tool.open", line: [h("code", call.name), " ", shown], drawMore });
    row.changeArguments = (given, by) => {
      versions.push([given, by ? `Arguments as changed by ${by}` : "Arguments"]);
      row.inside?.append(h("div.stack.tight", drawVersion(versions.at(-1))));
      row.call = { ...call, arguments: given };
      row.name = `${call.name}(${excerpt(argumentsLine(given), 60)})`;
      fill(shown, argumentsLine(given));
    };
    row.changeArguments(call.arguments);
    this.#calls.set(call.id, row);
    return row;
  }

  #giveUp(event, why) {
    const fact = event.usage && price(event.usage);
    if (!this.#attempt) return this.#row(event, { kind: "bad", line: why, fact });
    this.#attempt.end(event, fact);
    this.#attempt.node.classList.add("bad");
    this.#attempt.reply.finish({});
    this.#attempt.node.append(h("p.text", why));
    this.#attempt = null;
  }

  /** Add a row. A later event can `begin` its clock, and `end` it with its duration and other facts. */
  #row(event, { kind, line, fact, more, isOpen, drawMore = more && (() => verbatim(more)) }) {
    if (this.#day !== day(event.at)) this.node.append(h("li.day", (this.#day = day(event.at))));
    const meta = h("span.meta.dim", { title: moment(event.at) }, facts(fact, clock(event.at)));
    const parts = [h("span.label", line), meta];
    const head = drawMore ? disclosure(h("summary.line", parts), drawMore) : h("div.line", parts);
    if (drawMore && isOpen) head.open = true;
    const node = this.node.appendChild(h(`li.${kind}`, head));
    let began;
    return {
      node,
      begin: (later) => (began ??= later.at),
      end(later, ...known) {
        node.classList.remove("open");
        fill(meta, facts(...known, duration(Date.parse(later.at) - Date.parse(began ?? event.at)), clock(event.at)));
      },
    };
  }
}

/** Draw a call's result as the model got it. If there is more of it, that is fetched on request. */
function resultOf({ runId, id, result, hasMore }) {
  const shown = h("div.stack.tight", verbatim(result));
  const showWhole = async () => {
    fill(shown, verbatim(await get(`runs/${runId}/tool-result?${query({ call: id })}`)));
    fill(label, "The whole result");
  };
  const label = h("p.dim.small", hasMore ? ["The part of the result that the model got", button("button.link", "Show the whole result", showWhole)] : "Result");
  return [label, shown];
}
