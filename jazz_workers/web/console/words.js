// Numbers, statuses and calls as people read them.

import { h } from "./dom.js";
import { WAIT_LABELS } from "./labels.js"; // The server writes this module from core/labels.py.

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const excerpt = (text, length) => (text.length > length ? `${text.slice(0, length - 1).toWellFormed()}…` : text);
export const facts = (...parts) => parts.filter(Boolean).join(" · ");
export const waitLabel = (waitingFor) => WAIT_LABELS[waitingFor] ?? "waiting";
export const isFinished = (run) => !["queued", "running", "waiting"].includes(run.status);
export const takeovers = (run) => (run.recoveries ? count(run.recoveries, "takeover") : null);

/** Name a principal, with its tenant if it has one. */
export const who = (principal, tenant) => (tenant && principal !== `tenant:${tenant}` ? `${principal} of ${tenant}` : principal);

/** Draw a run's status as a coloured pill. */
export function status(run) {
  const needsYou = ["approval", "answer"].includes(run.waitingFor);
  return h(`span.pill.${needsYou ? "attention" : run.status}`, run.waitingFor ? waitLabel(run.waitingFor) : run.status);
}

/** An approver must see what is there, so characters that hide or reorder text are spelt out. */
export const visible = (text) =>
  text.replace(/[^\P{C}\n\t]|[\u2028\u2029]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);

/** Sum up a call's arguments in one short line. */
export function argumentsLine(given) {
  const pairs = Object.entries(given).map(([name, value]) => `${name}: ${excerpt(JSON.stringify(value), 80)}`);
  return visible(excerpt(pairs.join(", "), 200));
}

/** Say what grants allow. Their keys are made in core/run/approval_policy.py and by the tools. */
export function grantsInWords(keys) {
  const inWords = (key) => {
    const [, kind, subject] = key.match(/^([^:]*):?(.*)$/s);
    if (kind === "command_prefix") return `any command that begins with “${subject}”`;
    if (kind === "execute_command") return `the command “${subject}”${/^[\w.-]+( [\w-]+)?$/.test(subject) ? ", which may cover any arguments" : ""}`;
    return subject ? `${kind} for ${subject}` : `any call of ${kind}`;
  };
  return visible(keys.map(inWords).join(" and "));
}

/** A flow's own title is only its input. */
export const titleOf = (run) => (run.isFlow ? `${run.agent} ${run.title}` : run.title);
