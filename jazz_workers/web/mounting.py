"""`create_app`. This module loads without the extra `web`, so that `from jazz_workers import *` does."""

from typing import TYPE_CHECKING

from jazz_workers.client.async_client import AsyncClient
from jazz_workers.config.extras import require

if TYPE_CHECKING:
    from fastapi import FastAPI

    from jazz_workers.web.auth import Authenticate


def create_app(*, authenticate: "Authenticate | None" = None, client: AsyncClient | None = None) -> "FastAPI":
    """Return the HTTP API as an ASGI app, to mount in an application. It has no console, metrics or peers.

    `authenticate` gets each request to `/v1` and returns a `Caller`, or None for someone who is not signed in. It may
    be async. Without it, callers show tokens, as they do to `serve`. Whoever gives a `client` closes it.
    """
    require("web", "`create_app`")
    from jazz_workers.web.app import mountable_app

    return mountable_app(authenticate, client)
