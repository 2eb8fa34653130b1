"""Looking up the names of Slack's users and user groups, and the members of those groups."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar, cast

from slack_sdk.web.async_client import AsyncWebClient

from jazz_bridges.best_effort import best_effort
from jazz_bridges.slack.errors import translate_errors
from jazz_workers import TryLater, Undeliverable

T = TypeVar("T")

KEEP_NAMES_S = 3600
KEEP_MEMBERS_S = 60  # Someone who leaves a group can go on approving for this long.
MAX_KEPT = 2000


def is_user_group(id_: str) -> bool:
    return id_.startswith("S")


class Directory:
    def __init__(self, api: AsyncWebClient) -> None:
        self._api = api
        self._kept: dict[str, tuple[float, Any]] = {}

    async def name_of(self, id_: str) -> str | None:
        if not is_user_group(id_):
            user = await self._user(id_)
            return user.get("profile", {}).get("display_name") or user.get("real_name") or user.get("name")
        with best_effort("look up a user group", TryLater):
            return (await self._cached("user groups", KEEP_NAMES_S, self._group_names) or {}).get(id_)
        return None

    async def zone_of(self, user: str) -> str | None:
        return (await self._user(user)).get("tz")

    async def members_of(self, group: str) -> Sequence[str] | None:
        return await self._cached(f"members of {group}", KEEP_MEMBERS_S, lambda: self._members(group))

    async def _user(self, user: str) -> dict[str, Any]:
        with best_effort("look up a user", TryLater):
            found = await self._cached(f"user {user}", KEEP_NAMES_S, lambda: self._api.users_info(user=user))
            return (found and found["user"]) or {}
        return {}

    async def _group_names(self) -> dict[str, str]:
        return {
            group["id"]: f"someone in {group['name']}" for group in (await self._api.usergroups_list())["usergroups"]
        }

    async def _members(self, group: str) -> list[str]:
        return list((await self._api.usergroups_users_list(usergroup=group))["users"])

    async def _cached(self, what: str, keep_s: float, ask: Callable[[], Awaitable[T]]) -> T | None:
        """A refusal is kept too, as None."""
        until, value = self._kept.get(what, (0, None))
        if time.monotonic() >= until:
            value = None
            with best_effort(f"look up the {what}", Undeliverable), translate_errors():
                value = await ask()
            if len(self._kept) >= MAX_KEPT:
                self._kept.clear()
            self._kept[what] = (time.monotonic() + keep_s, value)
        return cast(T | None, value)
