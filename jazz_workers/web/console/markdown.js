// A model's Markdown as elements. The parser only makes tokens, and no HTML is ever written or read.

import { h } from "./dom.js";
import MarkdownIt from "./vendor/markdown-it.js";
import { excerpt } from "./words.js";

const parser = new MarkdownIt({ breaks: true, linkify: true }).disable("reference"); // That rule would swallow a footnote.
parser.linkify.set({ fuzzyLink: false }); // Otherwise a file such as refunds.py would be taken for a site.

export const markdown = (text) => h("div.markdown", nodesOf(parser.parse(text, {})));

function nodesOf(tokens) {
  const open = [new DocumentFragment()];
  for (const token of tokens.filter((each) => !each.hidden)) {
    if (token.nesting < 0) {
      close(open.pop());
      continue;
    }
    const node = nodeOf(token);
    open.at(-1).append(token.tag === "table" ? h("div.table", { tabindex: 0 }, node) : node);
    if (token.nesting > 0) open.push(node);
    else if (token.type === "image") close(node);
  }
  return open[0];
}

function nodeOf(token) {
  switch (token.type) {
    case "inline":
      return nodesOf(token.children);
    case "code_inline":
      return h("code", token.content);
    case "fence":
    case "code_block":
      return h("pre", token.content);
    case "link_open":
      return link(token.attrGet("href"));
    case "image": // Loading it would tell its host whatever the model has put into its address.
      return link(token.attrGet("src"), `Image: ${token.content}`);
    case "heading_open":
      return h(token.tag === "h1" || token.tag === "h2" ? "h3" : "h4");
    case "ordered_list_open":
      return h("ol", { start: token.attrGet("start") });
    case "th_open":
    case "td_open":
      return h(token.tag, { class: token.attrGet("style")?.replace("text-align:", "") });
    default:
      return token.tag ? h(token.tag) : token.content;
  }
}

/** Only a whole address on the web or of a mailbox is a link. Anything else stays text. */
function link(href, text) {
  const isSafe = /^(https?:\/\/|mailto:)/i.test(href) && URL.canParse(href);
  return isSafe ? h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, text) : h("span", { title: href }, text);
}

/** Say where a link leads, unless its text says just that. Of an address that is no link, show all. */
function close(node) {
  const destination = node.host || excerpt(node.title, 80);
  const isSaid = node.host ? URL.parse(node.textContent)?.host === node.host : node.title.endsWith(node.textContent);
  if (destination && !isSaid) node.after(h("span.dim", ` (${destination})`));
}
