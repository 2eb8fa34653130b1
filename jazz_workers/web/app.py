"""The HTTP API, as the server of `jazz-workers serve` and as an app to mount."""

import contextlib
import importlib.util
import json
import signal
import socket
from collections.abc import AsyncIterator
from importlib import metadata
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from jazz_workers import errors
from jazz_workers.client.admin.server import connect, settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.validation import check_deliver
from jazz_workers.config.endpoints import addresses_by_table
from jazz_workers.config.settings import Settings
from jazz_workers.core.labels import WAIT_LABELS
from jazz_workers.web.auth import Authenticate, Authenticator, token_in
from jazz_workers.web.failures import Refusal, failure, handle_error
from jazz_workers.web.guard import Guard
from jazz_workers.web.request_bodies import Failure, OpenAiFailure
from jazz_workers.web.rights import AccessFactory
from jazz_workers.web.routes import (
    agui,
    approvals,
    chat_completions,
    conversations,
    fleet,
    flows,
    hooks,
    monitoring,
    reminders,
    runs,
    tenants,
)

CONSOLE = Path(__file__).with_name("console")


def mountable_app(authenticate: Authenticate | None, client: AsyncClient | None) -> FastAPI:
    """Return the API alone. If it runs by itself, it closes the client that it has made."""
    used = client or AsyncClient(own_worker=False)
    token = None if authenticate else token_in(settings_of(used), "JAZZ_API_TOKEN")
    app = _api(used, token, authenticate)
    if client is None:
        app.router.lifespan_context = lambda _: _closing(used)
    return app


def build_app(client: AsyncClient, token: str) -> FastAPI:
    """Return all that `serve` serves."""
    app = _api(client, token, None)
    if importlib.util.find_spec("a2a"):
        from jazz_workers.web.routes import peers

        app.include_router(peers.routes(client))
    else:
        app.add_api_route("/peers/{rest}", _lacks_peers, methods=["GET", "POST"], include_in_schema=False)
    app.include_router(monitoring.routes(client))
    app.add_api_route("/", lambda: FileResponse(CONSOLE / "index.html"), include_in_schema=False)
    app.add_api_route("/console/labels.js", _labels_module, include_in_schema=False)
    app.mount("/console", StaticFiles(directory=CONSOLE))
    return app


def _api(client: AsyncClient, token: str | None, authenticate: Authenticate | None) -> FastAPI:
    settings = settings_of(client)
    _check_addresses(settings)
    version = metadata.version("jazz-workers")
    app = FastAPI(title="Jazz Workers", version=version, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.doorkeeper = AccessFactory(client)
    for module in (runs, flows, conversations, approvals, fleet, reminders, tenants, agui):
        app.include_router(module.router, prefix="/v1", responses=_failures(Failure))
    app.include_router(chat_completions.router, prefix="/v1", responses=_failures(OpenAiFailure))
    app.include_router(hooks.routes(client), responses=_failures(Failure))
    metrics_tokens = [token, token_in(settings, "JAZZ_METRICS_TOKEN")]
    app.add_middleware(Guard, authenticator=Authenticator(client, token, authenticate), metrics_tokens=metrics_tokens)
    if origins := settings.file.serve.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["*"],
            allow_headers=["*"],
            allow_credentials=authenticate is not None and "*" not in origins,
            expose_headers=["Link", "Retry-After", "Jazz-Partial", "Jazz-Run-Id", "x-should-retry"],
        )
    for kind in (errors.JazzError, Refusal, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle_error)
    return app


def _failures(model: type) -> dict[int | str, dict[str, Any]]:
    described = {"model": model, "description": "Its code says which."}
    return {"4XX": described, 503: described, "5XX": described}


def _check_addresses(settings: Settings) -> None:
    """Raise `ConfigError` for a wrong `deliver` address in the settings, before a caller meets it."""
    for table, address in addresses_by_table(settings).items():
        try:
            check_deliver(settings, address)
        except errors.InputError as error:
            raise errors.ConfigError(f"{table} {error}") from None


@contextlib.asynccontextmanager
async def _closing(client: AsyncClient) -> AsyncIterator[None]:
    async with client:
        yield


async def serve(listener: socket.socket, token: str) -> None:
    """Answer requests on a socket until SIGTERM or Ctrl-C."""
    async with AsyncClient(own_worker=False) as client:
        await connect(client)
        app = build_app(client, token)
        config = uvicorn.Config(
            app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=3, ws="none"
        )
        server = uvicorn.Server(config)
        # uvicorn raises the signal again once it has shut down, and with the default handler that would kill us.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, server.handle_exit)
        await server.serve([listener])


async def _labels_module() -> Response:
    """Give the console its wait labels, as a JavaScript module."""
    return Response(f"export const WAIT_LABELS = {json.dumps(WAIT_LABELS)};\n", media_type="text/javascript")


async def _lacks_peers() -> Response:
    return failure(404, "not_found", "this server lacks the extra `peers`")
