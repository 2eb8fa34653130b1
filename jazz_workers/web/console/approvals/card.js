// The card of one approval or question. It keeps its size and all its controls for as long as it is shown, whatever
// becomes of the approval, so that neither the mouse nor the focus ever comes to rest on another card's button.

import { can, get, post, seesRunsOf } from "../api.js";
import { fill, h } from "../dom.js";
import { clearSent, toast, withDraft } from "../forms.js";
import { sleep } from "../polling.js";
import { tab } from "../storage.js";
import { moment, msUntil, relative } from "../times.js";
import { argumentsLine, capitalized, excerpt, facts, grantsInWords, visible, who } from "../words.js";
import { correct } from "./correction.js";

/** A card that has just appeared or moved takes no press for this long, since that was aimed at something else. */
const STEADY_MS = 700;
const RETRY_MS = 1000;
/** How long a list may still have an approval that has been decided. */
const LISTED_FOR_MS = 60_000;
const MAX_STYLED_LINES = 20_000;
const DECISIONS = {
  approve: { doing: "Approving", done: "approved", noun: "approval" },
  deny: { doing: "Denying", done: "denied", noun: "denial" },
  answer: { doing: "Answering", done: "answered", noun: "answer" },
};

/** The cards that have sent a decision, by id. They are used again, so that no other page or filter shows one as open. */
const decided = new Map();

/** Return the card for an approval. `onClosed` is called when it closes. */
export const cardFor = (approval, onClosed) => Object.assign(decided.get(approval.id) ?? new Card(approval), { onClosed });

class Card {
  #approval;
  #outcome = h("p.outcome", { role: "status" });
  #text;
  #isSteady = false;
  #steadyTimer;
  #correctionNotice = h("p.problem", { role: "alert" });
  /** One of open, pending (a decision from here is on its way) and closed. */
  #state = "open";

