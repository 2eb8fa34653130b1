// The inbox: all pending approvals and questions.

import { can, getPages } from "../api.js";
import { ApprovalList } from "../approvals/list.js";
import { h, say } from "../dom.js";
import { Filters } from "../filters.js";
import { poll } from "../polling.js";

const KINDS = { All: "", "For me": "mine", "High risk": "high-risk", Questions: "questions" };
const IS_OF_KIND = {
  mine: (approval) => approval.mayDecide,
  "high-risk": (approval) => !approval.isQuestion && approval.risk === "high-risk",
  questions: (approval) => approval.isQuestion,
};

export function approvalsPage(signal) {
  const empty = h("p.empty", "Loading…");
  const list = new ApprovalList(() => (empty.hidden = !list.isEmpty));
  const filters = new Filters(signal, applyFilters);
  const agent = filters.choice("agent", "Agent", "Any agent");
  const tool = filters.choice("tool", "Tool", "Any tool");
  const tenant = filters.choice("tenant", "Tenant", "Any tenant");
  let pending;

  function applyFilters() {
    list.filter((approval) => passes(approval, filters.values));
    if (pending) say(empty, pending.length && filters.areSet ? "Nothing that waits passes these filters." : "Nothing waits for you.");
  }

  applyFilters();
  poll(signal, async () => {
    ({ items: pending } = await getPages("approvals?limit=1000", Infinity, signal));
    agent.offer(pending.map((approval) => approval.rootAgent));
    tool.offer(pending.map((approval) => approval.tool));
    tenant.offer(pending.map((approval) => approval.tenant));
    if (list.isEmpty) applyFilters();
    await list.update(pending, signal);
  });
  return [
    h("div.row.spread", h("h1", "Approvals"), h("a", { href: "#/grants" }, "Grants")),
    h("div.row.filters", filters.tabs("kind", "Kind", KINDS), filters.text("search", "Search"), agent.node, tool.node, can("operator") && tenant.node),
    list.node,
    empty,
  ];
}

function passes(approval, { kind, agent, tool, tenant, search }) {
  const exact = [[agent, approval.rootAgent], [tool, approval.tool], [tenant, approval.tenant]];
  if (exact.some(([wanted, value]) => wanted && wanted !== value) || IS_OF_KIND[kind]?.(approval) === false) return false;
  const { id, rootTitle, rootPrincipal, askedBy, preview } = approval;
  return !search || [id, rootTitle, rootPrincipal, askedBy, preview].some((text) => text.toLowerCase().includes(search.toLowerCase()));
}
