// What "always" has granted, and taking it back.

import { can, get, query, remove } from "../api.js";
import { h, show, table } from "../dom.js";
import { ask, button, toast } from "../forms.js";
import { poll } from "../polling.js";
import { visible, who } from "../words.js";
import { conversationAddress } from "./conversation.js";

const LOOK_EVERY_MS = 5000;
const RUN_ID = /^[0-9A-HJKMNP-TV-Z]{26}$/;

export function grantsPage(signal) {
  const content = h("div", h("p.empty", "Loading…"));
  const drawn = h("div");
  const columns = {
    Grant: (grant) => h("code", visible(grant.key)),
    For: (grant) => who(grant.principal, grant.tenant),
    In: ({ scope }) => h("a", { href: RUN_ID.test(scope) ? `#/runs/${scope}` : conversationAddress(scope) }, scope),
    "Granted by": (grant) => grant.grantedBy,
    ...(can("approve") && { Action: (grant) => button("button.danger", "Revoke", () => revoke(grant)) }),
  };
  const draw = (grants) => (grants.length ? h("div.card", table(grants, columns)) : h("p.empty", "Nothing has been granted."));
  const look = async () => {
    show(drawn, await get("grants", signal), draw);
    if (!drawn.isConnected) content.replaceChildren(drawn);
  };
  poll(signal, look, LOOK_EVERY_MS);
  return [
    h("div.row.spread", h("h1", "Grants"), h("a", { href: "#/approvals" }, "Approvals")),
    h("p.dim", "A call that one of these covers runs without asking."),
    content,
  ];
}

function revoke({ scope, key }) {
  const what = `${visible(key)} in ${scope}`;
  ask("Revoke this grant?", "Revoke it", h("p", `From now on, ${what} needs an approval again, for everyone who has it there.`), async () => {
    const revoked = await remove(`grants?${query({ scope, key })}`);
    toast(revoked.length ? `Revoked ${what}.` : `There was no grant of ${what} any more.`);
  });
}
