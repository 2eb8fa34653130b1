// Why a queued run has not begun.

import { can, get } from "../api.js";

/** Mark the queued runs whose queue no worker serves. Only the operator may know of the workers. */
export async function withAttendance(runs, signal) {
  if (!can("operator") || !runs.some((run) => run.status === "queued")) return runs;
  const served = new Set((await get("fleet", signal)).workers.flatMap((worker) => worker.queues));
  return runs.map((run) => ({ ...run, isUnattended: run.status === "queued" && !served.has(run.queue) }));
}

export function queueNotice({ isUnattended, queue, refusal }) {
  if (isUnattended) return `No worker serves the queue ${queue}, so this run waits. Start one with: jazz-workers worker --queues ${queue}`;
  return refusal && `A worker has left this run to others: ${refusal}`;
}
