"""Showing cards, keeping them up to date, and reminding those who have yet to decide."""

import asyncio
import time
from collections.abc import Sequence

from jazz_bridges import approval_cards, names, shown_cards
from jazz_bridges.approval_cards import CardContext
from jazz_bridges.best_effort import best_effort
from jazz_bridges.context import BridgeContext
from jazz_bridges.formatting.spans import Span, shorten
from jazz_bridges.message_types import File, Post
from jazz_bridges.notes import Notes, SharedNotes
from jazz_bridges.permissions import Permissions
from jazz_bridges.resumable_sender import ResumableSender
from jazz_workers import Approval, Letter, RunSummary, Undeliverable

MAX_OUTCOME_CHARS = 400  # A card keeps this much room for saying how it was decided.
MAX_SHARED_OUTCOME_CHARS = 130  # the same, for each approval of a shared card
MAX_EXCERPT_CHARS = 400
MAX_ON_ONE_CARD = 10
MAX_COPIES = 100
WAIT_FOR_STEP_S = 1
LOOK_EVERY_S = 0.05


class CardDelivery:
    """Handles one `approval` or `expiring` letter. Each method returns how long its chat is then to rest."""

    def __init__(self, bridge: BridgeContext, letter: Letter, approval: Approval, root: RunSummary) -> None:
        self._bridge = bridge
        self._adapter = bridge.adapter
        self._letter = letter
        self._approval = approval
        self._root = root

    async def show(self) -> float:
        approvals, notes = await self._card()
        for chat in await self._chats_of_approvers():
            with best_effort("ask an approver, who must first write to the bot", Undeliverable):
                await self._show_in(ResumableSender(self._adapter, notes, chat), approvals)
        sender = ResumableSender(self._adapter, notes, self._letter.chat)
        try:
            await self._show_in(sender, approvals)
        except Undeliverable as refusal:
            if self._approval.status == "pending":
                await sender.send_parts([Span(approval_cards.refused_card_notice(str(refusal)))], "notice")
            raise
        return sender.rest_s

    async def remind(self) -> float:
        if self._approval.status != "pending":
            return 0
        approvals, notes = await self._card()
        for chat in [*await self._chats_of_approvers(), self._letter.chat]:
            sender = ResumableSender(self._adapter, notes, chat)
            if card := sender.noted("message"):
                spans = approval_cards.reminder(self._approval, await self._circumstances(chat, approvals))
                with best_effort("remind an approver", Undeliverable):
                    await sender.send_once(Post(spans, reply_to=card), "reminded")
        return sender.rest_s

    async def _card(self) -> tuple[list[Approval], Notes]:
        """Return the approvals on this one's card, and the notes of that card."""
        box = self._bridge.box
        approval = self._approval
        ids = await shown_cards.on_card_with(box, approval.id)
        is_new = len(ids) == 1 and not self._letter.notes and approval.status == "pending"
        if is_new and not approval.is_question and len(ids := await self._of_same_step()) > 1:
            await shown_cards.share_card(box, ids)
        if len(ids) == 1:
            return [approval], self._letter
        return [await self._bridge.client.approval(id_) for id_ in ids], await SharedNotes.load(box, f"sent:{ids[0]}")

    async def _of_same_step(self) -> list[str]:
        """Return this approval, and as many of those that its run has asked for with it as one card shows whole."""
        box = self._bridge.box
        run = await self._bridge.client.get(self._approval.run_id)
        give_up_at = time.monotonic() + WAIT_FOR_STEP_S
        while (await run.summary()).status == "running" and time.monotonic() < give_up_at:  # noqa: ASYNC110
            await asyncio.sleep(LOOK_EVERY_S)
        own = self._approval
        others = [
            each
            for each in await run.approvals()
            if each.run_id == run.id and not each.is_question and each.id != own.id
        ]
        if not others:
            return [own.id]
        shown = await shown_cards.shown_in(box, "approvals", self._letter.chat)
        taken = {id_ for first in shown.values() for id_ in await shown_cards.on_card_with(box, first)}
        together = [own]
        around = await self._circumstances(self._letter.chat, together)
        for other in (each for each in others if each.id not in taken):
            room = Span("x" * (MAX_OUTCOME_CHARS + MAX_SHARED_OUTCOME_CHARS * len(together)))
            post = approval_cards.card([*together, other], around)
            if len(together) < MAX_ON_ONE_CARD and self._adapter.fits([*post.spans, room]):
                together.append(other)
        return [approval.id for approval in together]

    async def _chats_of_approvers(self) -> list[str]:
        """Approvers cannot see another person's private chat, so they get such a card in their own."""
        adapter = self._adapter
        service, _, user = self._root.principal.partition(":")
        if self._approval.is_question or service != adapter.service or not adapter.is_private(self._letter.chat):
            return []
        entries = self._bridge.options.approvers or ()
        approvers = list(
            dict.fromkeys([member for entry in entries for member in await adapter.members_of(entry) or ()])
        )
        chats = []
        for approver in () if user in approvers else approvers[:MAX_COPIES]:
            with best_effort("open a chat with an approver", Undeliverable):
                chats.append(await adapter.private_chat_of(approver))
        return chats

    async def _show_in(self, sender: ResumableSender, approvals: Sequence[Approval]) -> None:
        """Send a card, or bring it up to date. One that was closed before it could be shown is never sent."""
        first = approvals[0]
        statuses = " ".join(approval.status for approval in approvals)
        if statuses != sender.noted("status") and ("pending" in statuses or sender.noted("message")):
            around = await self._circumstances(sender.chat, approvals)
            post = approval_cards.card(approvals, around)
            fits = len(approvals) > 1 or self._adapter.fits([*post.spans, Span("x" * MAX_OUTCOME_CHARS)])
            is_body_apart = sender.noted("apart") or not (fits or sender.noted("message"))
            if is_body_apart:
                post = approval_cards.card(approvals, around, await self._body_apart(sender, first))
            await sender.send_or_edit(post, status=statuses, apart=is_body_apart)
        if "pending" in statuses:
            kind: shown_cards.Kind = "questions" if first.is_question else "approvals"
            await shown_cards.note_shown(self._bridge.box, kind, sender.chat, sender.noted("message"), first.id)

    async def _body_apart(self, sender: ResumableSender, approval: Approval) -> list[Span]:
        """Send what is too long for a card before it, and return what the card shows in its place."""
        body = approval_cards.body_of(approval)
        file = File(f"{approval.tool}.{'diff' if body.language else 'txt'}", body.text.encode())
        if not sender.noted("message") and not await sender.attach(file):
            await sender.send_parts([body])
        excerpt = body._replace(text=shorten(body.text, MAX_EXCERPT_CHARS))
        return [excerpt, Span("\nThis is only the beginning. The full text is above.", ("bold",))]

    async def _circumstances(self, chat: str, approvals: Sequence[Approval]) -> CardContext:
        adapter = self._adapter
        approval = self._approval
        principal = self._root.principal
        is_from_chat = principal.startswith(f"{adapter.service}:")
        is_private = adapter.is_private(chat)
        is_in_own_chat = is_private and is_from_chat and chat == self._letter.chat
        asker = None if is_from_chat else f"the agent {approval.asked_by}"
        if approval.run_id != approval.root_id:
            asker = f'the sub-agent "{approval.asked_by}"'
        deciders = [principal] if approval.is_question and is_from_chat else approval.approvers
        decides_alone = set(deciders) <= {principal, "operator"}
        is_only_reader = is_in_own_chat and decides_alone
        notify = not (is_private or decides_alone)
        needs_mention = adapter.has_threads and not is_private
        return CardContext(
            asker=asker,
            on_behalf_of=None if is_in_own_chat else await names.name_of(adapter, principal, unknown="a user"),
            routine=self._root.title if is_from_chat and not self._root.conversation_id else None,
            has_buttons=not is_in_own_chat or approval.is_question or await self._may_approve(principal),
            is_holding_up=bool(self._root.conversation_id) and chat == self._letter.chat,
            deciders=[] if is_only_reader else await names.any_of(adapter, deciders, notify=notify),
            decided_by={each.id: await names.name_of(adapter, each.decided_by) for each in approvals},
            how_to_answer="Reply in this thread, and mention me." if needs_mention else "Reply with your answer.",
            prefix=adapter.command_prefix,
        )

    async def _may_approve(self, principal: str) -> bool:
        user = await Permissions.of(self._bridge, principal.partition(":")[2])
        return user.may_approve or user.is_in_doubt
