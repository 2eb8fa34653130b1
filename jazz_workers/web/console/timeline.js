// A run's events as rows. A model call or a tool call is one row, which its later events complete.

import { action, fill, h } from "./dom.js";
import { dollars } from "./money.js";
import { capitalized, count, duration, number, waitLabel } from "./words.js";

const shrunk = (event) => `${number(event.tokensBefore)} → ${number(event.tokensAfter)} tokens`;

const REDIRECTIONS = {
  cut_off: "Was asked to go on",
  invalid_output: "Gave an answer that does not fit its type",
  rejected: "Gave an answer that a hook rejected",
};
const VERDICTS = { passed: "made a replacement", asked: "asks for a person", rejected: "rejected this" };
const verdictLine = (event) => `The hook ${event.hook} ${VERDICTS[event.outcome]}${event.reason && ": "}${event.reason}`;

const MAX_CHILD_LINKS = 100;
const STEPS = {
  sleep: (e) => `Sleeps for ${duration(e.forMs)}`,
  wait_for: (e) => `Waits for the signal ${e.name}`,
};

/** The events that are a row by themselves. Each function returns the row's kind, its line, and any details. */
const NOTES = {
  worker_lost: (e) => ["takeover", `Lost the worker ${e.worker}: ${e.cause}`],
  released: (e) => ["wait", e.reason === "drain" ? "Handed over by a worker that is stopping" : "Gave way to other runs"],
  refused: (e) => ["bad", `${e.worker} cannot take it: ${e.reason}`],
  compacted: (e) => ["context", `Summarised its history, ${shrunk(e)}`, e.summary],
  trimmed: (e) => ["context", `Dropped its oldest steps, ${shrunk(e)}`],
  clipped: (e) => ["context", `Cut ${count(e.ids.length, "result")} to fit the window`],
  compaction_failed: (e) => ["bad", `Could not summarise its history: ${e.error}`],
  redirected: (e) => ["bad", REDIRECTIONS[e.reason] ?? "Was told to change course", e.text],
  verdict: (e) => e.outcome === "failed" ? ["bad", capitalized(e.reason)] : e.hook && ["context", verdictLine(e), e.replacement],
  step_began: (e) => STEPS[e.step] && ["wait", STEPS[e.step](e)],
  step_ended: (e) => e.outcome === "timeout" && ["bad", "A wait has timed out"],
  signalled: (e) => ["person", `${e.principal} sent the signal ${e.name}`, JSON.stringify(e.payload, null, 2)],
  restarted: (e) => ["context", "Began again", JSON.stringify(e.input, null, 2)],
  commands_lost: (e) => ["bad", `Lost ${count(e.ids.length, "background command")}`],
  handed_off: (e) => ["context", `Handed off to ${e.agent}`],
  approval_decided: (e) => ["person", `${capitalized(e.decision)} by ${e.principal}${e.arguments ? ", with corrected arguments" : ""}`, e.arguments ? JSON.stringify(e.arguments, null, 2) : e.text],
  steered: (e) => ["person", `${e.principal}: ${e.text}`, e.text.length > 80 && e.text],
  cancel_requested: (e) => ["person", `${e.principal} asked it to stop`],
  resumed: (e) => ["person", `Resumed by ${e.principal}`],
  tool_finished_late: (e) => ["tool", `${e.name} finished after all`, e.result],
  forked: (e) => ["wait", ["Forked from ", h("a", { href: `#/runs/${e.sourceId}` }, e.sourceId)]],
  prepared: (e) => e.notices.length > 0 && ["wait", e.notices.join("; ")],
  judged: (e) =>
    e.rulings.length > 0 && [
      "context",
      `The judge, on ${e.use}${e.shadow ? " in shadow" : ""}: ${e.error ?? count(e.rulings.length, "ruling")}`,
      e.rulings.map((ruling) => `${ruling.verdict}: ${ruling.subject}`).join("\n"),
    ],
};

