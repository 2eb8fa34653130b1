// Building elements. Everything reaches the page through here, and a string always becomes text, never markup.

const SVG = "http://www.w3.org/2000/svg";

/**
 * Make an element from "tag.class.class", an optional object of attributes and `on…` handlers, and its children.
 * An attribute or a child that is false, null or undefined is left out.
 */
export const h = (spec, ...rest) => build((tag) => document.createElement(tag), spec, rest);
export const svg = (spec, ...rest) => build((tag) => document.createElementNS(SVG, tag), spec, rest);

function build(create, spec, rest) {
  const [tag, ...classes] = spec.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (isThere(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, rest);
}

const isThere = (value) => value !== false && value !== null && value !== undefined;

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(isThere));
  return node;
}

/** Set an element's text, without touching it if that is its text already. */
export function say(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const drawn = new WeakMap();

/** Show a list. Only an item that has changed is drawn again, so focus, selection and half-typed text stay. */
export function sync(parent, items, keyOf, draw) {
  const before = drawn.get(parent) ?? new Map();
  const now = new Map();
  const focused = document.activeElement;
  let refocus;
  for (const item of items) {
    const key = keyOf(item);
    const json = JSON.stringify(item);
    const old = before.get(key);
    now.set(key, old?.json === json ? old : { json, node: draw(item) });
    if (old && old !== now.get(key) && old.node.contains(focused)) {
      refocus = focusable(now.get(key).node)[focusable(old.node).indexOf(focused)];
    }
  }
  for (const [key, old] of before) if (now.get(key) !== old) old.node.remove();
  [...now.values()].forEach(({ node }, place) => {
    if (parent.children[place] !== node) parent.insertBefore(node, parent.children[place] ?? null);
  });
  drawn.set(parent, now);
  refocus?.focus({ preventScroll: true });
}

/** Show one value as `sync` shows a list, or nothing if the value is falsy. */
export const show = (parent, value, draw) => sync(parent, value ? [value] : [], () => 0, draw);

const focusable = (node) => [node, ...node.querySelectorAll("*")].filter((each) => each.matches("a, button, input"));

/** Draw names and values as a list of terms. A pair with no value is left out. */
export const terms = (pairs) => h("dl", Object.entries(pairs).map(([name, value]) => value ? [h("dt", name), h("dd", value)] : null));

/** Draw something that opens. Its content is drawn when it is first opened, as a long run has thousands of these. */
export function disclosure(summary, drawContent) {
  const node = h("details", summary);
  node.addEventListener("toggle", () => node.append(h("div.stack.tight", drawContent())), { once: true });
  return node;
}
