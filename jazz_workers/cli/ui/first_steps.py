"""What `init` asks on a terminal: a model, a bot's token, and whom to admit. Nothing is kept before it has worked."""

import asyncio
import contextlib
import getpass
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import ModuleType

import typer

from jazz_workers.cli.ui import output
from jazz_workers.config import editing, secrets_file
from jazz_workers.config.settings import DEFAULT_MODELS, USUAL_KEY_VARIABLES, Settings, load_settings
from jazz_workers.core.chats import BRIDGES
from jazz_workers.core.text import excerpt
from jazz_workers.errors import ConfigError, JazzError
from jazz_workers.ops.bridges import load_bridge, options_of
from jazz_workers.ops.model_trial import try_model

SKIP = "skip"
_TOKENS = {"telegram": ["TELEGRAM_BOT_TOKEN"], "slack": ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN"]}
_WHERE_TOKENS_ARE = {
    "telegram": "In Telegram, write /newbot to @BotFather, and copy the token.",
    "slack": "Make the app from bridges/slack-manifest.yaml as docs/slack.md says, and copy its two tokens.",
}


def take_first_steps() -> bool:
    """Returns whether a bot has been set up."""
    _set_up_model()
    choices = [*BRIDGES, SKIP]
    while (service := _ask(f"Which chat service? ({', '.join(choices)})", BRIDGES[0]).lower()) not in choices:
        output.notice(f"type one of {', '.join(choices)}")
    return service != SKIP and _set_up_bot(service)


def _set_up_model() -> None:
    settings = load_settings()
    suggested = next(iter(DEFAULT_MODELS.values()))
    with contextlib.suppress(ConfigError):
        suggested, _ = settings.default_model()
    output.notice("A model is PROVIDER/NAME, as in openai/gpt-5.5 or ollama_chat/qwen3. Trying it costs about a cent.")
    has_failed = False
    while (name := _ask(f"Which model? (or {SKIP})", suggested)).lower() != SKIP:
        section = settings.model(name)
        variable = section.api_key_env or (None if section.api_base else USUAL_KEY_VARIABLES.get(section.provider))
        keys = _ask_secrets(settings, [variable] if variable else [], again=has_failed and name == suggested)
        output.notice(f"trying {name} ...")
        checks = asyncio.run(try_model(_with(settings, keys), name))
        if not (failed := [check for check in checks if check.works is False]):
            _keep(settings, keys)
            editing.set_model(settings.config_path, name)
            output.notice(f"{name} works")
            return
        output.notice(f"{name} does not work: {failed[0].detail}")
        has_failed = True
        suggested = name


def _set_up_bot(service: str) -> bool:
    settings = load_settings()
    bridge = load_bridge(service)
    output.notice(_WHERE_TOKENS_ARE[service])
    tokens = _ask_secrets(settings, _TOKENS[service], again=False)
    while True:
        try:
            bot = asyncio.run(bridge.examine(options_of(settings, service), _with(settings, tokens).env))
            break
        except JazzError as error:
            output.notice(str(error))
        if not typer.confirm("Try again?", default=True, err=True):
            return False
        tokens = _ask_secrets(settings, _TOKENS[service], again=True)
    _keep(settings, tokens)
    section = settings.bridge(service)
    assert section
    editing.set_allowed(settings.config_path, service, list(section.allow))
    output.notice(f"Found {bot}. Now write anything to it, in a private chat. Ctrl-C stops the wait.")
    user = asyncio.run(_first_admitted(bridge, _with(settings, tokens), service))
    editing.set_allowed(settings.config_path, service, list(dict.fromkeys([*section.allow, user])))
    return True


async def _first_admitted(bridge: ModuleType, settings: Settings, service: str) -> str:
    async with contextlib.aclosing(bridge.writers(options_of(settings, service), settings.env)) as writers:
        while True:
            user, name = await anext(writers)
            output.notice(f"{excerpt(name, 80)}, whose id is {user}, has written.")
            if typer.confirm("Admit them? They can then use the model and approve its commands.", err=True):
                return str(user)
            output.notice("Waiting for someone else.")


def _ask(question: str, default: str) -> str:
    return str(typer.prompt(question, default=default, err=True)).strip()


def _ask_secrets(settings: Settings, variables: Sequence[str], *, again: bool) -> dict[str, str]:
    """Ask for those that are not set, or with `again`, for all."""
    wanted = [variable for variable in variables if again or not settings.env.get(variable, "").strip()]
    return {name: _ask_secret(name) for name in wanted}


def _ask_secret(name: str) -> str:
    # Typer shows its prompt before it turns the echo off, so a quick paste would be shown and then thrown away.
    while not (secret := getpass.getpass(f"{name} (not shown): ").strip()):
        output.notice(f"paste the {name}, or press Ctrl-C to stop")
    return secret


def _with(settings: Settings, secrets: Mapping[str, str]) -> Settings:
    return replace(settings, env={**settings.env, **secrets})


def _keep(settings: Settings, secrets: Mapping[str, str]) -> None:
    for name, value in secrets.items():
        secrets_file.save_secret(settings.home, name, value)
        output.notice(f"kept {name} in {settings.home / secrets_file.NAME}, which only you can read")
        if os.environ.get(name):
            output.notice(f"this shell has another {name}, which wins: run `unset {name}`")
