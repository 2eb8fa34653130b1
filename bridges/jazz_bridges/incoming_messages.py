"""Acting on a stored message, which is a command, the answer to a question, or the prompt of a run.

A crash brings the message again, so every step here has the same effect when it is repeated.
"""

import asyncio
import contextlib
import hashlib
import logging
from decimal import Decimal

from jazz_bridges import commands, deliveries, gathering, names, prompt_text, shown_cards
from jazz_bridges.best_effort import best_effort
from jazz_bridges.chat_state import ChatState
from jazz_bridges.commands.carrying_out import carry_out
from jazz_bridges.commands.request import CommandRequest
from jazz_bridges.context import BridgeContext
from jazz_bridges.engine import Decision
from jazz_bridges.formatting.spans import text_of
from jazz_bridges.incoming_files import IncomingFiles
from jazz_bridges.message_types import Message
from jazz_bridges.permissions import Permissions
from jazz_bridges.retries import limited_tries
from jazz_workers import AlreadyDecided, ApprovalNotFound, ConfigError, InputError, Letter, NotPermitted, Undeliverable

log = logging.getLogger(__name__)

MAX_REMEMBERED_TEXTS = 200


class IncomingMessage:
    """Handles one `received` letter."""

    def __init__(self, bridge: BridgeContext, letter: Letter, chat: ChatState, user: Permissions) -> None:
        self._bridge = bridge
        self._letter = letter
        self._chat = chat
        self._user = user
        self._prefix = bridge.adapter.command_prefix
        self._as_sent = Message.model_validate(letter.data)
        self._key = f"{bridge.adapter.account}:{letter.chat}:{self._as_sent.id}"

    async def handle(self) -> None:
        message = self._as_sent
        if not (gathering.is_gathered(self._chat, message) or self._is_unchanged_edit()):
            await self._act_on(message)
        await self._remember_text()

    async def _act_on(self, message: Message) -> None:
        command = commands.in_message(message, self._prefix)
        try:
            await self._adopt_zone()
            if self._is_edit_of_forgotten():
                await self._reply(
                    "That message is too far back for me to follow a change. If you meant one, write it anew."
                )
            elif command and message.is_edit:
                await self._reply("I do not act on a command that is edited. Send it as a new message.")
            elif command:
                request = CommandRequest(self._bridge, self._chat, self._user, message, command.argument)
                await self._reply(await carry_out(command.name, request))
            elif self._bridge.adapter.sends_in_parts:
                await self._pass_to_agent(await gathering.gather(self._letter, self._chat, message, self._prefix))
            else:
                await self._pass_to_agent(message)
        except InputError as error:
            await self._reply(f"I could not start on your request: {error}. Nothing was done, so send it again.")
        except (ConfigError, OSError) as error:
            log.warning("a message could not be started on: chat=%s %s", message.chat, error)
            await self._reply(
                "I could not start on your request, because of a fault in my settings or my folder. "
                "Tell this bot's owner, who finds it in the bridge's log, and then send it again."
            )

    @property
    def _texts(self) -> dict[str, str]:
        """A digest of each of the chat's latest messages, by its number."""
        return self._chat.kept("texts") or {}

    def _is_unchanged_edit(self) -> bool:
        """A service also reports an edit when a link gets its preview, or a message a reaction."""
        message = self._as_sent
        return message.is_edit and self._texts.get(str(message.number)) == _digest(message)

    def _is_edit_of_forgotten(self) -> bool:
        is_full = len(self._texts) >= MAX_REMEMBERED_TEXTS
        return self._as_sent.is_edit and is_full and self._as_sent.number < min(map(Decimal, self._texts))

    async def _remember_text(self) -> None:
        texts = self._texts | {str(self._as_sent.number): _digest(self._as_sent)}
        await self._chat.keep(
            texts={number: texts[number] for number in sorted(texts, key=Decimal)[-MAX_REMEMBERED_TEXTS:]}
        )

    async def _adopt_zone(self) -> None:
        """Someone who has set no time zone with us gets the one that they have in the service."""
        bridge = self._bridge
        zone = await bridge.adapter.zone_of(self._user.user)
        if zone and not await bridge.engine.has_own_zone(self._user.principal):
            with best_effort("use a time zone", InputError):
                await bridge.client.timezone(zone, principal=self._user.principal)

    async def _pass_to_agent(self, message: Message) -> None:
        if message.is_overheard:
            return
        if not self._chat.given_workspace:
            await asyncio.to_thread(self._chat.workspace.mkdir, parents=True, exist_ok=True)
        message = await self._look_up(message)
        if message.unreadable:
            what = " or ".join(dict.fromkeys(message.unreadable))
            await self._reply(f"I cannot read {what}. I can read text, files, photos and places.", "unreadable")
        files = IncomingFiles(self._bridge, self._letter, self._key, self._user.principal, self._reply)
        for number, attachment in enumerate(message.attachments):
            await files.take(number, attachment, self._chat.workspace)
        message.text = "\n".join([message.text, *files.spoken]).strip()
        message.quotes += files.recordings
        is_only_a_mention = not (message.attachments or message.unreadable) and message.quotes
        if not (message.text or files.paths or message.is_forwarded or is_only_a_mention):
            return
        if not await self._answers_question(message, prompt_text.own_part(message, files.paths)):
            await self._submit(message, files)

    async def _look_up(self, message: Message) -> Message:
        heard_through = self._chat.kept("heard_through")
        try:
            async with limited_tries(self._letter, "look-ups"):
                return await self._bridge.adapter.look_up(message, heard_through and Decimal(heard_through))
        except Undeliverable as error:
            log.warning("could not read a message's thread: chat=%s %s", message.chat, error)
            await self._reply(f"I could not read the earlier messages of this thread: {error}.", "thread")
            return message

    async def _submit(self, message: Message, files: IncomingFiles) -> None:
        bridge = self._bridge
        delivered = await deliveries.latest(bridge.box, message.chat)
        untold = [run_id for run_id in delivered if run_id not in (self._chat.kept("told") or ())]
        message.quotes += await deliveries.as_quotes(bridge, untold)
        zone = await bridge.client.timezone(principal=self._user.principal)
        prompt = prompt_text.prompt_of(bridge.adapter, message, files.paths, files.remarks, zone)
        try:
            run_id = await self._start_run(prompt, files.images)
        except InputError as error:  # An image may be too large, or no image at all. The agent still has it as a file.
            log.info("a message is submitted again without its images: %s", error)
            run_id = await self._start_run(prompt, [])
        await self._clear_the_way(run_id)
        heard_through = max(message.number, Decimal(self._chat.kept("heard_through") or 0))
        await self._chat.keep(told=delivered, heard_through=str(heard_through))

    async def _start_run(self, prompt: str, images: list[str]) -> str:
        run = await self._bridge.client.submit(
            prompt,
            images=images,
            key=self._key,
            agent=self._chat.agent,
            model=self._chat.model,
            workspace=self._chat.workspace,
            conversation=self._chat.conversation,
            principal=self._user.principal,
            approvers=self._user.approvers_of_their_runs,
            deliver=self._chat.address,
            urgent=True,
            detach=True,
        )
        return run.id

    async def _clear_the_way(self, run_id: str) -> None:
        """Withdraw the cards that keep the message from being read, or else say who must decide them first."""
        bridge = self._bridge
        user = self._user
        remaining = await bridge.engine.give_way(run_id, user.principal, user.groups, may_approve=user.may_approve)
        if not remaining:
            return
        approval = await bridge.client.approval(remaining[0])
        asker = await bridge.summary(approval.root_id)
        awaited = await names.any_of(bridge.adapter, [asker.principal] if approval.is_question else approval.approvers)
        notice = f"I will read your message once {text_of(awaited)} has answered my request above."
        if user.may_stop(asker):
            notice += f" To cancel that instead, send {self._prefix}stop."
        await self._reply(notice)

    async def _answers_question(self, message: Message, text: str) -> bool:
        """Answer an open question with this text. Returns whether it is the answer, from this try or an earlier one."""
        if not text or message.is_forwarded or message.is_edit:
            return False
        if "question" not in self._letter.notes:
            # This is noted before anything is done. When the letter comes again, what is pending may be its own doing.
            await self._letter.save(question=await self._find_question(message))
        if not (approval_id := self._letter.notes["question"]):
            return False
        user = self._user
        with contextlib.suppress(AlreadyDecided, NotPermitted):
            await self._bridge.engine.decide(approval_id, Decision("answered", text), user.principal, user.groups)
            return True
        question = await self._bridge.client.approval(approval_id)
        return question.decided_by == user.principal and question.reason == text

    async def _find_question(self, message: Message) -> str | None:
        """Return the approval id of the open question that this message answers, if there is one."""
        for approval_id in await shown_cards.meant_by(self._bridge.box, "questions", message):
            with contextlib.suppress(ApprovalNotFound):
                question = await self._bridge.client.approval(approval_id)
                if question.status == "pending":
                    return approval_id
        return None

    async def _reply(self, text: str | None, name: str = "reply") -> None:
        """A message gets at most one reply of each name, however often it is handled."""
        if text:
            await self._bridge.box.send(self._letter.chat, text, key=f"{self._key}:{name}")


def _digest(message: Message) -> str:
    content = [message.text, *(f"{file.name} {file.size}" for file in message.attachments)]
    return hashlib.sha256("\n".join(content).encode(errors="replace")).hexdigest()[:8]
