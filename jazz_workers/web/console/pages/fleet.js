// The page of the fleet: its workers, queues, concurrency limits, bridges, schedules and spend.

import { get } from "../api.js";
import { spendPlot } from "../charts.js";
import { h, sync } from "../dom.js";
import { dollars } from "../money.js";
import { poll } from "../polling.js";
import { moment, relative } from "../times.js";
import { number, status } from "../words.js";

const DAYS = 30;

const gauge = (value, max) => [h("meter", { value, max, "aria-hidden": "true" }), ` ${value} of ${max}`];
const total = (rows, amount) => rows.reduce((sum, row) => sum + amount(row), 0);

/** For each table: what to say if it is empty, and its columns. */
const TABLES = {
  Workers: [
    "No worker is ready. Start one with: jazz-workers worker",
    { Name: (w) => w.name, Runs: (w) => gauge(w.running, w.concurrency), Queues: (w) => w.queues.join(", "), Started: (w) => relative(w.startedAt) },
  ],
  Queues: ["No queue is in use.", { Name: (q) => q.name, Workers: (q) => q.workers, Queued: (q) => q.queued }],
  Limits: ["No limit is in use.", { Name: (l) => l.name, "In use": (l) => gauge(l.inUse, l.limit), Waiting: (l) => l.waiting }],
  Bridges: [
    "No bridge is running.",
    {
      Service: (b) => b.service,
      State: (b) => h(`span.pill.${b.healthy ? "succeeded" : "failed"}`, b.healthy ? "healthy" : "unhealthy"),
      "Chats waiting": (b) => b.chatsWaiting,
      Detail: (b) => b.detail,
    },
  ],
  Schedules: [
    "Nothing is scheduled.",
    {
      Name: (s) => s.name,
      When: (s) => [h("code", s.schedule), ` ${s.timezone}`],
      Next: (s) => s.nextAt && moment(s.nextAt),
      "Last run": (s) => s.lastRun && h("a", { href: `#/runs/${s.lastRun.runId}` }, status(s.lastRun)),
    },
  ],
  "Spend today, in UTC": [
    "Nothing was spent today.",
    { Agent: (u) => (u.tenant ? `${u.agent}, for ${u.tenant}` : u.agent), Model: (u) => u.model, Calls: (u) => number(u.calls), Cost: (u) => dollars(u.costUSD, u.costKnown) },
  ],
};

export function fleetPage(signal) {
  const tiles = h("div.tiles");
  const cards = h("div.grid");
  const loading = h("p.empty", "Loading…");
  poll(signal, async () => {
    const [fleet, schedules, usage] = await Promise.all(["fleet", "schedules", `usage?days=${DAYS}`].map((path) => get(path, signal)));
    const figures = {
      Workers: fleet.workers.length,
      Running: total(fleet.workers, (worker) => worker.running),
      Queued: total(fleet.queues, (queue) => queue.queued),
      [`Spent in ${DAYS} days`]: dollars(total(usage, (row) => row.costUSD), usage.every((row) => row.costKnown)),
    };
    const rows = {
      Spend: usage,
      "Spend today, in UTC": usage.filter((row) => row.day === new Date().toISOString().slice(0, 10)),
      Workers: fleet.workers,
      Queues: fleet.queues,
      Schedules: schedules,
      Limits: fleet.limits,
      Bridges: fleet.bridges,
    };
    loading.remove();
    sync(tiles, Object.entries(figures), ([name]) => name, ([name, value]) => h("div.card", h("p.dim", name), h("p.big", value)));
    sync(cards, Object.entries(rows), ([name]) => name, card);
  });
  return [h("h1", "Fleet"), loading, tiles, cards];
}

function card([name, rows]) {
  if (!(name in TABLES)) return h("section.card", h("h2", name), spendPlot(rows, DAYS));
  const [ifEmpty, columns] = TABLES[name];
  return h("section.card", h("h2", name), rows.length ? table(rows, columns) : h("p.dim", ifEmpty));
}

function table(rows, columns) {
  const line = (row) => h("tr", Object.values(columns).map((cell) => h("td", cell(row))));
  const head = h("thead", h("tr", Object.keys(columns).map((name) => h("th", name))));
  return h("div.table", { tabindex: 0 }, h("table", head, h("tbody", rows.map(line))));
}
