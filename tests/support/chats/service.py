"""What the loopback chat services share: a server, the messages that it shows, and failures on demand."""

import asyncio
import contextlib
import io
import itertools
import math
import re
import threading
import time
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web
from pydantic.alias_generators import to_snake

from jazz_workers.testing import wait_until
from jazz_workers.threads import start_thread

from support.processes import free_port


@dataclass
class Shown:
    """A message as the chat shows it now."""

    id: object
    chat: object
    thread: object
    text: str
    buttons: dict = field(default_factory=dict)  # label → data
    mentions: list = field(default_factory=list)  # the ids of those whom it notifies
    raw: dict = field(default_factory=dict)  # the fields of the call that sent or last edited it

    def update(self, text, buttons, raw):
        """Change all three in one step, because the test reads them from another thread."""
        vars(self).update(text=text, buttons=buttons, raw=raw)


class Refusal(Exception):
    """An error that the service answers with. One with status 400 counts as a flaw, unless a test has ordered it."""

    def __init__(self, description, status=400, **parameters):
        self.description = description
        self.status = status
        self.parameters = parameters


def may_notify(text, buttons):
    """Only a card or a reminder may mention people."""
    return any(label.startswith("Approve") for label in buttons) or re.match(
        r"Still waiting for |For @?\w+\. Reminder: ", text
    )


def require(condition, description):
    if not condition:
        raise Refusal(description)


class Service:
    """An HTTP server on a thread of its own. A subclass has `_handle`, and a method for each method of its API."""

    def __init__(self):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.ids = itertools.count(100)
        self.messages = {}  # id → `Shown`
        self.files = {}  # id → the bytes that a bridge can download
        self.uploads = []  # (chat, name, bytes)
        self.calls = []  # (method, fields, time)
        self.flaws = []  # what a bridge has done that the real service would refuse, or that would do harm
        self.upsets = []  # functions of a method and its fields, which may raise a `Refusal`
        self.loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        self._thread = start_thread("service", self.loop.run_forever)
        self.do(self._runner.setup())
        self.do(web.TCPSite(self._runner, "127.0.0.1", port).start())

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.do(self._runner.cleanup())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    def do(self, work):
        """Run a coroutine on the server's loop, and return its result."""
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(30)

    def call_bridge(self, url, body, headers):
        """Post to a bridge that listens for this service, and return the status."""

        async def post():
            async with aiohttp.request("POST", url, data=io.BytesIO(body), headers=headers) as response:
                return response.status

        return self.do(post())

    def shown(self, chat, words=""):
        return [m for m in list(self.messages.values()) if m.chat == chat and words in m.text]

    def await_shown(self, chat, words, count=1):
        return wait_until(lambda: self.shown(chat, words)[count - 1 :], f"{words!r} in {chat}")[0]

    def await_button(self, chat, label):
        return wait_until(lambda: [m for m in self.shown(chat) if label in m.buttons], f"a button {label}")[0]

    def upset(self, applies, refusal, times=1):
        """Refuse the next calls for which `applies(method, fields)` is true."""
        left = itertools.count(times, -1)

        def check(method, fields):
            if applies(method, fields) and next(left) > 0:
                raise refusal

        self.upsets.append(check)

    @contextlib.contextmanager
    def outage(self, applies, refusal):
        """Refuse all such calls until the block ends."""
        ended = threading.Event()
        self.upset(lambda method, fields: not ended.is_set() and applies(method, fields), refusal, times=math.inf)
        try:
            yield
        finally:
            ended.set()

    async def _call(self, method, fields):
        self.calls.append((method, fields, time.monotonic()))
        for check in self.upsets:
            check(method, fields)
        try:
            return await getattr(self, to_snake(method.replace(".", "_")))(fields)
        except Refusal as refusal:
            if refusal.status == 400:
                self.flaws.append(f"{method}: {refusal.description}")
            raise
