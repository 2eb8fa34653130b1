"""Turns spans and buttons into Slack's blocks.

All text goes as rich text, whose elements Slack shows as they are: nothing in them is markup, a mention or escaped.
"""

import html
import json
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from jazz_bridges.formatting.spans import Span, restyle_matches, shorten, text_of
from jazz_bridges.message_types import Button, ButtonAction, Post
from jazz_bridges.slack.directory import is_user_group

MAX_RICH_TEXT_BYTES = 8000  # This leaves room for buttons, under an undocumented limit near 13,200.
MAX_NOTIFICATION_CHARS = 150
_SECTION_TYPES = {None: "rich_text_section", "quote": "rich_text_quote", "pre": "rich_text_preformatted"}
_BUTTON_STYLES: dict[str, str] = {
    ButtonAction.APPROVE: "primary",
    ButtonAction.APPROVE_ALL: "primary",
    ButtonAction.DENY: "danger",
    ButtonAction.DENY_ALL: "danger",
}
_START_OF_MENTION = re.compile(r"<(?=[!@#])")


def fits(spans: Sequence[Span]) -> bool:
    return len(json.dumps(_rich_text(spans))) <= MAX_RICH_TEXT_BYTES


def message_fields(post: Post) -> dict[str, Any]:
    """Return the fields of a call that sends or edits a message. Slack shows its `text` only in notifications."""
    blocks = [_rich_text(post.spans)]
    blocks += [{"type": "actions", "elements": [_button(button) for button in row]} for row in post.buttons]
    notification = html.escape(shorten(text_of(post.spans), MAX_NOTIFICATION_CHARS), quote=False)
    return {"text": notification, "parse": "none", "blocks": blocks}


def _button(button: Button) -> dict[str, Any]:
    label = {"type": "plain_text", "text": button.label, "emoji": False}
    element = {"type": "button", "action_id": button.data, "text": label}
    action = button.data.partition(":")[0]
    if action in _BUTTON_STYLES:
        element["style"] = _BUTTON_STYLES[action]
    return element


def _rich_text(spans: Sequence[Span]) -> dict[str, Any]:
    # The `<` of a mention gets an element of its own, so that no later reader of the text finds a mention either.
    inert = restyle_matches(spans, _START_OF_MENTION, lambda span: span)
    groups = [(block, list(group)) for block, group in groupby(inert, key=lambda span: span.block)]
    sections = []
    for index, (block, group) in enumerate(groups):
        # Slack itself puts a line break before and after a quote or a block of code.
        if block is None and index > 0:
            group[0] = group[0]._replace(text=group[0].text.removeprefix("\n"))
        if block is None and index < len(groups) - 1:
            group[-1] = group[-1]._replace(text=group[-1].text.removesuffix("\n"))
        elements = [_element(span) for span in group if span.text]
        if elements:
            sections.append({"type": _SECTION_TYPES[block], "elements": elements})
    return {"type": "rich_text", "elements": sections}


def _element(span: Span) -> dict[str, Any]:
    if span.mention and is_user_group(span.mention):
        return {"type": "usergroup", "usergroup_id": span.mention}
    if span.mention:
        return {"type": "user", "user_id": span.mention}
    element: dict[str, Any] = {"type": "link", "url": span.href} if span.href else {"type": "text"}
    element["text"] = span.text
    if span.styles:
        element["style"] = dict.fromkeys(span.styles, True)
    return element
