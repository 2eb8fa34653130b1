// The events that are a row of the timeline by themselves.

import { h } from "../dom.js";
import { dollars } from "../money.js";
import { duration } from "../times.js";
import { asJson } from "../values.js";
import { capitalized, count, number } from "../words.js";

const REDIRECTIONS = {
  cut_off: "Was asked to go on",
  invalid_output: "Gave an answer that does not fit its type",
  rejected: "Gave an answer that a hook rejected",
};
const HOOKED = { input: "the message", before_tool: "this call", after_tool: "the result", output: "the answer" };

const shrunk = (event) => `${number(event.tokensBefore)} → ${number(event.tokensAfter)} tokens`;

/** Format what model calls have cost. A `~` marks an estimate, as of an attempt that was lost. */
export function price(...usages) {
  const amount = dollars(usages.reduce((sum, usage) => sum + usage.costUSD, 0), usages.every((usage) => usage.costUSD !== null));
  return usages.some((usage) => usage.estimated && usage.costUSD) ? `~${amount}` : amount;
}

export function verdict({ outcome, hook, reason, replacement, point }) {
  const subject = HOOKED[point];
  const because = reason ? `: ${reason}` : "";
  if (outcome === "failed") return { kind: "bad", line: capitalized(reason) };
  if (outcome === "invalid") return { kind: "bad", line: `The answer does not fit its type${because}` };
  if (outcome === "rejected") return { kind: "bad", line: `The hook ${hook} rejected ${subject}${because}` };
  if (outcome === "asked") return { kind: "person", line: `The hook ${hook} wants a person to see ${subject}${because}`, more: replacement };
  if (hook) return { kind: "context", line: `The hook ${hook} changed ${subject}`, more: replacement };
  return point !== "output" && { kind: "context", line: `The hooks passed ${subject}` }; // An answer's type has a verdict too.
}

function decision({ decision, principal, text, arguments: corrected }, call) {
  if (decision === "expired") return { kind: "bad", line: `No one decided on ${call} in time` };
  const line = `${principal} ${decision}${decision === "answered" ? "" : ` ${call}`}${corrected ? ", with corrected arguments" : ""}${text ? `: ${text}` : ""}`;
  return { kind: "person", line, more: corrected && asJson(corrected), isOpen: true };
}

function advice({ use, shadow, error, rulings, usages }) {
  if (!rulings.length && !usages.length && !error) return null;
  return {
    kind: "context",
    line: `The judge, on ${use}${shadow ? " in shadow" : ""}: ${error ?? count(rulings.length, "ruling")}`,
    more: rulings.map((ruling) => `${ruling.verdict}: ${ruling.subject}`).join("\n"),
    fact: usages.length > 0 && price(...usages),
  };
}

/**
 * Each function gets an event and the call that it is about, in words. It returns the row's `kind` and `line`, and
 * perhaps `more` to open and a `fact` for its margin, or nothing if this event needs no row.
 */
export const NOTES = {
  worker_lost: (e) => ({ kind: "takeover", line: `Lost the worker ${e.worker}: ${e.cause}` }),
  released: (e) => ({ kind: "wait", line: e.reason === "drain" ? "Handed over by a worker that is stopping" : "Gave way to other runs" }),
  refused: (e) => ({ kind: "bad", line: `${e.worker} cannot take it: ${e.reason}` }),
  compacted: (e) => ({ kind: "context", line: `Summarised its history, ${shrunk(e)}`, more: e.summary }),
  trimmed: (e) => ({ kind: "context", line: `Dropped its oldest steps, ${shrunk(e)}` }),
  clipped: (e) => ({ kind: "context", line: `Cut ${count(e.ids.length, "result")} to fit the window` }),
  compaction_failed: (e) => ({ kind: "bad", line: `Could not summarise its history: ${e.error}` }),
  redirected: (e) => ({ kind: "bad", line: REDIRECTIONS[e.reason] ?? "Was told to change course", more: e.text }),
  signalled: (e) => ({ kind: "person", line: `${e.principal} sent the signal ${e.name}`, more: asJson(e.payload) }),
  restarted: (e) => ({ kind: "context", line: "Began again", more: asJson(e.input) }),
  commands_lost: (e) => ({ kind: "bad", line: `Lost ${count(e.ids.length, "background command")}` }),
  handed_off: (e) => ({ kind: "context", line: `Handed off to ${e.agent}` }),
  tool_paused: (e, call) => ({ kind: "wait", line: `${call} pauses for up to ${duration(e.forMs)}` }),
  approval_asked: (e) => ({ kind: "person", ...(e.isQuestion ? { line: `Asked: ${e.preview}` } : { line: `Asked for an approval of ${e.name}`, more: e.preview }) }),
  steered: (e) => ({ kind: "person", line: h("span.text", `${e.principal}: ${e.text}`) }),
  cancel_requested: (e) => ({ kind: "person", line: `${e.principal} asked it to stop` }),
  resumed: (e) => ({ kind: "person", line: `Resumed by ${e.principal}` }),
  tool_finished_late: (e) => ({ kind: "tool", line: `${e.name} finished after all: ${e.outcome}`, more: e.result }),
  forked: (e) => ({ kind: "wait", line: [`Began with the first ${count(e.iteration, "step")} of `, h("a", { href: `#/runs/${e.sourceId}` }, "another run")] }),
  prepared: (e) => e.notices.length > 0 && { kind: "wait", line: e.notices.join("; ") },
  verdict: (e) => !e.id && verdict(e), // One on a call is part of that call's row.
  approval_decided: decision,
  judged: advice,
};
