// One run as a turn of its conversation: what was written, what was answered, and in a few words what was done.

import { h, show } from "../dom.js";
import { EventReader } from "../events.js";
import { cost } from "../money.js";
import { refresh } from "../polling.js";
import { moment } from "../times.js";
import { answerOf } from "../values.js";
import { argumentsLine, status } from "../words.js";
import { Reply } from "./reply.js";

export class Turn {
  #said = h("div.stack.tight");
  #footer = h("div");
  #reader;
  #reply;
  #following = null;
  #readAt;
  node = h("article.stack.tight.turn", this.#said, this.#footer);

  constructor(runId) {
    this.#reader = new EventReader(runId, (events) => events.forEach((event) => this.#add(event)));
  }

  /** Take the run as it is now. Only the active turn holds a stream, and another is read when it has changed. */
  async update(run, isActive, signal) {
    const link = h("a", { href: `#/runs/${run.runId}` }, moment(run.createdAt));
    show(this.#footer, [run.status, run.waitingFor, cost(run)], () => h("div.row.small.dim", link, status(run), cost(run)));
    if (isActive && !this.#following) {
      this.#following = new AbortController();
      this.#reader.follow(AbortSignal.any([signal, this.#following.signal]));
    }
    if (isActive || this.#readAt === run.updatedAt) return;
    this.#stopFollowing();
    await this.#reader.read(signal);
    this.#readAt = run.updatedAt;
  }

  remove() {
    this.#stopFollowing();
    this.node.remove();
  }

  #stopFollowing() {
    this.#following?.abort();
    this.#following = null;
  }

  #add(event) {
    const say = (node) => this.#said.append(node);
    switch (event.type) {
      case "created":
      case "steered":
        return say(h("div.message", h("p.dim.small", event.principal), h("p.text", event.prompt ?? event.text)));
      case "model_started":
        this.#reply = new Reply();
        return say(this.#reply.node);
      case "text_delta":
      case "reasoning_delta":
        return this.#reply?.add(event);
      case "model_failed":
      case "model_lost":
        return this.#reply?.finish({});
      case "model_replied":
        this.#reply?.finish(event);
        return event.toolCalls.forEach((call) => say(h("p.dim.small.clipped", h("code", call.name), " ", argumentsLine(call.arguments))));
      case "ended":
        if (event.error) say(h("p.problem", `Stopped: ${event.error}`));
        else if (event.answer && !this.#reply?.becomeAnswer(event)) say(answerOf(event));
        return this.#following && refresh();
      case "approval_asked":
        return this.#following && refresh();
    }
  }
}
