"""The text and the buttons of a card, which is the message that shows a question, or the approvals of one step.

Whatever a model or a tool wrote only ever becomes the text of a span, so it cannot change how a card looks.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jazz_bridges import approval_words as words
from jazz_bridges.formatting.spans import Span, Style, shorten
from jazz_bridges.message_types import Button, ButtonAction, Post
from jazz_workers import Approval

MAX_LABEL_CHARS = 60
MAX_REASON_CHARS = 200
MAX_SHARED_REASON_CHARS = 60


class CardContext(NamedTuple):
    """What a card says beside its approvals."""

    asker: str | None  # the agent or the sub-agent, or None where "I" is clear enough
    on_behalf_of: str | None  # None in that person's own private chat
    routine: str | None  # its title
    has_buttons: bool  # not in the private chat of someone who may not decide
    is_holding_up: bool  # whether this chat's conversation waits for it
    deciders: Sequence[Span]  # empty in the private chat of the only one who may decide
    decided_by: Mapping[str, str]  # a name for the id of each approval that is closed
    how_to_answer: str
    prefix: str  # of commands


def body_of(approval: Approval) -> Span:
    """Return what is to be decided: a call's command or diff, or a question with any choices too long for a button."""
    text = words.visible(approval.preview).rstrip("\n") or "(no arguments)"
    if approval.tool == "add_routine":  # It is prose, which a phone would not wrap as code.
        return Span(text, block="quote")
    if not approval.is_question:
        return Span(text, block="pre", language="diff" if text.startswith("--- ") else "")
    choices = [words.visible(choice) for choice in approval.choices]
    if any(len(choice) > MAX_LABEL_CHARS for choice in choices):
        text += "".join(f"\n{number}. {choice}" for number, choice in enumerate(choices, 1))
    return Span(text)


def card(approvals: Sequence[Approval], around: CardContext, body: Sequence[Span] | None = None) -> Post:
    """Build a card as it should look now, never from what the chat shows. A lone approval can have another `body`."""
    first, *others = approvals
    post = _shared_card(approvals, around) if others else _lone_card(first, around, body)
    return post if around.has_buttons else Post(post.spans)


def _lone_card(approval: Approval, around: CardContext, body: Sequence[Span] | None) -> Post:
    spans = [_heading(approval, around), *_why(approval), Span("\n"), *(body or [body_of(approval)])]
    if approval.status != "pending":
        spans += _line(words.outcome(approval, around.decided_by[approval.id], MAX_REASON_CHARS), "bold")
        if approval.granted:
            undo = f"{around.prefix}grants takes that back."
            spans += _line(f"{_with_capital(_scope(around))} I may now {words.granted(approval.granted)}. {undo}")
        return Post(spans)
    if approval.is_question:
        return Post([*spans, *_line(around.how_to_answer)], _choice_buttons(approval))
    return Post([*spans, *_offers(approval, around), *_footer(approval, around)], [_buttons(approval)])


def reminder(approval: Approval, around: CardContext) -> list[Span]:
    wish = "my question" if approval.is_question else f"my request to {words.action(approval)}"
    return [
        Span("Still waiting for "),
        *(around.deciders or [Span("you")]),
        Span(f" to answer {wish}, above. It expires in {words.time_left(approval)}."),
    ]


def refused_card_notice(reason: str) -> str:
    return (
        f"I need a decision, but the chat service refused to show my request: {reason}. "
        "Ask this bot's owner to decide it in the console, or with `jazz-workers approvals list`."
    )


def _shared_card(approvals: Sequence[Approval], around: CardContext) -> Post:
    spans = [Span(_wish(f"do {len(approvals)} things", around), ("bold",))]
    rows = []
    for number, approval in enumerate(approvals, 1):
        spans += [*_line(f"{number}. {_with_capital(words.action(approval))}:", "bold"), *_why(approval)]
        spans += [Span("\n"), body_of(approval)]
        if approval.status == "pending":
            spans += _offers(approval, around)
            rows.append([button._replace(label=f"{button.label} {number}") for button in _buttons(approval)])
        else:
            spans += _line(words.outcome(approval, around.decided_by[approval.id], MAX_SHARED_REASON_CHARS), "bold")
    if not rows:
        return Post(spans)
    first = approvals[0]
    which = "all" if len(rows) == len(approvals) else "the rest"
    for_all = [
        Button(f"Approve {which}", f"{ButtonAction.APPROVE_ALL}:{first.id}"),
        Button(f"Deny {which}", f"{ButtonAction.DENY_ALL}:{first.id}"),
    ]
    return Post([*spans, *_footer(first, around)], [for_all, *rows] if len(rows) > 1 else rows)


def _heading(approval: Approval, around: CardContext) -> Span:
    return Span(_wish("ask you something" if approval.is_question else words.action(approval), around), ("bold",))


def _wish(action: str, around: CardContext) -> str:
    wish = f"{words.visible(around.asker)} wants to {action}:" if around.asker else f"I want to {action}:"
    if around.routine:
        owner = f"{around.on_behalf_of}'s" if around.on_behalf_of else "your"
        return f'For {owner} routine "{words.visible(around.routine)}", {wish}'
    return f"For {around.on_behalf_of}, {wish}" if around.on_behalf_of else _with_capital(wish)


def _why(approval: Approval) -> list[Span]:
    if not approval.why_asked:
        return []
    return [Span(f"\nWhy I ask: {shorten(words.visible(approval.why_asked), 300)}")]


def _buttons(approval: Approval) -> list[Button]:
    actions = [ButtonAction.APPROVE, ButtonAction.DENY]
    if approval.grants:
        actions.append(ButtonAction.ALWAYS)
    if approval.wider_grants:
        actions.append(ButtonAction.WIDER)
    return [Button(action.capitalize(), f"{action}:{approval.id}") for action in actions]


def _offers(approval: Approval, around: CardContext) -> list[Span]:
    spans = []
    if approval.grants and around.has_buttons:
        spans += _line(f"Always: {_scope(around)}, I may {words.granted(approval.grants)} without asking.")
    if approval.wider_grants and around.has_buttons:
        spans += _line(f"Wider: I may also {words.granted(approval.wider_grants)}.")
    return spans


def _footer(approval: Approval, around: CardContext) -> list[Span]:
    spans = [Span("\nWaiting for "), *(around.deciders or [Span("you")]), Span(f", for {words.time_left(approval)}.")]
    if around.has_buttons:
        spans.append(Span(f" Press a button, or send {around.prefix}deny and a reason."))
        if around.is_holding_up:
            spans.append(Span(" Writing anything else withdraws this."))
    return spans


def _scope(around: CardContext) -> str:
    return "in this routine" if around.routine else "in this conversation"


def _choice_buttons(approval: Approval) -> list[list[Button]]:
    return [
        [Button(shorten(words.visible(choice), MAX_LABEL_CHARS), f"{ButtonAction.CHOOSE}:{approval.id}:{index}")]
        for index, choice in enumerate(approval.choices)
    ]


def _line(text: str, style: Style = "italic") -> list[Span]:
    return [Span("\n"), Span(text, (style,))]


def _with_capital(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the capitals in a tool's name."""
    return text[:1].upper() + text[1:]
