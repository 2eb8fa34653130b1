"""Running Flower. It inspects the workers through Celery, and gets its runs and its queues from the store."""

import asyncio
import logging
import os
from typing import Any, NoReturn

from flower import command, urls
from flower.app import Flower
from flower.events import Events
from flower.inspector import Inspector
from flower.options import options
from flower.views import BaseHandler
from kombu.exceptions import OperationalError
from tornado import web
from tornado.ioloop import IOLoop

from jazz_workers.client.admin import monitoring, server
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.errors import ConfigError, JazzError, RedisUnavailable
from jazz_workers.web.flower.mirror import Mirror
from jazz_workers.web.flower.state import FleetState
from jazz_workers.web.statuses import http_status_of

log = logging.getLogger(__name__)

LOOK_EVERY_S = 1
LOOPBACK = ("127.0.0.1", "::1", "localhost")


async def serve(client: AsyncClient, host: str | None, port: int | None) -> NoReturn:
    _configure(host, port)
    celery = await monitoring.celery_app(client)
    events = _Heartbeats(celery, IOLoop.current(), max_tasks_in_memory=1)
    app = _Flower(options=options, capp=celery, events=events, io_loop=IOLoop.current(), **urls.settings)
    app.broker_uri = f"Redis at {await server.connect(client)}"
    app.inspector = _FreshInspector(app.io_loop, celery, options.inspect_timeout / 1000)
    app.blocking_runner = _Commands(client)
    events.state = FleetState(app.workers, app.update_workers)
    app.mirror = mirror = Mirror(client, events.state)
    BaseHandler.get_broker = lambda _: mirror
    await mirror.begin()
    try:
        app.start_http_server()
    except OSError as error:
        raise ConfigError(f"cannot listen on {options.address}:{options.port}: {error.strerror}") from error
    events.start()
    log.info("Flower is at http://%s:%s/", options.address, options.port)
    while True:
        await asyncio.sleep(LOOK_EVERY_S)
        try:
            await mirror.look()
        except RedisUnavailable as error:
            log.warning("%s", error)


def _configure(host: str | None, port: int | None) -> None:
    """Set Flower's options: our defaults, then its own variables, then our flags."""
    options.address = "127.0.0.1"
    options.tasks_columns = "name,uuid,state,result,received,runtime,worker"
    try:
        command.apply_env_options()
    except (ValueError, KeyError) as error:
        raise ConfigError(f"a FLOWER_ variable is wrong: {error}") from error
    options.address = host or options.address
    options.port = port or options.port
    if options.address not in LOOPBACK and not (options.basic_auth or options.auth):
        raise ConfigError("beyond loopback, Flower needs a password: set FLOWER_BASIC_AUTH=USER:PASSWORD")
    if not all(all(pair.partition(":")) for pair in options.basic_auth or ()):
        raise ConfigError("FLOWER_BASIC_AUTH should be USER:PASSWORD")
    command.extract_settings()
    # Its own Revoke button goes through the API, which it shuts when there is no password. `_Flower` guards it.
    os.environ.setdefault("FLOWER_UNAUTHENTICATED_API", "true")


class _Flower(Flower):  # type: ignore[misc]
    mirror: Mirror

    def find_handler(self, request: Any, **more: Any) -> Any:
        """Refuse other sites. With no password, Flower would let any site that the operator visits read and revoke."""
        has_password = options.basic_auth or options.auth
        origin = request.headers.get("Origin")
        is_other_host = request.host_name.strip("[]") not in LOOPBACK
        is_other_origin = origin and origin.partition("//")[2] != request.host
        if not has_password and (is_other_host or is_other_origin):
            return self.get_handler_delegate(request, web.ErrorHandler, {"status_code": 403})
        if not self.mirror.is_current:
            return self.get_handler_delegate(request, _RedisIsAway)
        return super().find_handler(request, **more)


class _RedisIsAway(web.RequestHandler):
    def prepare(self) -> None:
        self.set_status(503)
        self.finish("Flower cannot read the fleet's Redis, and shows nothing rather than old figures.")


class _FreshInspector(Inspector):  # type: ignore[misc]
    def inspect(self, workername: str | None = None) -> Any:
        """Forget a worker's last answers, so that its page waits for new ones. Flower would show the old."""
        if workername not in self._inspect_tasks:
            self.workers.pop(workername, None)
        return super().inspect(workername)


class _Heartbeats(Events):  # type: ignore[misc]
    """Flower's receiver of events. It asks for heartbeats alone, since no event tells of a run that has no worker."""

    async def on_enable_events(self) -> None:
        try:
            await asyncio.to_thread(self.capp.control.heartbeat)
        except OperationalError as error:
            log.debug("the workers could not be asked for heartbeats: %s", error)

    def on_event(self, event: dict[str, Any]) -> None:
        if event["type"] == "worker-heartbeat":
            self.io_loop.add_callback(self.state.show_heartbeat, event)


class _Commands:
    """Carries out the commands of Flower's buttons and API. Revoking must work with no worker running."""

    def __init__(self, client: AsyncClient) -> None:
        self._client = client

    async def run(self, operation: str, target: str, *_: object, **__: object) -> None:
        if operation != "task.revoke":
            raise web.HTTPError(403, "Jazz Workers takes no command from Flower but revoke")
        try:
            await (await self._client.get(target)).cancel()
        except JazzError as error:
            raise web.HTTPError(http_status_of(error), "%s", error) from error
