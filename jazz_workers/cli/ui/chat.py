"""The terminal interface of `jazz-workers chat`. Each message is an ordinary run."""

import hashlib
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.text import Text

from jazz_workers.cli.ui import output
from jazz_workers.cli.ui.attachments import mentioned_in, with_attachments
from jazz_workers.cli.ui.chat_input import ChatInput
from jazz_workers.cli.ui.follow import run_to_end
from jazz_workers.cli.ui.live_display import ModelMarkdown
from jazz_workers.cli.ui.progress import Progress
from jazz_workers.cli.ui.undo import show_and_undo
from jazz_workers.client.admin.agents import trial_run
from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.admin.undo import plan_to_undo
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.core.api_models import Conversation
from jazz_workers.core.journal.entries import OPERATOR, Created
from jazz_workers.core.labels import count, total_cost, totals_of
from jazz_workers.core.text import excerpt, suggestion
from jazz_workers.errors import InputError, JazzError

MAX_LOOKED_THROUGH = 200
MAX_LISTED = 20
MESSAGES_SHOWN = 6
COMMANDS = {
    "/new": "begin a new conversation",
    "/resume": "list your conversations in this folder, or with a number, go on with one",
    "/model": "show the model, or with a name, change it",
    "/agent": "show the agent, or with a name, change it",
    "/compact": "summarise the conversation before the next reply",
    "/undo": "take back the last turn's changes to files",
    "/cost": "what this conversation has cost",
    "/help": "this list",
    "/exit": "leave, as does Ctrl-D",
}


async def converse(client: AsyncClient, options: SubmitOptions, *, go_on: bool) -> None:
    trial = await trial_run(client, options)  # A wrong flag is an error before the first prompt.
    await Chat(client, options, trial).converse(go_on=go_on)


