"""The entry points of the Telegram bridge: `serve` for `bridge telegram`, and the others for `doctor` and `init`."""

import asyncio
from collections.abc import AsyncIterator, Mapping

from aiogram import Bot, types

from jazz_bridges.best_effort import best_effort
from jazz_bridges.commands import COMMANDS
from jazz_bridges.http_listener import Listener
from jazz_bridges.options import Options
from jazz_bridges.relay import Relay
from jazz_bridges.retries import retry_forever
from jazz_bridges.telegram.adapter import TelegramAdapter
from jazz_bridges.telegram.content import name_of
from jazz_bridges.telegram.credentials import open_bot, webhook_secret, who_am_i
from jazz_bridges.telegram.errors import translate_errors
from jazz_bridges.telegram.transport import Transport, recent_webhook_problem, unconfirmed_updates
from jazz_bridges.telegram.updates import UpdateHandler
from jazz_workers import AsyncClient, ConfigError, Mailbox, TryLater, Undeliverable

LOOK_EVERY_S = 0.5


async def serve(
    client: AsyncClient,
    options: Options,
    env: Mapping[str, str],
    listener: Listener | None,
    *,
    webhook_url: str | None,
    delete_webhook: bool,
) -> None:
    """Run the bridge until it is cancelled. With a listener it takes a webhook, and without one it polls."""
    secret = webhook_secret(env) if listener else ""
    async with open_bot(options, env) as bot:
        box = Mailbox(client, TelegramAdapter.service)
        me = await retry_forever(box, lambda: who_am_i(bot))
        await _set_command_menu(bot)
        adapter = TelegramAdapter(bot, box, has_own_server=bool(options.api_base))
        relay = Relay(client, box, adapter, options)
        transport = Transport(bot, box, UpdateHandler(bot, me, box, adapter, relay), f"@{me.username}")
        if listener:
            await relay.serve(transport.take_webhook(listener, secret, webhook_url))
        else:
            await relay.serve(transport.poll(delete_webhook))


async def examine(options: Options, env: Mapping[str, str]) -> str:
    """Check the token and the webhook. Returns a description of the bot, or raises an error that says what is wrong."""
    async with open_bot(options, env) as bot:
        me = await who_am_i(bot)
        with translate_errors():
            webhook = await bot.get_webhook_info()
    if not webhook.url:
        return f"@{me.username}, with no webhook, so ready to poll"
    if problem := recent_webhook_problem(webhook):
        raise ConfigError(problem)
    return f"@{me.username}, with a webhook"


async def writers(options: Options, env: Mapping[str, str]) -> AsyncIterator[tuple[str, str]]:
    """Yield the id and the name of each new person who writes to the bot in private.

    No update is confirmed, so the bridge gets these messages when it starts.
    """
    seen = set()
    async with open_bot(options, env) as bot:
        while True:
            for update in await unconfirmed_updates(bot):
                message = update.get("message", {})
                if message.get("chat", {}).get("type") == "private" and message["from"]["id"] not in seen:
                    seen.add(message["from"]["id"])
                    handle = f" (@{message['from']['username']})" if "username" in message["from"] else ""
                    yield str(message["from"]["id"]), name_of(message["from"]) + handle
            await asyncio.sleep(LOOK_EVERY_S)


async def _set_command_menu(bot: Bot) -> None:
    menu = [types.BotCommand(command=name, description=description) for name, description in COMMANDS.items()]
    with best_effort("set the menu of commands", TryLater, Undeliverable), translate_errors():
        await bot.set_my_commands(menu)
