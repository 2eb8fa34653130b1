// A page's filters. They are kept in its address, so that a link, a reload and Back all show the same list.

import { query } from "./api.js";
import { h } from "./dom.js";

const TYPING_PAUSE_MS = 250;

export class Filters {
  #page;
  #onChange;
  #typingTimer;
  values = Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

  constructor(signal, onChange) {
    this.#page = location.hash.split("?")[0] || "#/runs";
    this.#onChange = onChange;
    signal.addEventListener("abort", () => clearTimeout(this.#typingTimer));
  }

  get areSet() {
    return Object.entries(this.values).some(([name, value]) => value && name !== "pages");
  }

  /** How many pages of the list are shown. Any other change goes back to one. */
  get pages() {
    return Math.max(1, parseInt(this.values.pages) || 1);
  }

  set(change) {
    clearTimeout(this.#typingTimer);
    Object.assign(this.values, { pages: "" }, change);
    history.replaceState(null, "", [this.#page, query(this.values)].filter(Boolean).join("?"));
    this.#onChange();
  }

  text(name, label) {
    const oninput = ({ target }) => {
      this.values[name] = target.value.trim();
      clearTimeout(this.#typingTimer);
      this.#typingTimer = setTimeout(() => this.set({}), TYPING_PAUSE_MS);
    };
    return h(`input.${name}`, { type: "search", placeholder: label, "aria-label": label, maxlength: 200, value: this.values[name], oninput });
  }

  date(name, label) {
    const onchange = ({ target }) => this.set({ [name]: target.value });
    return h("label.date", h("span.dim", label), h("input", { type: "date", max: "9999-01-01", value: this.values[name], onchange }));
  }

  /** Draw one of a few choices as tabs. `choices` has the value of each by its label. */
  tabs(name, label, choices) {
    const tab = ([text, value]) => {
      const onchange = () => this.set({ [name]: value });
      return h("label", h("input", { type: "radio", name, checked: value === (this.values[name] ?? ""), onchange }), text);
    };
    return h("div.tabs", { role: "radiogroup", "aria-label": label }, Object.entries(choices).map(tab));
  }

  /** Draw a choice among names. Returns it, with the function that adds names to it. */
  choice(name, label, blank) {
    const onchange = ({ target }) => this.set({ [name]: target.value });
    const node = h("select.filter", { "aria-label": label, onchange }, h("option", { value: "" }, blank));
    const offer = (names) => {
      for (const value of new Set(names).difference(new Set([...node.options].map((option) => option.value)))) {
        if (value) node.add(h("option", { value }, value), [...node.options].find((option) => option.value > value));
      }
    };
    offer([this.values[name]]);
    node.value = this.values[name] ?? "";
    return { node, offer };
  }
}
