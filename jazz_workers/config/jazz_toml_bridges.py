"""The tables of `jazz.toml` for the chat bridges."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from jazz_workers.config.field_types import Count, Name, Names, Number, Url, Users
from jazz_workers.config.sections import Section
from jazz_workers.core.journal.entries import OPERATOR

TELEGRAM_CHAT = r"-?[0-9]{1,19}(/[0-9]{1,12})?"
#: A name in capitals, such as GENERAL, is not an id.
SLACK_CHANNEL = r"(?:[CDG](?=[A-Z]*[0-9])[A-Z0-9]{1,30}|[CDG][A-Z]{8,30})"

Folder = Annotated[str, Field(min_length=1)]
_SLACK_USER = r"[UW](?=.*[0-9])[A-Z0-9]{1,30}|[UW][A-Z]{8,30}"
_SLACK_USER_GROUP = r"S(?=.*[0-9])[A-Z0-9]{1,30}|S[A-Z]{8,30}"
_TELEGRAM_USER = r"[1-9][0-9]{0,18}"


class ChatSection(Section):
    """What one chat, topic or channel has in place of its bridge's settings."""

    agent: Name | None = None
    workspace: Folder | None = None


class BridgeSection(Section):
    allow: Users = ()
    approvers: Annotated[Users, Field(min_length=1, max_length=99)] | None = None
    agent: Name | None = None
    agents: Names = ()
    models: Names | None = None
    messages_per_minute: Count = 20
    max_file_mb: Annotated[int, Number, Field(ge=0, le=2000)] = 20
    workspaces: Folder | None = None
    workspace: Folder | None = None
    transcriber: Name | None = None
    chats: Annotated[dict[str, ChatSection], Field(max_length=10_000)] = Field(default_factory=dict)
    api_base: Url | None = None


class TelegramSection(BridgeSection):
    webhook_url: Url | None = None

    @field_validator("allow", "approvers")
    @classmethod
    def _check_ids(cls, users: tuple[str, ...]) -> tuple[str, ...]:
        if not all(re.fullmatch(_TELEGRAM_USER, user) for user in users):
            raise ValueError("should be numeric user ids, not names; write to the bot, and it replies with your id")
        return users

    @field_validator("chats")
    @classmethod
    def _check_chats(cls, chats: dict[str, ChatSection]) -> dict[str, ChatSection]:
        for chat in chats:
            if not re.fullmatch(TELEGRAM_CHAT, chat):
                raise ValueError(f"{chat!r} should be a chat's id, such as -1001234; /status there shows it")
        return chats


class SlackSection(BridgeSection):
    @field_validator("allow", "approvers")
    @classmethod
    def _check_ids(cls, users: tuple[str, ...], field: ValidationInfo) -> tuple[str, ...]:
        takes_groups = field.field_name == "approvers"
        pattern = f"{_SLACK_USER}|{_SLACK_USER_GROUP}" if takes_groups else _SLACK_USER
        if not all(re.fullmatch(pattern, user.upper()) for user in users):
            groups = ", or ids of user groups such as S01ABCDEF" if takes_groups else ""
            raise ValueError(
                f"should be member ids such as U01ABCDEF{groups}; write to the bot, and it replies with your id"
            )
        return tuple(user.upper() for user in users)

    @field_validator("chats")
    @classmethod
    def _check_chats(cls, chats: dict[str, ChatSection]) -> dict[str, ChatSection]:
        for chat in chats:
            if not re.fullmatch(SLACK_CHANNEL, chat):
                raise ValueError(f"{chat!r} should be a channel's id, such as C01ABCDEF; !status there shows it")
        return chats


def _check_principal(given: str) -> str:
    """Return one of a person's names as a run has it."""
    service, colon, user = (part.strip() for part in given.partition(":"))
    patterns = {"telegram": _TELEGRAM_USER, "slack": _SLACK_USER}
    if service.lower() in patterns and re.fullmatch(patterns[service.lower()], user.upper()):
        return f"{service.lower()}:{user.upper()}"
    if service.lower() == OPERATOR and not colon:
        return OPERATOR
    if service.lower() in patterns or any(re.fullmatch(pattern, service) for pattern in patterns.values()):
        raise ValueError(f"{given!r} should be a service and a user's id there, as in telegram:1001 or slack:U01ABCDEF")
    return given.strip()


def _check_people(people: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    owners: dict[str, str] = {}
    for person, given in people.items():
        for principal in map(_check_principal, given):
            if owners.setdefault(principal, person) != person:
                raise ValueError(f"{principal} is both {owners[principal]} and {person}, and can be only one of them")
    return {person: tuple(dict.fromkeys(map(_check_principal, given))) for person, given in people.items()}


#: The principals that are one person, by a name for that person.
People = Annotated[
    dict[str, Annotated[Names, Field(max_length=20)]], Field(max_length=10_000), AfterValidator(_check_people)
]
