// One reply of a model, from its first streamed word until it is whole.

import { fill, h } from "../dom.js";
import { answerOf, prose } from "../values.js";

/** Markdown is parsed whole each time, so a stream is not drawn more often than this. */
const REDRAW_MS = 120;

export class Reply {
  #written = { reasoning: "", text: "" };
  #thoughts = h("p.text.dim");
  #reasoning = h("details.reasoning", { hidden: true, open: true }, h("summary.dim", "Reasoning"), this.#thoughts);
  #text = h("div");
  #timer = null;
  node = h("div.reply", this.#reasoning, this.#text);

  /** Take a `text_delta` or a `reasoning_delta`. After a reconnection, they come again from the beginning. */
  add({ type, offset, text }) {
    const kind = type.replace("_delta", "");
    this.#written[kind] = (offset ? this.#written[kind] : "") + text;
    this.#timer ??= setTimeout(() => this.#draw(), REDRAW_MS);
  }

  /** Take the whole of it, which is all that counts. */
  finish({ text = "", reasoning = "" }) {
    this.#written = { text, reasoning };
    this.#reasoning.open = false;
    this.#draw();
  }

  /** If this reply is the answer of an `ended` event, show it as that and return true. */
  becomeAnswer(ended) {
    if (this.#written.text.trim() !== ended.answer.trim() && !(ended.isTyped && isJson(this.#written.text))) return false;
    fill(this.#text, answerOf(ended));
    return true;
  }

  #draw() {
    clearTimeout(this.#timer);
    this.#timer = null;
    const { reasoning, text } = this.#written;
    this.#reasoning.hidden = !reasoning;
    fill(this.#thoughts, reasoning);
    fill(this.#text, text ? prose(text) : null);
  }
}

const isJson = (text) => /^\s*(```|[{[])/.test(text);
