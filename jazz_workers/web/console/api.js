// Talking to the HTTP API.

import { tab, token } from "./storage.js";

const READ_TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /** Without a status, no reply came. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the server has said no. Otherwise a change that was asked for may have happened all the same. */
  get isRefusal() {
    return this.status < 500;
  }
}

/** Who is signed in, as `/v1/me` says. */
export const me = { tenant: null, principal: null, can: [] };
export const can = (right) => me.can.includes(right);

/** Whether this token sees a principal's runs. An approver may be shown a call and not its run. */
export const seesRunsOf = (principal) => !me.tenant || [principal, `tenant:${me.tenant}`].includes(me.principal);

export const randomId = (bytes = 16) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Parse JSON. An integer that JavaScript would round, such as a 64-bit id, keeps its digits. */
export function parseJson(text) {
  const isRounded = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);
  const keepDigits = (_, value, { source }) => (isRounded(value) ? JSON.rawJSON(source) : value);
  return JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
}

export function noReply() {
  throw new ApiError("No reply came from the server.");
}

export async function request(path, options) {
  const sent = token.get();
  const headers = { Authorization: `Bearer ${sent}`, ...options.headers };
  const response = await fetch(`v1/${path}`, { ...options, headers }).catch(noReply);
  if (response.status === 401 && sent === token.get()) dispatchEvent(new Event("unauthorized"));
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new ApiError(typeof error === "string" ? asSentence(error) : `The server answered ${response.status}.`, response.status);
}

const asSentence = (text) => text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/[^.?]$/, "$&.");
const bodyOf = async (response) => parseJson(await response.text().catch(noReply));
const read = (path, signal) => request(path, { signal: AbortSignal.any([AbortSignal.timeout(READ_TIMEOUT_MS), signal].filter(Boolean)) });

export const get = async (path, signal) => bodyOf(await read(path, signal));

/** Get the first pages of a list. `partial` says why items may be missing from them. */
export async function getPages(path, pages, signal) {
  const items = [];
  let partial = null;
  for (let left = pages; left && path; left--) {
    const response = await read(path, signal);
    items.push(...(await bodyOf(response)));
    path = response.headers.get("Link")?.match(/\/v1\/([^>]*)/)[1];
    partial = response.headers.get("Jazz-Partial");
  }
  return { items, hasMore: Boolean(path), partial };
}

/** Write a query string of the parameters that have a value. */
export const query = (parameters) => String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));

/** Ask for a change. It has no timeout, since giving up on a request does not stop it from taking effect. */
async function change(path, options, ifUnsure = "") {
  try {
    return await bodyOf(await request(path, options));
  } catch (error) {
    if (!error.isRefusal) error.message += ` It is not known whether this took effect.${ifUnsure}`;
    throw error;
  } finally {
    dispatchEvent(new Event("changed"));
  }
}

const posting = (body, headers) => ({ method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } });

export const post = (path, body = {}) => change(path, posting(body));
export const remove = (path) => change(path, { method: "DELETE" });

/** Post something that must not happen twice. Until it is accepted, a request with the same `essence` has the same key. */
export async function postOnce(path, body, essence = body) {
  const name = `key of ${path} ${JSON.stringify(essence)}`;
  const key = tab.get(name) ?? randomId();
  tab.set(name, key);
  const ifUnsure = " Sending it again as it is cannot double it. Once changed, it counts as another.";
  const said = await change(path, posting(body, { "Idempotency-Key": key }), ifUnsure);
  tab.forget(name);
  return said;
}
