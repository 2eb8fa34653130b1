// The page of pending approvals and questions, and the card that shows one.

import { get, poll, post } from "./api.js";
import { action, h, sync, toast } from "./dom.js";
import { relative, visible } from "./words.js";

const STEADY_MS = 600;

export function approvalsPage(signal) {
  const list = h("div.stack");
  const empty = h("p.empty", { hidden: true }, "Nothing waits for you.");
  poll(signal, async () => {
    const approvals = await get("approvals", signal);
    showApprovals(list, approvals);
    empty.hidden = approvals.length > 0;
  });
  return [h("h1", "Approvals"), list, empty];
}

/** Draw the cards. When one goes, the rest ignore clicks for a moment, since a click was meant for the one that went. */
export function showApprovals(list, approvals) {
  const before = [...list.children];
  sync(list, approvals, (approval) => approval.id, card);
  if (before.some((node) => !node.isConnected)) {
    list.classList.add("moving");
    setTimeout(() => list.classList.remove("moving"), STEADY_MS);
  }
}

function card(approval) {
  const decide = (how, body) =>
    action(async () => toast(`${approval.tool}: ${(await post(`approvals/${approval.id}/${how}`, body())).status}`));
  const heading = approval.isQuestion ? "asks" : ["wants to call ", h("code", approval.tool)];
  const drawBody = approval.isQuestion ? question : call;
  return h(
    "article.card.approval",
    { tabindex: -1 },
    h(
      "div.row.spread",
      h("h2", h("a", { href: `#/runs/${approval.runId}` }, visible(approval.askedBy)), " ", heading),
      h("span.dim", approval.tenant && `${approval.principal} of ${approval.tenant} · `, !approval.isQuestion && `${approval.risk} · `, `expires ${relative(approval.expiresAt)}`),
    ),
    drawBody(approval, decide),
  );
}

function call(approval, decide) {
  const reason = h("input.grow", { placeholder: "Reason, if you deny it", "aria-label": "Reason, if you deny it" });
  const grants = visible(approval.grants.join(", "));
  const wider = visible(approval.widerGrants.join(", "));
  return [
    approval.whyAsked && h("p.why", `Asked because ${visible(approval.whyAsked)}.`),
    preview(approval),
    h(
      "div.row",
      h("button.primary", { onclick: decide("approve", () => ({})) }, "Approve"),
      grants && h("button", { onclick: decide("approve", () => ({ always: true })) }, "Always"),
      wider && h("button", { onclick: decide("approve", () => ({ wider: true })) }, "Always, wider"),
      h("button.danger", { onclick: decide("deny", () => ({ reason: reason.value.trim() || null })) }, "Deny"),
      reason,
    ),
    grants && h("p.dim.small", `Always grants ${grants} for this conversation.`),
    wider && h("p.dim.small", `Wider also grants ${wider}, with any arguments.`),
  ];
}

function question(approval, decide) {
  const text = h("input.grow", { required: true, "aria-label": "Your answer" });
  const choice = (each) => h("button", { type: "button", onclick: decide("answer", () => ({ text: each })) }, visible(each));
  const onsubmit = decide("answer", () => ({ text: text.value }));
  return [
    h("p.prose", visible(approval.preview)),
    h("form.row", { onsubmit }, approval.choices.map(choice), text, h("button.primary", "Answer")),
  ];
}

/** Draw the whole preview, with no scrolling of its own, so that the buttons come only after all of it. */
function preview({ tool, preview }) {
  const kinds = ["write_file", "edit_file"].includes(tool) ? { "+": ".added", "-": ".removed", "@": ".dim" } : {};
  const lines = visible(preview).replace(/\n$/, "").split("\n");
  const line = (text, place) => {
    const isDiffHeader = place < 2 && /^(---|\+\+\+) /.test(text);
    const style = isDiffHeader ? ".dim" : (kinds[text[0]] ?? "");
    return h(`span${style}`, `${text}\n`);
  };
  return h("pre.preview", lines.length > 20_000 ? lines.join("\n") : lines.map(line));
}
