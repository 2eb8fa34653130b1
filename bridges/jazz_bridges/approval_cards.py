"""The text and the buttons of a card, which is the message that shows an approval or a question.

Whatever a model or a tool wrote only ever becomes the text of a span, so it cannot change how a card looks.
"""

from collections.abc import Sequence

import regex

from jazz_bridges.formatting.spans import Span, shorten
from jazz_bridges.message_types import Button, ButtonAction, Post
from jazz_workers import Approval

MAX_LABEL_CHARS = 60
_HIDDEN = regex.compile(r"(?![\t\n])[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u030a\u0333\u033f]")


def body_of(approval: Approval) -> Span:
    """Return what is to be decided: a call's command or diff, or a question with any choices too long for a button."""
    text = _visible(approval.preview).rstrip("\n") or "(no arguments)"
    if not approval.is_question:
        return Span(text, block="pre", language="diff" if text.startswith("--- ") else "")
    choices = [_visible(choice) for choice in approval.choices]
    if any(len(choice) > MAX_LABEL_CHARS for choice in choices):
        text += "".join(f"\n{number}. {choice}" for number, choice in enumerate(choices, 1))
    return Span(text)


def card(approval: Approval, body: Sequence[Span], on_behalf_of: str | None) -> Post:
    """Build a card as it should look now. It is always built from the approval, and never from what the chat shows."""
    spans = [*_heading(approval, on_behalf_of), Span("\n"), *body]
    if approval.status != "pending":
        return Post([*spans, Span("\n"), Span(_outcome(approval), ("bold",))])
    if approval.is_question:
        return Post([*spans, Span("\n"), Span("Reply with your answer.", ("italic",))], _choice_buttons(approval))
    buttons = [
        Button("Approve", f"{ButtonAction.APPROVE}:{approval.id}"),
        Button("Deny", f"{ButtonAction.DENY}:{approval.id}"),
    ]
    if approval.grants:
        buttons.append(Button("Always", f"{ButtonAction.ALWAYS}:{approval.id}"))
        grants = shorten(_visible(", ".join(approval.grants)), 300)
        explanation = f"If you press Always, I will not ask again in this conversation for: {grants}"
        spans += [Span("\n"), Span(explanation, ("italic",))]
    if approval.wider_grants:
        buttons.append(Button("Wider", f"{ButtonAction.WIDER}:{approval.id}"))
        beginnings = _visible(", ".join(grant.partition(":")[2] for grant in approval.wider_grants))
        explanation = f"Wider also covers every command that begins with: {shorten(beginnings, 300)}"
        spans += [Span("\n"), Span(explanation, ("italic",))]
    return Post(spans, [buttons])


def refused_card_notice(approval: Approval, reason: str) -> str:
    return (
        f"I need a decision, but the chat service refused to show my request ({reason}). "
        f"Ask this bot's owner to decide approval {approval.id} from the command line or the console."
    )


def too_late_notice(approval: Approval) -> str:
    """Tell someone who has pressed a button why the approval is no longer open."""
    if approval.status in ("expired", "withdrawn"):
        return _outcome(approval)
    return f"That was already {approval.status} by {approval.decided_by}."


def _heading(approval: Approval, on_behalf_of: str | None) -> list[Span]:
    title = _visible(approval.asked_by)
    if approval.run_id != approval.root_id:
        title += ", a sub-agent,"
    title += " asks" if approval.is_question else f" wants to call {approval.tool} ({approval.risk})"
    if on_behalf_of:
        title += f" for {on_behalf_of}"
    spans = [Span(title, ("bold",))]
    if approval.why_asked:
        spans.append(Span(f"\n{shorten(_visible(approval.why_asked), 300)}"))
    return spans


def _choice_buttons(approval: Approval) -> list[list[Button]]:
    return [
        [Button(shorten(_visible(choice), MAX_LABEL_CHARS), f"{ButtonAction.CHOOSE}:{approval.id}:{index}")]
        for index, choice in enumerate(approval.choices)
    ]


def _outcome(approval: Approval) -> str:
    if approval.status == "expired":
        return "Expired: no one answered in time."
    if approval.status == "withdrawn":
        return "Withdrawn: I stopped before anyone decided."
    decision = f"{approval.status.capitalize()} by {approval.decided_by}"
    if approval.reason:
        return f"{decision}: {shorten(approval.reason, 200)}"
    return f"{decision}."


def _visible(text: str) -> str:
    """Spell out the characters that hide or reorder text, because an approver must see what is really there."""
    return _HIDDEN.sub(lambda found: ascii(found[0]).strip("'"), text)
