"""Showing a letter in its chat: a text, a file, a run's status, a card, or a run's answer.

Each message is noted once it is sent, so a letter that comes again goes on where it stopped.
"""

import asyncio
import contextlib
import re
import time
from collections.abc import Sequence

from jazz_bridges import deliveries, failure_text, names, status_text
from jazz_bridges.best_effort import best_effort
from jazz_bridges.card_delivery import CardDelivery
from jazz_bridges.context import BridgeContext
from jazz_bridges.formatting.markdown import from_markdown
from jazz_bridges.formatting.spans import Span, restyle_matches, text_of
from jazz_bridges.message_types import File
from jazz_bridges.resumable_sender import ResumableSender
from jazz_workers import ApprovalNotFound, Letter, RunNotFound, RunSummary, TryLater, Undeliverable

MIN_PARTS_FOR_FILE = 4  # An answer of this many messages also comes as a file.
MAX_PARTS = 20  # The rest of an answer is only in its file.
MAX_TRIES_FOR_FILE = 10  # That is about four minutes, for which the chat's later messages wait.
REPEAT_FAILURES_AFTER_S = 86_400
#: Such a command is shown as code, which a phone copies whole at a tap.
_COMMAND_TO_COPY = re.compile(r"[/!][a-z]+ (?:cancel|revoke) \w+$", re.MULTILINE)
_WAIT_FOR_EDITS = "flood:edits"


