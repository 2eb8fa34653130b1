// Answers, JSON values and long texts.

import { parseJson } from "./api.js";
import { h } from "./dom.js";
import { button } from "./forms.js";
import { markdown } from "./markdown.js";
import { number } from "./words.js";

/** A browser takes seconds to lay out much more than this. */
const MAX_SHOWN_CHARS = 200_000;
const MAX_TREE_CHARS = 20_000;
const MAX_TREE_DEPTH = 4;

export const asJson = (value) => JSON.stringify(value, null, 2);

/** Draw a text as it is. Of a very long one, the beginning is shown and the whole can be saved. */
export function verbatim(text) {
  const shown = h("pre.scrolls", { tabindex: 0 }, text.slice(0, MAX_SHOWN_CHARS));
  if (text.length <= MAX_SHOWN_CHARS) return shown;
  const save = () => {
    const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
    h("a", { href, download: "text.txt" }).click();
    URL.revokeObjectURL(href);
  };
  return [shown, h("p.dim.small", `These are the first ${number(MAX_SHOWN_CHARS)} of ${number(text.length)} characters.`, button("button.link", "Save all", save))];
}

/** Draw what a model has written. */
export const prose = (text) => (text.length > MAX_SHOWN_CHARS ? verbatim(text) : markdown(text));

/** Draw a JSON value as nested lists, if it is small enough for that. */
export const structured = (value) => (JSON.stringify(value).length > MAX_TREE_CHARS ? verbatim(asJson(value)) : tree(value, 0));

function tree(value, depth) {
  if (typeof value === "string" && value) return h("span.text", value);
  const isLeaf = !value || typeof value !== "object" || JSON.isRawJSON(value) || !Object.keys(value).length;
  if (isLeaf || depth === MAX_TREE_DEPTH) return h("code", JSON.stringify(value));
  if (Array.isArray(value)) return h("ol.items", value.map((item) => h("li", tree(item, depth + 1))));
  return h("dl.fields", Object.entries(value).map(([name, item]) => [h("dt", name), h("dd", tree(item, depth + 1))]));
}

/** Draw the answer of an `ended` event. */
export function answerOf({ answer, isTyped }) {
  if (!isTyped) return h("div.answer", prose(answer));
  return h("div.answer.typed", h("p.dim.small", "Typed output"), structured(parseJson(answer)));
}
