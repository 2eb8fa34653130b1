// A long list of links that comes in pages, as of runs or conversations. Back returns to the same place in it.

import { getPages } from "./api.js";
import { h, say, sync } from "./dom.js";
import { poll } from "./polling.js";

let left = null; // the address of the list that was last left by one of its links, that link, and its place on the screen

/** The address of the list of this kind from which the reader has come, with its filters. */
export const addressOfList = (kind) => (left?.address.startsWith(`#/${kind}`) ? left.address : `#/${kind}`);

export class ItemList {
  #signal;
  #options;
  #looking = new AbortController();
  #rows = h("div.card.list", { onclick: ({ target }) => this.#notePlace(target.closest("a")) });
  #note = h("p.empty", { role: "status" }, "Loading…");
  #more;
  #isPlaced = false;

  /** `options` has `filters`, the `noun` of the items, and the functions `path`, `prepare`, `keyOf`, `draw` and `ifEmpty`. */
  constructor(signal, options) {
    this.#signal = signal;
    this.#options = options;
    const onclick = () => options.filters.set({ pages: options.filters.pages + 1 });
    this.#more = h("button", { type: "button", hidden: true, onclick }, `Show older ${options.noun}`);
    this.nodes = [this.#rows, this.#note, this.#more];
    this.restart();
  }

  /** Look afresh, as the filters have changed. Until the answer comes, the rows are marked as not being it. */
  restart() {
    this.#looking.abort();
    this.#looking = new AbortController();
    this.#rows.ariaBusy = "true";
    say(this.#note, "Loading…");
    const signal = AbortSignal.any([this.#signal, this.#looking.signal]);
    poll(signal, () => this.#look(signal));
  }

  async #look(signal) {
    const { filters, path, prepare = (items) => items, keyOf, draw, ifEmpty } = this.#options;
    const { items, hasMore, partial, refusal } = await getPages(path(), filters.pages, signal).catch((error) => {
      if (error.status !== 400) throw error;
      return { items: [], refusal: error.message };
    });
    const shown = await prepare(items, signal);
    if (signal.aborted) return;
    sync(this.#rows, shown, keyOf, draw);
    this.#rows.ariaBusy = null;
    this.#more.hidden = !hasMore;
    if (partial) say(this.#note, `This list is incomplete: ${partial}.`);
    else say(this.#note, refusal ?? (items.length ? "" : ifEmpty()));
    if (!this.#isPlaced) this.#returnToPlace();
    this.#isPlaced = true;
  }

  #notePlace(link) {
    if (link) left = { address: location.hash || "#/runs", href: link.href, top: link.getBoundingClientRect().top };
  }

  #returnToPlace() {
    const place = left;
    left = null;
    const link = place?.address === (location.hash || "#/runs") && [...this.#rows.children].find(({ href }) => href === place.href);
    if (!link) return;
    link.focus({ preventScroll: true });
    scrollBy(0, link.getBoundingClientRect().top - place.top);
  }
}