class OutgoingLetter:
    """Handles one letter of any kind but `received`."""

    def __init__(self, bridge: BridgeContext, letter: Letter) -> None:
        self._bridge = bridge
        self._box = bridge.box
        self._letter = letter
        self._sender = ResumableSender(bridge.adapter, letter, letter.chat)

    async def deliver(self) -> float:
        """Show the letter, and return how many seconds the chat is to rest before the next one."""
        is_status_edit = self._letter.kind == "progress" and self._sender.noted("message")
        # Such an edit is dropped when it has to wait, so that it does not hold up the messages behind it.
        waits_alone = is_status_edit and self._bridge.adapter.has_separate_edit_limit
        # Any other wait holds for all topics or threads of a chat.
        flood_wait = _WAIT_FOR_EDITS if waits_alone else f"flood:{self._letter.chat.partition('/')[0]}"
        left_s = (await self._box.recall(flood_wait) or 0) - time.time()
        try:
            if left_s > 0:
                raise TryLater("the chat service has asked for a pause in messages to this chat", left_s)
            with best_effort("show what has since expired", RunNotFound, ApprovalNotFound):
                await self._show()
        except TryLater as error:
            if error.seconds and left_s <= 0:
                await self._box.remember(flood_wait, time.time() + error.seconds)
            if not waits_alone:
                raise
        return self._sender.rest_s

    async def _show(self) -> None:
        match self._letter.kind:
            case "text":
                await self._show_text()
            case "file":
                await self._show_file()
            case "progress":
                await self._show_progress()
            case "approval" | "expiring":
                approval = await self._bridge.client.approval(self._letter.data["approvalId"])
                card = CardDelivery(self._bridge, self._letter, approval, await self._bridge.summary(approval.root_id))
                self._sender.rest_s = await (card.show() if self._letter.kind == "approval" else card.remind())
            case "ended":
                await self._show_ending()

    async def _show_text(self) -> None:
        data = self._letter.data
        if data.get("fromModel"):
            spans = await asyncio.to_thread(from_markdown, data["text"])
        else:
            spans = restyle_matches([Span(data["text"])], _COMMAND_TO_COPY, lambda span: Span(span.text, ("code",)))
        count = await self._sender.send_parts(spans, max_parts=MAX_PARTS, is_silent=bool(data.get("isAside")))
        if count > MAX_PARTS and not await self._sender.attach(File("message.md", data["text"].encode())):
            await self._sender.send_parts(spans)

    async def _show_file(self) -> None:
        file = File(**self._letter.data)
        if file.caption and not self._bridge.adapter.has_captions:
            await self._sender.send_parts([Span(file.caption)])
        if file.content and await self._sender.attach(file, MAX_TRIES_FOR_FILE):
            return
        why = self._sender.noted("why_not_attached") or "it has waited too long"
        await self._sender.send_parts([Span(f"I could not send {file.name}: {why}. Ask me for it again.")], "notice")

    async def _show_progress(self) -> None:
        run = await self._bridge.summary(str(self._letter.run_id))
        post = status_text.status_message(self._bridge.options.labels, run, self._letter.data["doing"])
        text = text_of(post.spans)
        if not run.finished and text != self._sender.noted("shown"):
            await self._sender.send_or_edit(post, shown=text)

    async def _show_ending(self) -> None:
        """Send a run's answer and any notice of its failure, and then delete its status message."""
        ending = self._letter.data
        run = None
        with contextlib.suppress(RunNotFound):  # The letter has all that matters.
            run = await self._bridge.summary(str(self._letter.run_id))
        if run and (await self._ends_a_strangers_routine(run) or await self._is_a_repeated_failure(run)):
            return
        answer = ""
        if ending["status"] != "cancelled":
            answer = ending.get("answer") or ""
        notice = []
        if ending["status"] != "succeeded":
            why = failure_text.notice(ending, run, self._bridge.adapter.command_prefix)
            notice = [Span("\n\n" if answer else ""), *why]
        owner = await self._whose(run) if run and (answer or notice) else []
        spans = [*owner, *await asyncio.to_thread(from_markdown, answer), *notice]
        if run and answer and not run.conversation_id:
            await deliveries.note(self._box, self._letter.chat, run.run_id)

        if not self._sender.noted("refused"):
            try:
                await self._send_answer(spans, answer, notice)
            except Undeliverable as error:
                await self._sender.note(refused=str(error))
        refusal = self._sender.noted("refused")
        has_arrived = not refusal or await self._send_refused_answer_as_file(spans, refusal)
        await self._sender.delete()
        if not has_arrived:
            raise Undeliverable(refusal)

    async def _whose(self, run: RunSummary) -> list[Span]:
        """In a group, a reminder notifies the person whom it is for, and a routine says who has made it."""
        adapter = self._bridge.adapter
        is_from_chat = not run.tenant and run.principal.startswith(f"{adapter.service}:")
        if run.conversation_id or not is_from_chat or adapter.is_private(self._letter.chat):
            return []
        if not self._sender.noted("owner"):  # It is noted, since every try must split the text the same way.
            await self._sender.note(owner=await names.name_of(adapter, run.principal, unknown="a user"))
        name = self._sender.noted("owner")
        if run.agent == "reminder":
            return [Span("For "), Span(name, mention=run.principal.partition(":")[2]), Span(". ")]
        return [Span(f"From a routine of {name}:", ("italic",)), Span("\n")]

    async def _is_a_repeated_failure(self, run: RunSummary) -> bool:
        ending = self._letter.data
        if not (ending.get("routine") and ending["status"] == "failed"):
            return False
        name = f"failed:{ending['routine']}:{ending.get('errorCode')}"
        return not await self._box.among_first(name, run.run_id, limit=1, seconds=REPEAT_FAILURES_AFTER_S)

    async def _ends_a_strangers_routine(self, run: RunSummary) -> bool:
        """A routine has no more rights than its maker, so it ends once they are no longer allowed to use the bot."""
        routine = self._letter.data.get("routine")
        if not routine or run.principal.partition(":")[2] in self._bridge.options.allow:
            return False
        await self._bridge.engine.cancel_routine(routine, run.principal)
        notice = f'I have cancelled the routine "{run.title}", because its maker may no longer use this bot.'
        await self._sender.send_parts([Span(notice)])
        return True

    async def _send_answer(self, spans: Sequence[Span], answer: str, notice: Sequence[Span]) -> None:
        count = await self._sender.send_parts(spans, max_parts=MAX_PARTS)
        if count < MIN_PARTS_FOR_FILE:
            return
        if not await self._sender.attach(File("answer.md", answer.encode())):
            await self._sender.send_parts(spans)  # Without a file, the parts beyond the limit must come as messages.
        elif count > MAX_PARTS:
            pointer = Span("The rest of my answer is in the file above.", ("italic",))
            await self._sender.send_parts([pointer, *notice], "notice")

    async def _send_refused_answer_as_file(self, spans: Sequence[Span], refusal: str) -> bool:
        """Tell the chat that part of the answer was refused. Returns whether the file with all of it has arrived."""
        is_attached = await self._sender.attach(File("answer.md", text_of(spans).encode()))
        notice = f"The chat service refused the rest of my answer: {refusal}. "
        notice += "The whole answer is in the file above." if is_attached else "Ask me to put it another way."
        await self._sender.send_parts([Span(notice, ("italic",))], "notice")
        return is_attached