  constructor(approval) {
    this.#approval = approval;
    const { rootAgent, rootTitle, rootPrincipal, runId, askedBy, isQuestion, tenant } = approval;
    const wish = isQuestion ? "asks" : ["wants to call ", h("code", approval.tool)];
    const task = visible(rootTitle);
    const origin = facts(`A task of ${rootAgent}`, `asked by ${who(rootPrincipal, tenant)}`);
    this.node = h(
      "article.card.approval",
      { tabindex: -1, "aria-label": this.#subject },
      h("div.row.spread", h("h2", visible(askedBy), " ", wish), !isQuestion && h(`span.pill.${approval.risk}`, approval.risk)),
      h("p.small", seesRunsOf(rootPrincipal) ? h("a", { href: `#/runs/${runId}` }, task) : task, h("br"), h("span.dim", visible(origin))),
      isQuestion ? this.#drawQuestion() : this.#drawCall(),
    );
    const underWay = tab.get(this.#underWayName); // The page was loaded again while that was so.
    const warning = underWay && h("span.problem", `Your earlier ${underWay} may yet arrive, and the first decision wins. `);
    this.#show("open", warning, "Expires ", h("span", { "aria-live": "off" }, relative(approval.expiresAt)));
  }

  get isClosed() {
    return this.#state === "closed";
  }

  get hasUnsentText() {
    return Boolean(this.#text?.value);
  }

  /** Take no press for a moment. */
  hold() {
    const setSteady = (isSteady) => {
      this.#isSteady = isSteady;
      this.#markButtons();
    };
    setSteady(false);
    clearTimeout(this.#steadyTimer);
    this.#steadyTimer = setTimeout(() => setSteady(true), STEADY_MS);
  }

  /** Find out what has become of an approval that the server no longer lists. */
  async check(signal) {
    if (this.#state !== "open") return;
    const now = await this.#read(signal);
    if (this.#state === "open" && now.status !== "pending") this.#close(now.status, outcomeOf(now));
  }

  get #subject() {
    const { isQuestion, preview, tool } = this.#approval;
    return isQuestion ? `“${visible(excerpt(preview, 80))}”` : `${tool}(${excerpt(argumentsLine(this.#approval.arguments), 100)})`;
  }

  get #underWayName() {
    return `decision on ${this.#approval.id}`;
  }

  get #mayDecide() {
    return this.#approval.mayDecide && can(this.#approval.isQuestion ? "run" : "approve");
  }

  #drawCall() {
    const { whyAsked, grants, widerGrants, parameters } = this.#approval;
    const shown = [whyAsked ? h("p.why", `Asked because ${visible(whyAsked)}.`) : null, preview(this.#approval)];
    if (!this.#mayDecide) return [shown, this.#drawRefusal()];
    const approve = (body) => this.#decide("approve", body);
    const deny = () => this.#decide("deny", { reason: this.#text.value.trim() || null });
    const buttons = [
      this.#button("button.primary", "Approve", () => approve({}), "approve"),
      grants.length > 0 && this.#button("button", "Always", () => approve({ always: true })),
      widerGrants.length > 0 && this.#button("button", "Always, wider", () => approve({ wider: true })),
      parameters && this.#button("button", "Correct…", () => correct(this.#approval, this.#correctionNotice, (given) => approve({ arguments: given }))),
      this.#button("button.danger", "Deny", deny, "deny"),
    ];
    return [
      shown,
      h("div.row", buttons, this.#field("Reason, if you deny it", deny)),
      grants.length > 0 && h("p.dim.small", `Always also allows ${grantsInWords(grants)}, for the rest of its conversation, or else of its run or routine.`),
      widerGrants.length > 0 && h("p.dim.small", `Wider allows ${grantsInWords(widerGrants)} as well.`),
      this.#outcome,
    ];
  }

  #drawQuestion() {
    const question = h("p.text", visible(this.#approval.preview));
    if (!this.#mayDecide) return [question, this.#drawRefusal()];
    const answer = (text) => this.#decide("answer", { text });
    const send = () => (this.#text.value.trim() ? answer(this.#text.value) : this.#text.focus());
    const choices = this.#approval.choices.map((choice) => this.#button("button", visible(choice), () => answer(choice)));
    return [question, h("div.row", choices, this.#field("Your answer", send), this.#button("button.primary", "Answer", send)), this.#outcome];
  }

  #drawRefusal() {
    const { mayDecide, approvers, isQuestion } = this.#approval;
    const others = approvers.filter((name) => name !== "operator");
    const whose = !mayDecide && others.length ? ` It is for ${visible(others.join(", "))}.` : "";
    return [h("p.dim", `You cannot ${isQuestion ? "answer" : "decide"} this.${whose}`), this.#outcome];
  }

  #button(spec, label, act, name) {
    return h(spec, { type: "button", name, onclick: () => this.#press(act) }, label);
  }

  #field(label, onEnter) {
    const onkeydown = ({ key, isComposing, ctrlKey, metaKey }) => key === "Enter" && !(isComposing || ctrlKey || metaKey) && this.#press(onEnter);
    this.#text = withDraft(this.#approval.id, h("input.grow", { placeholder: label, "aria-label": label, autocomplete: "off", onkeydown }));
    return this.#text;
  }

  async #press(act) {
    if (this.#state !== "open" || !this.#isSteady) return;
    try {
      await act();
    } catch (error) {
      toast(error.message);
    }
  }

  /** Send a decision. No other can be sent from this card until it is known what became of this one. */
  async #decide(how, body) {
    const { doing, done, noun } = DECISIONS[how];
    if (this.#state !== "open") throw new Error(`Your ${noun} was not sent.`);
    this.#show("pending", `${doing} ${this.#subject}…`);
    const { now, error } = await this.#send(how, body, noun);
    const what = `${this.#subject}, for “${visible(this.#approval.rootTitle)}”`;
    if (now.status === "pending") {
      const problem = error.isRefusal ? error.message : `Your ${noun} has not arrived. Send it again.`;
      this.#show("open", h("span.problem", problem));
      throw new Error(`Not ${done}: ${what}. ${problem}`);
    }
    if (error && (error.isRefusal || !isDecision(now, done, body))) {
      this.#close("beaten", `Your ${noun} came too late. ${outcomeOf(now)}`);
      throw new Error(`Your ${noun} came too late for ${what}. ${outcomeOf(now)}`);
    }
    if (now.reason && now.reason.trim() === this.#text.value.trim()) clearSent(this.#text, this.#text.value);
    // After a lost reply, another person may have made the very same decision.
    this.#close(done, error ? outcomeOf(now) : `You ${done} ${this.#subject}${mannerOf(now)}.`);
    toast(`${capitalized(done)} ${what}${mannerOf(now)}.`);
  }

  /** Returns the approval as it is afterwards, and the error if the server did not say that it took the decision. */
  async #send(how, body, noun) {
    const { id } = this.#approval;
    decided.set(id, this);
    tab.set(this.#underWayName, noun);
    let result;
    try {
      result = { now: await post(`approvals/${id}/${how}`, body) };
    } catch (error) {
      if (!error.isRefusal) this.#show("pending", `No reply came. Finding out whether your ${noun} has arrived…`);
      result = { now: await this.#readPatiently().finally(() => decided.delete(id)), error };
    }
    tab.forget(this.#underWayName);
    setTimeout(() => this.isClosed && decided.delete(id), LISTED_FOR_MS);
    return result;
  }

  /** Read the approval as it is now. One whose time is up has expired, even before a worker has marked it so. */
  async #read(signal) {
    try {
      const now = await get(`approvals/${this.#approval.id}`, signal);
      return now.status === "pending" && msUntil(now.expiresAt) <= 0 ? { ...now, status: "expired" } : now;
    } catch (error) {
      if (error.status !== 404) throw error;
      return { status: "deleted" };
    }
  }

  async #readPatiently() {
    for (;;) {
      try {
        return await this.#read();
      } catch (error) {
        if (error.status === 401) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  #close(status, outcome) {
    this.node.dataset.outcome = status;
    this.#show("closed", outcome);
    this.#outcome.tabIndex = 0; // A long one scrolls.
    fill(this.#correctionNotice, outcome);
    this.onClosed();
  }

  #show(state, ...outcome) {
    this.#state = this.node.dataset.state = state;
    fill(this.#outcome, outcome);
    this.#markButtons();
  }

  /** A button that is really disabled would drop the focus, and Tab would pass over it to the next card's. */
  #markButtons() {
    for (const button of this.node.querySelectorAll("button")) button.ariaDisabled = String(this.#state !== "open" || !this.#isSteady);
  }
}

/** Return the arguments that a correction has changed, with null for one that it has left out. */
function changesIn(corrected, original) {
  const names = Object.keys({ ...original, ...corrected }).sort();
  const changed = names.filter((name) => JSON.stringify(corrected[name]) !== JSON.stringify(original[name]));
  return Object.fromEntries(changed.map((name) => [name, corrected[name] ?? null]));
}

/** Whether an approval has been closed by just this decision. */
function isDecision(now, status, { arguments: corrected, always, wider }) {
  if (now.status !== status) return false;
  const isSameCall = !Object.keys(changesIn(now.correctedArguments ?? now.arguments, corrected ?? now.arguments)).length;
  const grants = [...(always || wider ? now.grants : []), ...(wider ? now.widerGrants : [])];
  return isSameCall && new Set(grants).size === new Set(now.granted).size;
}

function mannerOf({ correctedArguments, arguments: original, granted }) {
  if (correctedArguments) return `, corrected to ${argumentsLine(changesIn(correctedArguments, original)) || "the same"}`;
  return granted.length ? `, and allowed ${grantsInWords(granted)}` : "";
}

function outcomeOf(approval) {
  const { status, decidedBy, decidedAt, expiresAt, reason } = approval;
  if (status === "deleted") return "Its run has been deleted.";
  if (status === "expired") return `Expired at ${moment(expiresAt)}, which counts as a denial.`;
  if (status === "withdrawn") return `Withdrawn, because ${decidedBy === "fleet" ? "its run stopped" : `${decidedBy} sent a message`}.`;
  const manner = mannerOf(approval);
  return visible(`${capitalized(status)} by ${decidedBy}${manner && `${manner},`} at ${moment(decidedAt)}${reason ? `: ${reason}` : "."}`);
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
  return h("pre.preview", lines.length > MAX_STYLED_LINES ? lines.join("\n") : lines.map(line));
}