export class Timeline {
  #rows = h("ol.timeline", { "aria-label": "Timeline" });
  #calls = new Map();
  #onFork;
  #attempt;
  #wait;
  #wasLost = false;
  node = h("section.card", this.#rows);
  context = { window: 0, points: [] };
  hasEnded = false;

  constructor(onFork) {
    this.#onFork = onFork;
  }

  add(events) {
    for (const event of events) {
      const note = NOTES[event.type]?.(event);
      if (note) this.#row(event, ...note);
      this[`on_${event.type}`]?.(event);
    }
  }

  on_created(event) {
    this.#row(event, "person", `${event.principal} asked ${event.agent}`).node.append(h("p.prose", event.prompt));
  }

  on_prepared(event) {
    this.context.window = event.contextWindow;
  }

  on_worker_lost() {
    this.#wasLost = true;
  }

  on_claimed(event) {
    if (this.#wasLost) this.#row(event, "takeover", `${event.worker} took over from the checkpoint`);
    this.#wait?.end(event);
    this.#wait = null;
    this.#wasLost = false;
  }

  on_parked(event) {
    this.#wait = this.#row(event, "wait.open", capitalized(waitLabel(event.waitingFor)));
  }

  on_model_started(event) {
    const row = this.#row(event, "model.open", event.forSummary ? "Summarising" : `Step ${event.iteration}`);
    this.#attempt = { ...row, text: row.node.appendChild(h("p.prose")) };
    if (event.forSummary) return;
    this.context.points[event.iteration - 1] = event.contextTokens;
    const onclick = action(async () => this.#onFork(event.iteration - 1));
    row.label.append(h("button.link", { onclick, "aria-label": `Fork from step ${event.iteration}` }, "Fork"));
  }

  on_text_delta(event) {
    // After a reconnection, the reply's text comes again from its beginning.
    if (event.offset === 0) this.#attempt?.text.replaceChildren();
    this.#attempt?.text.append(event.text);
  }

  on_model_replied(event) {
    const { usage } = event;
    this.#attempt.end(event, `${number(usage.promptTokens)} in, ${number(usage.completionTokens)} out`, price(usage));
    this.context.points[event.iteration - 1] = usage.promptTokens;
    if (event.reasoning) this.#attempt.text.before(h("details", h("summary.dim", "Reasoning"), h("pre", event.reasoning)));
    fill(this.#attempt.text, event.text).classList.toggle("answer", !event.toolCalls.length);
    this.#attempt = null;
    for (const call of event.toolCalls) {
      const given = Object.values(call.arguments).map((value) => (typeof value === "string" ? value : JSON.stringify(value)));
      const line = [h("code", call.name), " ", h("span.dim", given.join(" ").slice(0, 200))];
      this.#calls.set(call.id, this.#row(event, "tool.open", line, JSON.stringify(call.arguments, null, 2)));
    }
  }

  on_summarized(event) {
    this.#attempt.end(event, price(event.usage));
  }

  on_model_failed(event) {
    this.#giveUp(event, event.error + (event.retryInMs === null ? "" : `; trying again in ${duration(event.retryInMs)}`));
  }

  on_model_lost(event) {
    this.#giveUp(event, "This attempt was cut short.");
  }

  on_step_began(event) {
    if (!["call", "run", "map"].includes(event.step)) return;
    const details = event.step === "map" ? undefined : JSON.stringify(event.arguments, null, 2);
    const line = [h("code", event.name), " ", event.step === "map" ? h("span.dim", count(event.count, "item")) : ""];
    this.#calls.set(event.id, this.#row(event, event.step === "call" ? "tool.open" : "tool", line, details));
  }

  on_tool_started(event) {
    if (!this.#calls.has(event.id)) this.#calls.set(event.id, this.#row(event, "tool.open", h("code", event.name), " "));
    this.#calls.get(event.id).begin(event);
  }

  on_child_spawned(event) {
    const { node } = this.#calls.get(event.id);
    if (node.childElementCount < MAX_CHILD_LINKS) node.append(h("a.child", { href: `#/runs/${event.childId}` }, `↳ ${event.name}`));
  }

  on_tool_finished(event) {
    this.on_tool_started(event);
    const row = this.#calls.get(event.id);
    row.end(event, event.outcome !== "ok" && event.outcome);
    row.node.classList.toggle("bad", event.outcome !== "ok");
    row.node.querySelector("details").append(h("pre", event.result));
  }

  on_resumed() {
    this.hasEnded = false;
  }

  on_ended(event) {
    this.#wait?.end(event);
    const row = this.#row(event, event.error ? "bad" : "good", event.error ? `Stopped: ${event.error}` : "Succeeded");
    if (!this.context.points.length && event.answer) row.node.append(h("p.prose.answer", event.answer));
    this.#wait = null;
    this.hasEnded = true;
  }

  #giveUp(event, why) {
    if (!this.#attempt) return this.#row(event, "bad", why);
    this.#attempt.end(event);
    this.#attempt.node.classList.add("bad");
    fill(this.#attempt.text, why);
    this.#attempt = null;
  }

  /** Add a row. A later event can `begin` its clock, and `end` it with its duration and other facts. */
  #row(event, kind, line, more) {
    const label = h("span.label", line);
    const meta = h("span.meta.dim", new Date(event.at).toLocaleTimeString("en-GB"));
    const head = more ? h("details", h("summary.line", label, meta), h("pre", more)) : h("div.line", label, meta);
    const node = this.#rows.appendChild(h(`li.${kind}`, { title: new Date(event.at).toLocaleString() }, head));
    let began;
    return {
      node,
      label,
      begin: (later) => (began ??= later.type === "tool_started" ? later.at : event.at),
      end(later, ...facts) {
        node.classList.remove("open");
        fill(meta, [...facts, duration(Date.parse(later.at) - Date.parse(began ?? event.at))].filter(Boolean).join(" · "));
      },
    };
  }
}

const price = (usage) => usage.costUSD !== null && dollars(usage.costUSD);
