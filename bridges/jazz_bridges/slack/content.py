"""What a Slack message holds, as text and files."""

import html
import re
from collections.abc import Iterator
from typing import Any

from jazz_bridges.message_types import Attachment, Quote

Raw = dict[str, Any]

#: The `ref` of a file of which an event has only the id, as in a channel that is shared with another organisation.
ONLY_ID = "id:"
_CANVAS = "application/vnd.slack-docs"  # It is downloaded as a page.


def text_of(message: Raw) -> str:
    """Return what was typed, and the cells of any table that was pasted. A mention stays as `@` and an id."""
    holders = [message, *(each for each in message.get("attachments") or () if not _is_shared(each))]
    tables = [block for holder in holders for block in holder.get("blocks") or () if block.get("type") == "table"]
    return "\n".join([as_typed(message.get("text") or ""), *map(_block_text, tables)]).strip()


def whole_text_of(message: Raw) -> str:
    """Return all that a message shows. An app's has only a summary in `text`, and the rest in blocks or attachments."""
    shown = "\n".join(filter(None, map(_block_text, message.get("blocks") or ())))
    text = shown if shown and "bot_id" in message else as_typed(message.get("text") or "")
    return "\n".join(filter(None, [text, *map(_attachment_text, message.get("attachments") or ())]))


def shared_in(message: Raw) -> list[Quote]:
    return [
        Quote(kind="forward", author=each.get("author_name") or "someone", text=_attachment_text(each))
        for each in message.get("attachments") or ()
        if _is_shared(each)
    ]


def attachments_of(message: Raw, *, is_own: bool) -> list[Attachment]:
    """With `is_own`, a clip that was recorded in Slack counts as its sender's words."""
    shared = (file for each in message.get("attachments") or () for file in each.get("files") or ())
    own = [attachment(file, is_own=is_own) for file in message.get("files") or ()]
    return [*own, *(attachment(file, is_own=False) for file in shared)]


def attachment(file: Raw, *, is_own: bool) -> Attachment:
    media_type = file.get("mimetype") or ""
    is_clip = file.get("subtype") == "slack_audio"
    has_only_id = file.get("file_access") == "check_file_info"
    return Attachment(
        ref=f"{ONLY_ID}{file['id']}" if has_only_id else file.get("url_private_download") or "",
        name=(file.get("name") or "a file") + (".html" if media_type == _CANVAS else ""),
        size=file.get("size") or 0,
        is_image=media_type.startswith("image/"),
        is_audio=is_clip or media_type.startswith("audio/"),
        is_voice=is_clip and is_own,
        seconds=(file.get("duration_ms") or 0) / 1000,
    )


def as_typed(markup: str) -> str:
    """Return a text as the person typed it. Slack wraps links in angle brackets, and escapes three characters."""
    unwrapped = re.sub("<([^<>]+)>", _unwrap_link, markup)
    return re.sub("&(amp|lt|gt);", lambda found: html.unescape(found[0]), unwrapped)


def _unwrap_link(found: re.Match[str]) -> str:
    target, _, label = found[1].partition("|")
    if not label:
        return target
    if target.startswith("#"):
        return f"#{label}"
    is_only_label = target.startswith(("!", "@")) or re.sub(r"^[a-z]+:(//)?", "", target) == label or target == label
    return label if is_only_label else f"{label} ({target})"


def _is_shared(attached: Raw) -> bool:
    return bool(attached.get("is_share") or attached.get("is_msg_unfurl"))


def _attachment_text(attached: Raw) -> str:
    fields = [f"{field.get('title', '')}: {field.get('value', '')}" for field in attached.get("fields") or ()]
    parts = [as_typed(attached.get(name) or "") for name in ("pretext", "title", "title_link", "text")]
    # A message that is shared has its blocks here. A person's say the same as its text, and an app's say more.
    of_shared = (block for each in attached.get("message_blocks") or () for block in each["message"].get("blocks", ()))
    blocks = [_block_text(block) for block in (*(attached.get("blocks") or ()), *of_shared)]
    lines = dict.fromkeys(filter(None, [*parts, *map(as_typed, fields), *blocks]))
    return "\n".join(lines) or as_typed(attached.get("fallback") or "")


def _block_text(block: Raw) -> str:
    if block.get("type") == "table":
        return "\n".join(" | ".join("".join(_pieces(cell)).strip() for cell in row) for row in block.get("rows") or ())
    return "".join(_pieces(block)).strip()


def _pieces(element: Raw | None) -> Iterator[str]:
    match element:
        case {"type": "link", "url": url, "text": label} if label != url:
            yield f"{label} ({url})"
        case {"type": "link", "url": url}:
            yield url
        case {"type": "button", "url": url, "text": {"text": label}}:
            yield f"{label} ({url})\n"
        case {"type": "button"}:
            pass
        case {"type": "user", "user_id": user}:
            yield f"@{user}"
        case {"type": "emoji", "name": name}:
            yield f":{name}:"
        case {"type": "mrkdwn", "text": markup}:
            yield f"{as_typed(markup)}\n"
        case {"text": str(text)}:
            yield text
        case {"value": int(number) | float(number)}:
            yield str(number)
        case dict():
            for child in [element.get("text"), *element.get("fields", ()), *element.get("elements", ())]:
                yield from _pieces(child)
            yield "\n"
