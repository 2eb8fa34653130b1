// The page that lists conversations.

import { can, randomId } from "../api.js";
import { h } from "../dom.js";
import { Filters } from "../filters.js";
import { button } from "../forms.js";
import { ItemList } from "../item_list.js";
import { moment, relative } from "../times.js";
import { facts, who } from "../words.js";
import { conversationAddress } from "./conversation.js";

export function conversationsPage(signal) {
  const filters = new Filters(signal, () => list.restart());
  const list = new ItemList(signal, {
    filters,
    noun: "conversations",
    path: () => "conversations?limit=50",
    keyOf: (conversation) => conversation.id,
    draw: row,
    ifEmpty: () => "There are no conversations yet.",
  });
  const begin = () => (location.hash = conversationAddress(`console-${randomId(6)}`));
  return [h("div.row.spread", h("h1", "Conversations"), can("run") && button("button.primary", "New conversation", begin)), list.nodes];
}

const row = ({ id, title, agent, principal, tenant, updatedAt }) =>
  h(
    "a.item.plain",
    { href: conversationAddress(id) },
    h("span.title", title),
    h("span.facts.dim", facts(id, agent, who(principal, tenant))),
    h("span.when.dim", relative(updatedAt), h("span.small", moment(updatedAt))),
  );
