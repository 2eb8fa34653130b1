"""Answering a guest. Each question is a run, and the guest's tier decides which tools that run has."""

from fnmatch import fnmatchcase

from jazz_workers.client.admin.receipts import digest_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.client.connection import connection_of, session_of
from jazz_workers.client.finding import MAX_LIST_LIMIT
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.core.api_models import RunList
from jazz_workers.core.journal.entries import Agent, Tier
from jazz_workers.core.schedule.durations import DAY_MS
from jazz_workers.errors import InputError, RunNotFound
from jazz_workers.store.mailbox.mailbox_store import Mail
from jazz_workers.store.peers.peer_store import Guest, Peers
from jazz_workers.store.runs.run_ids import ID_LENGTH

MAX_QUESTIONS_A_DAY = 1000
CONTEXT_LABEL = "a2a_context"
_READERS = ("read_file", "ls", "find", "grep", "stat", "read_pdf")
_TOOLS: dict[Tier, tuple[str, ...]] = {"public": (), "internal": _READERS, "private": (*_READERS, "view_memory")}


class GuestQuestions:
    """What one guest may do here: ask, and look at the runs of its own questions."""

    def __init__(self, client: AsyncClient, guest: Guest) -> None:
        self._client = client
        self._guest = guest
        self.name = guest.name
        self.principal = f"peer:{guest.name}"

    async def refusal(self, question: str, message_id: str) -> str | None:
        """Count a question against the daily limit. Returns why it is not answered, or None if it may be asked."""
        db = (await session_of(self._client)).db
        if not await Mail(db, "peers").count_once(self.name, message_id, MAX_QUESTIONS_A_DAY, DAY_MS):
            return f"a peer may ask {MAX_QUESTIONS_A_DAY:,} questions a day"
        if self._guest.tier == "none":
            await Peers(db).log(self.name, "was refused", question)
            return "this installation answers you no questions"
        return None

    async def ask(self, question: str, message_id: str, context_id: str) -> AsyncRun:
        """Start the run that answers a question. The same message gives the same run.

        A context is a conversation, for as long as the guest's terms stay the same.
        """
        connection = connection_of(self._client)
        guest = self._guest
        options: SubmitOptions = {
            "agent": guest.agent,
            "workspace": guest.workspace,
            "principal": self.principal,
            "key": message_id,
            "conversation": f"peer-{digest_of(self.name, guest.tier, guest.agent, guest.workspace, context_id)[:32]}",
            "on_message": "queue",
            "metadata": {CONTEXT_LABEL: context_id},
            "on_approval": "deny",
            "approval_policy": "read-only",
        }
        created, arrival = await connection.build(question, options | {"detach": True})
        created = created.model_copy(update={"agent": self._narrowed(created.agent)})
        run = await connection.start(created, arrival, detach=True)
        if run.id == created.run_id:
            await Peers((await connection.session()).db).log(self.name, "asked us", created.prompt, run.id)
        return run

    async def find(self, run_id: str) -> AsyncRun | None:
        """Return the run with exactly this id, if it is the guest's own."""
        if len(run_id) != ID_LENGTH:
            return None
        try:
            run = await self._client.get(run_id)
            summary = await run.summary()
            return run if (summary.tenant, summary.principal) == (None, self.principal) else None
        except (InputError, RunNotFound):
            return None

    async def listed(self, context_id: str) -> RunList:
        """List the guest's newest thousand runs, in one context if one is named."""
        labels = {CONTEXT_LABEL: context_id} if context_id else None
        return await self._client.runs(principal=self.principal, metadata=labels, limit=MAX_LIST_LIMIT)

    def _narrowed(self, agent: Agent) -> Agent:
        """Leave an agent only those of its tools that the guest's tier allows, and none of its grants."""
        patterns = ("*",) if agent.tools is None else agent.tools
        tier = self._guest.tier
        tools = tuple(tool for tool in _TOOLS[tier] if any(fnmatchcase(tool, glob.lower()) for glob in patterns))
        instructions = f"{agent.instructions}\n\nThe question is from {self.name}, an outsider."
        rights = {"tools": tools, "tool_objects": (), "handoffs": (), "allow": (), "tier": tier}
        return agent.model_copy(update=rights | {"instructions": instructions})


async def authenticate(client: AsyncClient, token: str) -> GuestQuestions | None:
    """Return the guest whose token this is, if there is one."""
    guest = await Peers((await session_of(client)).db).guest_with(token)
    return GuestQuestions(client, guest) if guest else None
