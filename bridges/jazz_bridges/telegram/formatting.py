"""Turns spans into Telegram's HTML, in which nothing that a model wrote can mention someone or become a command."""

import html
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from jazz_bridges.formatting.spans import Span, merge_alike, restyle_matches, text_of

MAX_UTF16_UNITS = 4096  # Counting these is safe whether Telegram counts them or code points.
MAX_HTML_BYTES = 30_000
MAX_ENTITIES = 90  # Telegram drops those beyond 100.
_TAGS = {"bold": "b", "italic": "i", "strike": "s", "code": "code"}
#: Telegram notifies whoever is mentioned, and makes a command a button, anywhere except in code.
_MENTION_OR_COMMAND = re.compile(r"(?<![A-Za-z0-9_])@\w+|(?<![\w/<>])/[A-Za-z0-9_@]+(?![\w/])")
#: Telegram removes these characters before it looks for mentions and commands, so we must do the same.
_DROPPED = re.compile("[\r\u2028-\u202e\u030a\u0333\u033f]")
_PLAIN_ADDRESS = re.compile(r"https?://([a-z0-9-]+\.)+[a-z]+/")


def fits(spans: Sequence[Span]) -> bool:
    marked_up = as_html(spans)
    return (
        _utf16_length(text_of(spans)) <= MAX_UTF16_UNITS
        and len(marked_up.encode()) <= MAX_HTML_BYTES
        and marked_up.count("</") <= MAX_ENTITIES
    )


def as_html(spans: Sequence[Span]) -> str:
    cleaned = [span._replace(text=_DROPPED.sub("", span.text)) for span in spans]
    inert = restyle_matches(cleaned, _MENTION_OR_COMMAND, _make_inert)
    groups = groupby(merge_alike(inert), key=lambda span: (span.block, span.language))
    return "".join(_block(block, language, list(group)) for (block, language), group in groups)


def as_plain_text(spans: Sequence[Span]) -> tuple[str, list[dict[str, Any]] | None]:
    """Return a message's text and entities without HTML. With a mention or a command in it, all of it is code."""
    text = _DROPPED.sub("", text_of(spans))
    if _MENTION_OR_COMMAND.search(text):
        return text, [{"type": "pre", "offset": 0, "length": _utf16_length(text)}]
    return text, None


def _make_inert(span: Span) -> Span:
    """Show a mention or a command as code, unless it is only a piece of a link's plain address.

    Being a link's label is not enough: Telegram drops a link that it does not like, and the label is then live.
    """
    if span.href and span.text in span.href and _PLAIN_ADDRESS.match(span.href):
        return span
    return span._replace(styles=("code",), href=None, mention=None)


def _block(block: str | None, language: str, spans: Sequence[Span]) -> str:
    if block == "pre":
        code = html.escape(text_of(spans), quote=False)
        if language:
            code = f'<code class="language-{language}">{code}</code>'
        return f"<pre>{code}</pre>"
    content = "".join(map(_inline, spans))
    return f"<blockquote>{content}</blockquote>" if block else content


def _inline(span: Span) -> str:
    text = html.escape(span.text, quote=False)
    for style in span.styles:
        text = f"<{_TAGS[style]}>{text}</{_TAGS[style]}>"
    href = f"tg://user?id={span.mention}" if span.mention else span.href
    return f'<a href="{html.escape(href)}">{text}</a>' if href else text


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2
