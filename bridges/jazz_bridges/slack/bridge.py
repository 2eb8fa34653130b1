"""The entry points of the Slack bridge: `serve` for `bridge slack`, and the others for `doctor` and `init`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from typing import Any

from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient

from jazz_bridges.http_listener import Listener
from jazz_bridges.options import Options
from jazz_bridges.relay import Relay
from jazz_bridges.retries import retry_forever
from jazz_bridges.slack.adapter import SlackAdapter
from jazz_bridges.slack.credentials import check_scopes, read_secret, socket_url, web_client, who_am_i
from jazz_bridges.slack.directory import Directory
from jazz_bridges.slack.events import EventHandler, written_in
from jazz_bridges.slack.transport import listen_over_http, listen_over_socket, open_socket
from jazz_workers import AsyncClient, Mailbox


async def serve(client: AsyncClient, options: Options, env: Mapping[str, str], listener: Listener | None) -> None:
    """Run the bridge until it is cancelled. With a listener it uses the Events API, and without one Socket Mode."""
    api = web_client(options, env)
    secret = read_secret(env, "SLACK_SIGNING_SECRET" if listener else "SLACK_APP_TOKEN")
    box = Mailbox(client, SlackAdapter.service)
    me = await retry_forever(box, lambda: who_am_i(api))
    adapter = SlackAdapter(api, me["team_id"], me["user_id"])
    relay = Relay(client, box, adapter, options)
    app = _bolt_app(api, me, secret)
    EventHandler(me["user_id"], box, adapter, relay).register(app)
    if listener:
        await relay.serve(listen_over_http(app, box, listener))
    else:
        await relay.serve(listen_over_socket(app, box, secret))


async def examine(options: Options, env: Mapping[str, str]) -> str:
    """Check the tokens and scopes. Returns a description of the app, or raises an error that says what is wrong."""
    api = web_client(options, env)
    me = await who_am_i(api)
    check_scopes(me)
    if not env.get("SLACK_APP_TOKEN", "").strip() and env.get("SLACK_SIGNING_SECRET", "").strip():
        return f"{me['user']} in {me['team']}, for the Events API"
    await socket_url(api, read_secret(env, "SLACK_APP_TOKEN"))
    return f"{me['user']} in {me['team']}, for Socket Mode"


async def writers(options: Options, env: Mapping[str, str]) -> AsyncIterator[tuple[str, str]]:
    """Yield the id and the name of each new person who sends the app a direct message. Those are not answered."""
    api = web_client(options, env)
    app_token = read_secret(env, "SLACK_APP_TOKEN")
    app = _bolt_app(api, await who_am_i(api), app_token)
    users = asyncio.Queue[str]()

    async def on_message(event: dict[str, Any]) -> None:
        if (message := written_in(event)) and event.get("channel_type") == "im" and "bot_id" not in message:
            users.put_nowait(message["user"])

    app.event("message")(on_message)
    seen = set()
    async with open_socket(app, app_token):
        while True:
            if (user := await users.get()) not in seen:
                seen.add(user)
                yield user, await Directory(api).name_of(user) or user


def _bolt_app(api: AsyncWebClient, me: Any, secret: str) -> AsyncApp:
    """Return an app that acknowledges an event only after its listener has returned, and so after it is stored."""

    async def authorize() -> AuthorizeResult:
        """Bolt's default would ask Slack again, and if that failed, acknowledge the event without passing it on."""
        return AuthorizeResult(
            enterprise_id=None, team_id=me["team_id"], bot_user_id=me["user_id"], bot_token=api.token
        )

    logger = logging.getLogger("slack_bolt")
    logger.setLevel(logging.ERROR)  # Bolt warns of every event that we do not listen to, and quotes its content.
    return AsyncApp(client=api, authorize=authorize, signing_secret=secret, process_before_response=True, logger=logger)
