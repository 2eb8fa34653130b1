"""An entry as format 2 stores it: without its defaults, and with a digest in place of each text that runs share."""

import base64
import hashlib
from collections.abc import Mapping
from typing import NamedTuple

from pydantic_core import from_json, to_json

from jazz_workers.core.journal import entries as e

#: The fields that are the same in many runs, by the kind of their entry. One that is short stays where it is.
_SHAREABLE = {"created": ("agent",), "handed_off": ("agent",), "prepared": ("system_prompt", "tools", "deferred")}
MIN_SHARED_BYTES = 200
_HAS_SHARED = '{"shared":'


class Encoded(NamedTuple):
    text: str
    shared: Mapping[str, str]  # digest → text


def encode(entry: e.Entry, journal_format: int) -> Encoded:
    if journal_format == 1:
        return Encoded(e.encode(entry), {})
    fields = {"kind": entry.kind, **entry.model_dump(mode="json", exclude_defaults=True)}
    digests = {}
    shared = {}
    for name in _SHAREABLE.get(entry.kind, ()):
        if len(text := to_json(fields.get(name))) >= MIN_SHARED_BYTES:
            digests[name] = base64.urlsafe_b64encode(hashlib.sha256(text).digest()[:18]).decode()
            shared[digests[name]] = text.decode()
            del fields[name]
    return Encoded(to_json({"shared": digests, **fields} if digests else fields).decode(), shared)


def digests_in(text: str) -> list[str]:
    """Return the digests whose texts `decode` needs for this entry."""
    return list(from_json(text)["shared"].values()) if text.startswith(_HAS_SHARED) else []


def decode(text: str, shared: Mapping[str, str]) -> e.Entry:
    """Read an entry of any format."""
    if not text.startswith(_HAS_SHARED):
        return e.decode(text)
    fields = from_json(text)
    return e.from_fields({name: from_json(shared[digest]) for name, digest in fields.pop("shared").items()} | fields)


def text_field(text: str, name: str) -> str:
    """Read one field of an entry of any format, without the rest. It is empty if the entry has none."""
    return str(from_json(text).get(name) or "")
