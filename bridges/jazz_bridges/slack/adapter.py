"""Sends messages and files to Slack, and downloads files from it. A chat is `CHANNEL`, or `CHANNEL/THREAD`."""

import copy
from collections.abc import AsyncIterator, Sequence
from decimal import Decimal
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.web.async_client import AsyncWebClient

from jazz_bridges.formatting.spans import Span
from jazz_bridges.message_types import Attachment, File, Message, Post
from jazz_bridges.slack import formatting
from jazz_bridges.slack.content import ONLY_ID
from jazz_bridges.slack.directory import Directory, is_user_group
from jazz_bridges.slack.errors import translate_errors
from jazz_bridges.slack.look_up import LookUp
from jazz_workers import Undeliverable

TRANSFER_TIMEOUT_S = 300


class SlackAdapter:
    service = "slack"
    command_prefix = "!"
    sends_in_parts = False
    has_captions = False
    has_threads = True
    has_separate_edit_limit = True

    def __init__(self, api: AsyncWebClient, team: str, bot_user: str) -> None:
        self.account = team
        self._api = api
        self._directory = Directory(api)
        self._look_up = LookUp(api, self._directory, bot_user)

    def fits(self, spans: Sequence[Span]) -> bool:
        return formatting.fits(spans)

    def rest_s(self, chat: str) -> float:
        return 1

    def is_private(self, chat: str) -> bool:
        return chat.startswith("D")

    async def private_chat_of(self, user: str) -> str:
        with translate_errors():
            opened = await self._api.conversations_open(users=user)
        return str(opened["channel"]["id"])

    async def name_of(self, user: str) -> str | None:
        return await self._directory.name_of(user)

    async def members_of(self, approver: str) -> Sequence[str] | None:
        return await self._directory.members_of(approver) if is_user_group(approver) else [approver]

    async def zone_of(self, user: str) -> str | None:
        return await self._directory.zone_of(user)

    async def with_names(self, text: str) -> str:
        return await self._look_up.with_names(text)

    async def look_up(self, message: Message, heard_through: Decimal | None) -> Message:
        return await self._look_up.add_to(message, heard_through)

    async def send(self, chat: str, post: Post) -> str:
        fields = _destination(chat) | formatting.message_fields(post)
        with translate_errors():
            sent = await self._api.chat_postMessage(**fields, unfurl_links=False, unfurl_media=False)
        return str(sent["ts"])

    async def edit(self, chat: str, message: str, post: Post) -> None:
        with translate_errors():
            await self._api.chat_update(channel=_channel(chat), ts=message, **formatting.message_fields(post))

    async def delete(self, chat: str, message: str) -> None:
        with translate_errors():
            await self._api.chat_delete(channel=_channel(chat), ts=message)

    async def upload(self, chat: str, file: File) -> None:
        patient = copy.copy(self._api)
        patient.timeout = TRANSFER_TIMEOUT_S
        with translate_errors():
            await patient.files_upload_v2(**_destination(chat), filename=file.name, content=file.content)

    async def send_ephemeral(self, chat: str, user: str, text: str) -> None:
        """Show a text in a chat to one user alone."""
        fields = _destination(chat) | formatting.message_fields(Post([Span(text)]))
        with translate_errors():
            await self._api.chat_postEphemeral(**fields, user=user)

    async def download(self, attachment: Attachment) -> AsyncIterator[bytes]:
        """The request carries the bot's token, so it goes only to Slack, whatever address the event gave."""
        if attachment.ref.startswith(ONLY_ID):
            raise Undeliverable("Slack does not show it to me. Upload it again, in a direct message to me")
        if not self._is_at_slack(attachment.ref):
            raise Undeliverable("it is not stored in Slack. Upload the file itself instead of a link to it")
        timeout = aiohttp.ClientTimeout(TRANSFER_TIMEOUT_S)
        headers = {"Authorization": f"Bearer {self._api.token}"}
        with translate_errors():
            async with (
                aiohttp.ClientSession(timeout=timeout, headers=headers, trust_env=True) as session,
                session.get(attachment.ref, allow_redirects=False) as response,
            ):
                _check_download(response, attachment.name)
                async for chunk in response.content.iter_any():
                    yield chunk

    def _is_at_slack(self, address: str) -> bool:
        url = urlsplit(address)
        api = urlsplit(self._api.base_url)
        return (url.scheme, url.netloc) in ((api.scheme, api.netloc), ("https", f"files.{api.netloc}"))


def _check_download(response: aiohttp.ClientResponse, name: str) -> None:
    if response.status >= 500 or response.status == 429:
        response.raise_for_status()  # It is worth another try.
    # An app that may not read files gets a sign-in page, with status 200.
    is_sign_in_page = response.content_type == "text/html" and not name.endswith((".htm", ".html"))
    if response.status != 200 or is_sign_in_page:
        cure = "This bot's owner should check that the app has the scope files:read"
        raise Undeliverable(f"Slack refused the download. {cure}")


def _channel(chat: str) -> str:
    return chat.partition("/")[0]


def _destination(chat: str) -> dict[str, Any]:
    channel, _, thread = chat.partition("/")
    return {"channel": channel, "thread_ts": thread or None}
