"""The server of `jazz-workers serve`."""

import importlib.util
import json
import signal
import socket
from importlib import metadata
from pathlib import Path

import uvicorn
from fastapi import APIRouter, Depends, FastAPI, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from jazz_workers import errors
from jazz_workers.client.admin.server import connect, settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.core.labels import WAIT_LABELS
from jazz_workers.web.allowed_choices import Allowed
from jazz_workers.web.auth import Guard, token_in
from jazz_workers.web.failures import failure, handle_error
from jazz_workers.web.request_bodies import Failure
from jazz_workers.web.routes import approvals, conversations, fleet, flows, monitoring, reminders, runs

CONSOLE = Path(__file__).with_name("console")


def build_app(client: AsyncClient, token: str) -> FastAPI:
    settings = settings_of(client)
    app = FastAPI(
        title="Jazz Workers",
        version=metadata.version("jazz-workers"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
    )
    app.include_router(_api(client, Allowed(settings, Path.cwd())))
    if importlib.util.find_spec("a2a"):
        from jazz_workers.web.routes import peers

        app.include_router(peers.routes(client))
    else:
        app.add_api_route("/peers/{rest}", _lacks_peers, methods=["GET", "POST"], include_in_schema=False)
    app.include_router(monitoring.routes(client))
    app.add_api_route("/", lambda: FileResponse(CONSOLE / "index.html"), include_in_schema=False)
    app.add_api_route("/console/labels.js", _labels_module, include_in_schema=False)
    app.mount("/console", StaticFiles(directory=CONSOLE))
    app.add_middleware(Guard, token=token, metrics_token=token_in(settings, "JAZZ_METRICS_TOKEN"))
    for kind in (errors.JazzError, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, handle_error)
    return app


def _api(client: AsyncClient, allowed: Allowed) -> APIRouter:
    any_failure = {"model": Failure, "description": "`errorCode` says which."}
    # The guard checks the token. The dependency only tells OpenAPI of it.
    v1 = APIRouter(
        prefix="/v1",
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={"4XX": any_failure, 503: any_failure},
    )
    v1.include_router(runs.routes(client, allowed))
    v1.include_router(flows.routes(client, allowed))
    v1.include_router(conversations.routes(client))
    v1.include_router(approvals.routes(client))
    v1.include_router(fleet.routes(client, allowed))
    v1.include_router(reminders.routes(client))
    return v1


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
