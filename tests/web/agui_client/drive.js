// One `HttpAgent`, which checks every event that it gets. Each line of input is a run, and each of output its result.

import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const [url, token, threadId] = process.argv.slice(2);
const agent = new HttpAgent({ url, threadId, headers: { Authorization: token } });

for await (const line of createInterface({ input: process.stdin })) {
  const { add = [], resume, dropAfter } = JSON.parse(line);
  const events = [];
  let error = null;
  const onEvent = ({ event }) => {
    events.push(event);
    if (event.type === dropAfter) agent.abortRun();
  };
  agent.addMessages(add);
  await agent.runAgent({ resume }, { onEvent }).catch((thrown) => (error = String(thrown)));
  console.log(JSON.stringify({ events, error, messages: agent.messages, interrupts: agent.pendingInterrupts }));
}