class Chat:
    def __init__(self, client: AsyncClient, options: SubmitOptions, trial: Created) -> None:
        self._client = client
        self._options = options
        self._console = Console()
        self._workspace = Path(trial.workspace)
        self._input = ChatInput(settings_of(client), COMMANDS, self._workspace)
        self._model = trial.agent.model
        self._agent = trial.agent.name
        self._is_agent_chosen = "agent" in options
        self._conversation = options.get("conversation") or _new_id()
        self._compacts = False  # before the next reply

    @property
    def _undo_notes(self) -> Path:
        """The file of what this conversation's next message must tell the model, even if that comes another day."""
        name = hashlib.sha256(self._conversation.encode()).hexdigest()[:32]
        return settings_of(self._client).state_dir() / f"undo-notes-{name}"

    async def converse(self, *, go_on: bool) -> None:
        if go_on and not (earlier := await self._conversations_here(1)):
            raise InputError(f"you have no conversation in {self._workspace}; see `jazz-workers conversations list`")
        self._say("/help lists the commands; @file attaches a file; Ctrl-C stops a reply; Ctrl-D leaves.")
        await self._open(earlier[0].id if go_on else self._conversation)
        while (line := await self._input.read()).lower() not in ("/exit", "/quit"):
            word, _, rest = line.partition(" ")
            try:
                if word.startswith("/") and word[1:].isalpha():  # A path is not a command.
                    await self._run_command(word.lower(), rest.strip())
                elif line:
                    await self._send(line)
            except JazzError as error:
                output.notice(str(error), "error")
        if await self._client.conversation(self._conversation):
            self._say(f"To come back: jazz-workers chat --conversation {self._conversation}")

    async def _open(self, conversation: str) -> None:
        """Show a conversation's last turns, take up its agent, and follow its unfinished runs."""
        self._conversation = conversation
        self._compacts = False
        self._say(f"Conversation {conversation}.")
        if not (runs := await self._client.conversation(conversation)):
            return
        for message in (await self._client.messages(conversation))[-MESSAGES_SHOWN:]:
            if message.role == "user":
                self._say(f"> {excerpt(message.text, 300)}")
            else:
                self._console.print(ModelMarkdown(message.text), "")
        if runs[-1].agent != self._agent and not self._is_agent_chosen:
            try:
                await self._choose_agent(runs[-1].agent)
            except JazzError as error:
                output.notice(str(error))
            self._say(f"The agent is {self._agent}.")
        for unfinished in (run for run in runs if not run.finished):
            self._say(f'Going on with "{unfinished.title}".')
            await self._follow(partial(self._client.get, unfinished.run_id))

    async def _send(self, line: str) -> None:
        files = list(mentioned_in(line, self._workspace))
        message, images = with_attachments(line, files)
        if self._undo_notes.exists():
            message += self._undo_notes.read_text(encoding="utf-8")
        if files:
            self._say(f"Attached: {', '.join(path.name for path in files)}")
        options: SubmitOptions = {**self._options, "conversation": self._conversation, "images": images}
        await self._follow(lambda: self._client.submit(message, **options | {"compact": self._compacts}))
        self._compacts = False
        self._undo_notes.unlink(missing_ok=True)

    async def _follow(self, start: Callable[[], Awaitable[AsyncRun]]) -> None:
        info, _ = await run_to_end(self._client, start, Progress(None, stream=True))
        self._model = info.model or self._model
        if info.answer:
            self._console.print(ModelMarkdown(info.answer))
        if info.status == "failed":
            output.notice(f"{info.error} [{info.error_code}]", "error")
        self._say(f"{'Stopped. ' if info.status == 'cancelled' else ''}{totals_of(info)}\n")

    async def _run_command(self, command: str, argument: str) -> None:
        match command:
            case "/new":
                await self._open(_new_id())
            case "/resume":
                await self._resume(argument)
            case "/model":
                if argument:
                    self._choose_model(argument)
                self._say(f"The model is {self._model or 'the default one'}.")
            case "/agent":
                if argument:
                    await self._choose_agent(argument)
                self._say(f"The agent is {self._agent}.")
            case "/compact":
                self._compacts = True
                self._say("The conversation will be summarised before the next reply, unless it is still short.")
            case "/undo":
                await self._undo()
            case "/cost":
                runs = await self._client.conversation(self._conversation)
                tokens = sum(run.token_usage.total_tokens for run in runs)
                self._say(f"{count(len(runs), 'run')}, {count(tokens, 'token')}, {total_cost(runs)}")
            case _:
                unknown = [] if command == "/help" else [f"There is no command {command}."]
                self._say("\n".join([*unknown, *(f"{name:<10}{what}" for name, what in COMMANDS.items())]))

    async def _conversations_here(self, limit: int) -> list[Conversation]:
        """List the operator's latest conversations whose last run was in this workspace."""
        found: list[Conversation] = []
        for conversation in await self._client.conversations(limit=MAX_LOOKED_THROUGH):
            if conversation.principal == OPERATOR and len(found) < limit:
                for last in (await self._client.conversation(conversation.id))[-1:]:
                    if (await (await self._client.get(last.run_id)).info()).workspace == str(self._workspace):
                        found.append(conversation)
        return found

    async def _resume(self, choice: str) -> None:
        listed = {str(number): each for number, each in enumerate(await self._conversations_here(MAX_LISTED), 1)}
        if choice in listed:
            await self._open(listed[choice].id)
        elif choice and await self._client.conversation(choice):
            await self._open(choice)
        else:
            for number, each in listed.items():
                self._say(f"{number:>2}  {each.updated_at.astimezone():%m-%d %H:%M}  {each.id}  {each.title}")
            self._say("Choose one with /resume NUMBER." if listed else "You have no conversation in this folder yet.")

    async def _undo(self) -> None:
        runs = await self._client.conversation(self._conversation)
        if not runs:
            raise InputError("this conversation has no turn to undo")
        plan = await plan_to_undo(self._client, await self._client.get(runs[-1].run_id))
        if restored := await show_and_undo(plan, is_confirmed=False):
            with self._undo_notes.open("a", encoding="utf-8") as notes:
                notes.write(f"\n\n[The user has undone your changes to {excerpt(', '.join(restored), 1000)}.]")
        if len(runs) > 1 and not plan.changes:
            self._say(f"For the turn before: jazz-workers runs undo {runs[-2].run_id}")

    async def _choose_agent(self, name: str) -> None:
        trial = await trial_run(self._client, self._options | {"agent": name})
        self._options["agent"] = name
        self._agent = trial.agent.name
        self._model = trial.agent.model

    def _choose_model(self, name: str) -> None:
        self._model = self._options["model"] = name
        aliases = settings_of(self._client).file.chat_models
        if "/" not in name and name.lower() not in aliases:
            self._say(f"That is neither PROVIDER/MODEL nor an alias here{suggestion(name, aliases)}")

    def _say(self, text: str) -> None:
        self._console.print(Text(output.inert(text), "dim"))


def _new_id() -> str:
    return f"chat-{secrets.token_hex(4)}"
