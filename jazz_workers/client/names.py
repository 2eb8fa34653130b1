"""Checking the names that a caller gives to principals, conversations and tenants."""

import re

from jazz_workers.core.tenants import TENANT_NAME
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError

NAME = r"[A-Za-z0-9_.@/+=-][A-Za-z0-9_.:@/+=-]{0,127}"


def check_name(what: str, name: str) -> str:
    """Check the id of a conversation or a principal. `what` names it in the error."""
    if not (isinstance(name, str) and re.fullmatch(NAME, name)):
        raise InputError(f"{what} must be 1 to 128 letters, digits or _ . : @ / + = -, not {excerpt(repr(name), 60)}")
    return name


def check_tenant(name: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(TENANT_NAME, name)):
        rule = "1 to 64 letters, digits or _ . @ -, and begin with a letter or a digit"
        raise InputError(f"a tenant's name must be {rule}, not {excerpt(repr(name), 60)}")
    return name
