// What the model was sent at one step.

import { get } from "../api.js";
import { disclosure, h } from "../dom.js";
import { closeButton, openDialog } from "../forms.js";
import { asJson, verbatim } from "../values.js";
import { count, excerpt, facts } from "../words.js";

export async function showSentRequest(runId, iteration) {
  const { model, messages, tools, settings, replySchema } = await get(`runs/${runId}/requests/${iteration}`);
  const title = `What the model was sent at step ${iteration}`;
  const rows = messages.map((message) => row(message.role, textOf(message)));
  rows.at(-1).open = true;
  const content = [
    h("div.row.spread", h("h2", title), closeButton()),
    h("p.dim", facts(model, count(messages.length, "message"), count(tools.length, "tool"))),
    tools.length > 0 && row("tools", asJson(tools), tools.map((tool) => tool.function.name).join(", ")),
    Object.keys(settings).length > 0 && row("settings", asJson(settings)),
    replySchema && row("reply schema", asJson(replySchema)),
    rows,
  ];
  openDialog(title, h("div.stack.tight", content), "dialog.wide");
}

const row = (name, text, line = text) =>
  disclosure(h("summary.clipped", h("strong", name), " ", h("span.dim", excerpt(line, 200))), () => verbatim(text));

function textOf({ content, tool_calls: calls }) {
  const parts = Array.isArray(content) ? content.map((part) => part.text ?? `[${part.type}]`) : [content];
  return [...parts, ...(calls ?? []).map((call) => `${call.function.name}(${call.function.arguments})`)].filter(Boolean).join("\n\n");
}
