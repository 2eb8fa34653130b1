"""Checking the names that a caller gives to principals, conversations, tenants and keywords."""

import re
from collections.abc import Collection, Iterable
from uuid import UUID

from jazz_workers.core.tenants import SEPARATOR, TENANT_NAME
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import InputError

NAME = r"[A-Za-z0-9_.@/+=-][A-Za-z0-9_.:@/+=-]{0,127}"
MAX_USER_ID_CHARS = 256
#: How an application knows one of its users or its customers.
Id = str | int | UUID


def check_name(what: str, name: str) -> str:
    """Check the id of a conversation or a principal. `what` names it in the error."""
    if not (isinstance(name, str) and re.fullmatch(NAME, name)):
        raise InputError(f"{what} must be 1 to 128 letters, digits or _ . : @ / + = -, not {excerpt(repr(name), 60)}")
    return name


def check_user_id(what: str, given: Id) -> str:
    """Check the principal of a tenant, which is whatever its application calls a user, such as `auth0|7`."""
    name = _as_text(given)
    if not (isinstance(name, str) and 0 < len(name) <= MAX_USER_ID_CHARS and name.isprintable()) or SEPARATOR in name:
        rule = f"a number, a UUID, or 1 to {MAX_USER_ID_CHARS} printable characters with no {SEPARATOR}"
        raise InputError(f"{what} must be {rule}, not {excerpt(repr(name), 60)}")
    return name


def check_path(what: str, path: str, max_owners: int) -> str:
    """Check a conversation's id that may have its tenant and its principal before it, as `acme~alice~inbox` has."""
    *owners, name = path.split(SEPARATOR, max_owners) if isinstance(path, str) else [path]
    check_name(what, name)
    for owner in owners:
        check_user_id(f"what stands before a {SEPARATOR} in {what}", owner)
    return path


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    if unknown := set(given).difference(known):
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}{suggestion(min(unknown), known)}")


def _as_text(given: Id) -> object:
    return str(given) if type(given) is int or isinstance(given, UUID) else given


def check_tenant(given: Id) -> str:
    name = _as_text(given)
    if not (isinstance(name, str) and re.fullmatch(TENANT_NAME, name)):
        rule = "1 to 64 letters, digits or _ . @ -, and begin with a letter or a digit"
        raise InputError(f"a tenant's name must be {rule}, not {excerpt(repr(name), 60)}")
    return name
