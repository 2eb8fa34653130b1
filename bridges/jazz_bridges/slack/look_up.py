"""Adding to a message what its event leaves out: names, the details of shared files, and the thread before it."""

import re
from decimal import Decimal

from slack_sdk.web.async_client import AsyncWebClient

from jazz_bridges.best_effort import best_effort
from jazz_bridges.message_types import Attachment, Message, Quote
from jazz_bridges.names import plain_name
from jazz_bridges.slack import content
from jazz_bridges.slack.content import Raw
from jazz_bridges.slack.directory import Directory
from jazz_bridges.slack.errors import translate_errors
from jazz_workers import Undeliverable

PAGE_SIZE = 200
MAX_PAGES = 10
MAX_THREAD_MESSAGES = 50  # the first, and the latest
MAX_THREAD_CHARS = 60_000
MAX_THREAD_FILES = 5
MAX_NAMED_MENTIONS = 20
_MENTIONED = re.compile(r"@([UW][A-Z0-9]{2,30})\b")


class LookUp:
    def __init__(self, api: AsyncWebClient, directory: Directory, bot_user: str) -> None:
        self._api = api
        self._directory = directory
        self._bot_user = bot_user

    async def add_to(self, message: Message, heard_through: Decimal | None) -> Message:
        whole = message.model_copy(deep=True)
        whole.name = await self._directory.name_of(message.user) or ""
        has_missed_some = heard_through is None or (message.is_addressed and not message.chat.startswith("D"))
        if message.reply_to and has_missed_some:
            earlier = await self._thread(message, heard_through)
            whole.quotes += await self._as_quotes(earlier)
            files = [file for raw in earlier for file in content.attachments_of(raw, is_own=False) if file.ref]
            whole.attachments += [file for file in files if not file.is_audio][-MAX_THREAD_FILES:]
        whole.attachments = [await self._with_details(file) for file in whole.attachments]
        whole.text = await self.with_names(whole.text)
        for quote in whole.quotes:
            quote.text = await self.with_names(quote.text)
        return whole

    async def _thread(self, message: Message, heard_through: Decimal | None) -> list[Raw]:
        """Return the thread's messages before this one that the model has not had. It knows what it has said itself."""
        channel, _, thread = message.chat.partition("/")
        found: dict[str, Raw] = {}  # Each page begins with the thread's first message.
        wanted: Raw = {"channel": channel, "ts": thread, "oldest": heard_through and str(heard_through)}
        cursor = None
        for _ in range(MAX_PAGES):
            with translate_errors():
                page = await self._api.conversations_replies(**wanted, limit=PAGE_SIZE, cursor=cursor)
            found |= {raw["ts"]: raw for raw in page["messages"] or ()}
            if not (cursor := (page["response_metadata"] or {}).get("next_cursor")):
                break
        unheard = [raw for ts, raw in found.items() if (heard_through or 0) < Decimal(ts) < message.number]
        return [raw for raw in unheard if heard_through is None or raw.get("user") != self._bot_user]

    async def _as_quotes(self, earlier: list[Raw]) -> list[Quote]:
        first, later = earlier[:1], earlier[1:]
        latest: list[Quote] = []
        chars = 0
        for raw in reversed(later[1 - MAX_THREAD_MESSAGES :]):
            if chars < MAX_THREAD_CHARS:
                latest.insert(0, await self._as_quote(raw))
                chars += len(latest[0].text)
        if left_out := len(later) - len(latest):
            latest.insert(0, Quote(kind="thread", author="several", text=f"({left_out} messages are left out here.)"))
        return [*[await self._as_quote(raw) for raw in first], *latest]

    async def _as_quote(self, raw: Raw) -> Quote:
        author = ""
        if raw.get("user") != self._bot_user:
            app = raw.get("bot_profile", {}).get("name") or raw.get("username")
            author = app or ("user" in raw and await self._directory.name_of(raw["user"])) or "someone"
        files = [f"(a file: {file.name})" for file in content.attachments_of(raw, is_own=False)]
        return Quote(kind="thread", author=author, text="\n".join([content.whole_text_of(raw), *files]).strip())

    async def _with_details(self, file: Attachment) -> Attachment:
        if file.ref.startswith(content.ONLY_ID):
            with best_effort("ask about a file", Undeliverable), translate_errors():
                found = await self._api.files_info(file=file.ref.removeprefix(content.ONLY_ID))
                return content.attachment(found["file"], is_own=False)
        return file

    async def with_names(self, text: str) -> str:
        users = list(dict.fromkeys(_MENTIONED.findall(text)))[:MAX_NAMED_MENTIONS]
        known = {user: plain_name(await self._directory.name_of(user) or user) for user in users}
        return _MENTIONED.sub(lambda found: f"@{known.get(found[1], found[1])}", text)
