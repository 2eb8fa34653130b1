"""What a Telegram message holds, as text and files. It is read raw, as aiogram refuses what it does not know."""

from collections.abc import Iterator
from typing import Any

from jazz_bridges.message_types import Attachment

Raw = dict[str, Any]

_FILE_NAMES = {
    "document": "file",
    "animation": "animation.mp4",
    "video": "video.mp4",
    "audio": "audio.mp3",
    "voice": "voice.ogg",
    "voice_note": "voice.ogg",  # in a rich message
    "video_note": "voice.mp4",
}
_SPOKEN = ("voice", "voice_note", "video_note")
_UNREADABLE = {
    "story": "a story",
    "game": "a game",
    "paid_media": "paid media",
    "invoice": "an invoice",
    "giveaway": "a giveaway",
    "giveaway_winners": "a giveaway",
}


def text_of(message: Raw) -> str:
    """Return a message's words, the addresses that are hidden behind its links, and what it shares, such as a place."""
    entities = message.get("entities") or message.get("caption_entities") or ()
    lines = [
        message.get("text") or message.get("caption") or "",
        *_block_lines(message.get("rich_message", {}).get("blocks", ())),
        *(entity["url"] for entity in entities if "url" in entity),
        *(f"[{line}]" for line in _shared(message)),
    ]
    return "\n".join(filter(None, lines)).strip()


def attachments_of(message: Raw, *, is_own: bool) -> list[Attachment]:
    """With `is_own`, a voice message counts as its sender's words."""
    holders = [message, *_nested_blocks(message.get("rich_message", {}).get("blocks", ()))]
    # An animation also stands as a document, for the sake of old clients.
    return list({file.ref: file for holder in holders for file in _files(holder, is_own)}.values())


def unreadable_in(message: Raw) -> list[str]:
    kinds = [what for field, what in _UNREADABLE.items() if field in message]
    return [*kinds, "a sticker"] if "sticker" in message and not message["sticker"].get("emoji") else kinds


def name_of(who: Raw) -> str:
    """Return the name of a user or a chat."""
    return who.get("title") or " ".join(filter(None, [who.get("first_name"), who.get("last_name")]))


def origin_name(origin: Raw) -> str:
    """Return the name of whoever first wrote a message that is forwarded, or replied to from another chat."""
    who = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat") or {}
    return name_of(who) or origin.get("sender_user_name") or "someone"


def _files(holder: Raw, is_own: bool) -> Iterator[Attachment]:
    if sizes := holder.get("photo"):
        largest = max(sizes, key=lambda size: size["width"])
        yield Attachment(ref=largest["file_id"], name="photo.jpg", size=largest.get("file_size", 0), is_image=True)
    for field, default_name in _FILE_NAMES.items():
        if file := holder.get(field):
            media_type = file.get("mime_type", "")
            yield Attachment(
                ref=file["file_id"],
                name=file.get("file_name") or default_name,
                size=file.get("file_size", 0),
                is_image=media_type.startswith("image/"),
                is_audio=field in ("audio", *_SPOKEN) or media_type.startswith("audio/"),
                is_voice=is_own and field in _SPOKEN,
                seconds=file.get("duration", 0),
            )


def _shared(message: Raw) -> Iterator[str]:
    if venue := message.get("venue"):
        yield f"A place: {venue['title']}, {venue['address']}, at {_coordinates(venue['location'])}"
    elif location := message.get("location"):
        yield f"A location: {_coordinates(location)}"
    if contact := message.get("contact"):
        yield f"A contact: {name_of(contact)}, {contact['phone_number']}"
    if poll := message.get("poll"):
        yield f"A poll: {poll['question']} Its options: {'; '.join(option['text'] for option in poll['options'])}"
    if checklist := message.get("checklist"):
        yield f"A checklist, {checklist['title']}: {'; '.join(task['text'] for task in checklist['tasks'])}"
    if dice := message.get("dice"):
        yield f"A throw of {dice['emoji']}: {dice['value']}"
    if emoji := message.get("sticker", {}).get("emoji"):
        yield f"A sticker: {emoji}"


def _coordinates(location: Raw) -> str:
    return f"latitude {location['latitude']}, longitude {location['longitude']}"


def _nested_blocks(blocks: list[Raw]) -> Iterator[Raw]:
    for block in blocks:
        yield block
        yield from _nested_blocks([*block.get("blocks", ()), *block.get("items", ())])


def _block_lines(blocks: list[Raw]) -> Iterator[str]:
    for block in blocks:
        yield from (_rich_text(block.get(field)) for field in ("summary", "text", "expression"))
        for row in block.get("cells", ()):
            yield " | ".join(_rich_text(cell.get("text")) for cell in row)
        for item in block.get("items", ()):
            done = "(done) " if item.get("is_checked") else ""
            yield f"{item.get('label', '-')} {done}" + "\n  ".join(filter(None, _block_lines(item.get("blocks", ()))))
        yield from _block_lines(block.get("blocks", ()))
        yield from (f"[{line}]" for line in _shared(block))
        yield from (_rich_text(block.get(field)) for field in ("caption", "credit"))


def _rich_text(node: Raw | list[Any] | str | None) -> str:
    if isinstance(node, list):
        return "".join(map(_rich_text, node))
    if not isinstance(node, dict):
        return node or ""
    text = _rich_text(node.get("text") or node.get("alternative_text") or node.get("expression") or node.get("button"))
    return f"{text} ({node['url']})" if node.get("url", text) != text else text
