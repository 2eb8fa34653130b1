"""Turning the parts of a request into keywords for the client."""

from typing import Annotated

from fastapi import Header

from jazz_workers.errors import InputError
from jazz_workers.web.access import Access, Options
from jazz_workers.web.request_bodies import Acting

OptionalHeader = Annotated[str | None, Header()]


def keywords_of(access: Access, body: Acting | None) -> Options:
    return body.options("principal") | access.acting_as(body.principal) if body else {}


def with_key(options: Options, idempotency_key: str | None) -> Options:
    if idempotency_key and options.get("key") not in (None, idempotency_key):
        raise InputError("key and Idempotency-Key differ: give only one of them")
    return options | {"key": idempotency_key or options.get("key")}
