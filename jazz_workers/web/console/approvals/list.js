// A list of approvals in which nothing moves unless its reader asks. A card that closes stays where it is, and a new
// approval is announced. Only into a list that has no cards does one come by itself.

import { getPages } from "../api.js";
import { h, say } from "../dom.js";
import { number } from "../words.js";
import { cardFor } from "./card.js";

const PAGE = 50;

export class ApprovalList {
  #cards = new Map(); // those that are shown, by their approval's id
  #pending = [];
  #announced = new Set(); // the ids that were pending when the cards were last laid out
  #passes = () => true;
  #onChange;
  #list = h("div.stack");
  #tally = h("span.dim", { role: "status" });
  #tidy = h("button", { type: "button", name: "tidy", onclick: () => this.#layOut({ focus: true }) });
  #more = h("button", { type: "button", hidden: true, onclick: () => this.#showMore() });
  node = h("div.stack.approvals", { hidden: true }, h("div.row.spread.tally", this.#tally, this.#tidy), this.#list, this.#more);
  /** On a phone the list comes after a run's steps, out of sight. This button leads to it. */
  pointer = h("button.primary.pointer", { type: "button", hidden: true, onclick: () => this.node.scrollIntoView() }, "↓ Something waits for you");

  constructor(onChange = () => {}) {
    this.#onChange = onChange;
  }

  get isEmpty() {
    return !this.#cards.size;
  }

  /** Take all the approvals that are pending now. */
  async update(pending, signal) {
    this.#pending = pending;
    if (this.isEmpty) this.#layOut();
    this.#count();
    const ids = new Set(pending.map(({ id }) => id));
    await Promise.all([...this.#cards].filter(([id]) => !ids.has(id)).map(([, card]) => card.check(signal)));
  }

  /** Take those of a run and its descendants, given the run as the server has just described it. */
  async updateFor(run, signal) {
    const path = `approvals?limit=1000&run=${run?.runId}`;
    await this.update(run?.approvals.length ? (await getPages(path, Infinity, signal)).items : [], signal);
  }

  /** Begin again with the approvals that pass a test. */
  filter(passes) {
    this.#passes = passes;
    this.#pending = this.#pending.filter(({ id }) => !this.#cards.get(id)?.isClosed);
    this.#cards.clear();
    this.#list.replaceChildren();
    this.#announced = new Set(this.#pending.map(({ id }) => id));
    this.#layOut();
  }

  get #waiting() {
    return this.#pending.filter((approval) => this.#passes(approval) && !this.#cards.get(approval.id)?.isClosed);
  }

  get #notShown() {
    return Object.groupBy(this.#waiting.filter(({ id }) => !this.#cards.has(id)), ({ id }) => (this.#announced.has(id) ? "old" : "fresh"));
  }

  /** A card stays for as long as it holds something that its reader has typed. */
  get #spent() {
    return [...this.#cards].filter(([, card]) => card.isClosed && !card.hasUnsentText);
  }

  #layOut({ focus = false } = {}) {
    const { fresh = [], old = [] } = this.#notShown;
    for (const [id, card] of this.#spent) {
      card.node.remove();
      this.#cards.delete(id);
      this.#pending = this.#pending.filter((approval) => approval.id !== id);
    }
    for (const card of this.#cards.values()) card.hold();
    const [first] = this.#add(fresh.slice(0, PAGE));
    this.#add(old.slice(0, Math.max(0, PAGE - this.#cards.size)));
    this.#announced = new Set(this.#pending.map(({ id }) => id));
    this.#count();
    if (focus) (first ?? this.#cards.values().next().value)?.node.focus();
  }

  #showMore() {
    const [first] = this.#add(this.#notShown.old?.slice(0, PAGE) ?? []);
    this.#count();
    first?.node.focus({ preventScroll: true });
  }

  #add(approvals) {
    return approvals.map((approval) => {
      const card = cardFor(approval, () => this.#count());
      card.hold();
      this.#cards.set(approval.id, card);
      this.#list.append(card.node);
      return card;
    });
  }

  #count() {
    const { fresh = [], old = [] } = this.#notShown;
    const spent = this.#spent.length;
    this.node.hidden = this.isEmpty;
    say(this.#tally, `${number(this.#waiting.length)} waiting${fresh.length ? `, ${number(fresh.length)} new` : ""}`);
    say(this.#tidy, fresh.length ? `Show ${number(fresh.length)} new` : `Clear away ${number(spent)} closed`);
    this.#tidy.classList.toggle("primary", fresh.length > 0);
    this.#tidy.hidden = !fresh.length && !spent;
    say(this.#more, `Show more of the other ${number(old.length)}`);
    this.#more.hidden = !old.length;
    this.pointer.hidden = !this.#waiting.length;
    this.#onChange();
  }
}
