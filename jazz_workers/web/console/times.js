// Times as people read them, in the browser's zone.

import { h } from "./dom.js";

const UNITS = { d: 86_400_000, h: 3_600_000, min: 60_000, s: 1000, ms: 1 };
const DAY = { day: "numeric", month: "short", year: "numeric", timeZoneName: "short" };
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit" };
/** HTTP's dates are in whole seconds, so a smaller difference between two clocks cannot be told. */
const MIN_SKEW_MS = 3000;

let skewMs = 0;

/** Count from the server's clock, if this computer's is wrong. */
export function setServerTime(httpDate) {
  const ms = Date.parse(httpDate) - Date.now();
  skewMs = Math.abs(ms) > MIN_SKEW_MS ? ms : 0;
}

export const msUntil = (time) => Date.parse(time) - Date.now() - skewMs;

function formatter(parts) {
  const { format } = new Intl.DateTimeFormat("en-GB", parts);
  return (time) => format(new Date(time));
}

export const moment = formatter({ ...DAY, ...CLOCK });
export const day = formatter(DAY);
export const clock = formatter(CLOCK);

/** Format a duration in the largest unit that fits it, as in "1.5 min". */
export function duration(ms, digits = 1) {
  const [unit, size] = Object.entries(UNITS).find(([, each]) => ms >= each) ?? ["ms", 1];
  return `${Number((ms / size).toFixed(digits))} ${unit}`;
}

function fromNow(time) {
  const ms = msUntil(time);
  if (ms >= 1000) return `in ${duration(ms, 0)}`;
  return ms > -60_000 ? "just now" : `${duration(-ms, 0)} ago`;
}

/** Draw how far a time is from now, as in "in 5 min" or "2 h ago". It keeps counting. */
export const relative = (time) => h("time.relative", { datetime: time, title: moment(time) }, fromNow(time));

export function keepTimesCounting() {
  setInterval(() => {
    for (const node of document.querySelectorAll("time.relative")) {
      const text = fromNow(node.dateTime);
      if (node.textContent !== text) node.textContent = text;
    }
  }, 1000);
}
