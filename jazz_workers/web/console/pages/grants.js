// What "always" has granted, and taking it back.

import { can, get, query, remove } from "../api.js";
import { h, say, sync } from "../dom.js";
import { ask, button, toast } from "../forms.js";
import { poll } from "../polling.js";
import { capitalized, grantsInWords, who } from "../words.js";
import { conversationAddress } from "./conversation.js";

const LOOK_EVERY_MS = 5000;
const RUN_ID = /^[0-9A-HJKMNP-TV-Z]{26}$/;

export function grantsPage(signal) {
  const list = h("ul.card.list", { hidden: true });
  const note = h("p.empty", "Loading…");
  const look = async () => {
    const grants = await get("grants", signal);
    sync(list, grants, JSON.stringify, row);
    list.hidden = !grants.length;
    say(note, grants.length ? "" : "Nothing has been granted.");
  };
  poll(signal, look, LOOK_EVERY_MS);
  return [
    h("div.row.spread", h("h1", "Grants"), h("a", { href: "#/approvals" }, "Approvals")),
    h("p.dim", "A call that one of these covers runs without asking."),
    list,
    note,
  ];
}

function row(grant) {
  const { scope, key, principal, tenant, grantedBy } = grant;
  const where = h("a", { href: RUN_ID.test(scope) ? `#/runs/${scope}` : conversationAddress(scope) }, scope);
  const said = h("div.grow", h("p", capitalized(grantsInWords([key]))), h("p.dim.small", `For ${who(principal, tenant)} in `, where, `, granted by ${grantedBy}`));
  return h("li.row.grant", said, can("approve") && button("button.danger", "Revoke", () => revoke(grant)));
}

function revoke({ scope, key }) {
  const what = `${grantsInWords([key])} in ${scope}`;
  ask("Revoke this grant?", "Revoke it", h("p", `From now on, ${what} needs an approval again, for everyone who has it there.`), async () => {
    const revoked = await remove(`grants?${query({ scope, key })}`);
    toast(revoked.length ? `Revoked ${what}.` : `There was no grant of ${what} any more.`);
  });
}
