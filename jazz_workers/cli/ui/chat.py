"""The terminal interface of `jazz-workers chat`. Each message is an ordinary run."""

import secrets
from collections.abc import Awaitable, Callable
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory
from rich.console import Console
from rich.text import Text

from jazz_workers.cli.ui import output
from jazz_workers.cli.ui.follow import run_to_end
from jazz_workers.cli.ui.live_display import ModelMarkdown
from jazz_workers.cli.ui.progress import Progress
from jazz_workers.cli.ui.prompts import Interrupted
from jazz_workers.client.admin.agents import trial_run
from jazz_workers.client.admin.server import settings_of
from jazz_workers.client.async_client import AsyncClient
from jazz_workers.client.async_run import AsyncRun
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.config.settings import Settings
from jazz_workers.core.labels import count, total_cost, totals_of
from jazz_workers.core.text import suggestion
from jazz_workers.errors import JazzError

COMMANDS = {
    "/new": "begin a new conversation",
    "/model": "show the model, or with a name, change it",
    "/cost": "what this conversation has cost",
    "/help": "this list",
    "/exit": "leave, as does Ctrl-D",
}


class _History(FileHistory):
    """The lines that were typed, kept in a file without any secret that they held."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.state_dir() / "chat-history")
        self._redact = settings.redact

    def store_string(self, string: str) -> None:
        super().store_string(self._redact(string))


async def converse(client: AsyncClient, options: SubmitOptions) -> None:
    trial = await trial_run(client, options)  # A wrong flag is an error before the first prompt.
    await Chat(client, options, trial.agent.model).converse()


class Chat:
    def __init__(self, client: AsyncClient, options: SubmitOptions, model: str | None) -> None:
        settings = settings_of(client)
        self._client = client
        self._options = options
        self._console = Console()
        self._conversation = options.get("conversation") or _new_id()
        self._model = model
        self._aliases = settings.file.models
        self._prompt: PromptSession[str] = PromptSession(
            history=_History(settings),
            completer=WordCompleter(list(COMMANDS), sentence=True),
            complete_while_typing=False,
            interrupt_exception=Interrupted,
        )

    async def converse(self) -> None:
        self._say(f"Conversation {self._conversation}. /help lists the commands; Ctrl-C stops a reply; Ctrl-D leaves.")
        for unfinished in (run for run in await self._client.conversation(self._conversation) if not run.finished):
            self._say(f'Going on with "{unfinished.title}".')
            await self._follow(partial(self._client.get, unfinished.run_id))
        while (line := await self._read()).lower() not in ("/exit", "/quit"):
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

    async def _read(self) -> str:
        try:
            return (await self._prompt.prompt_async("> ", handle_sigint=False)).strip()
        except Interrupted:
            return ""
        except EOFError:
            return "/exit"

    async def _send(self, message: str) -> None:
        options: SubmitOptions = {**self._options, "conversation": self._conversation}
        await self._follow(lambda: self._client.submit(message, **options))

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
                self._conversation = _new_id()
                self._say(f"Conversation {self._conversation}.")
            case "/model":
                if argument:
                    self._choose_model(argument)
                self._say(f"The model is {self._model or 'the default one'}.")
            case "/cost":
                runs = await self._client.conversation(self._conversation)
                tokens = sum(run.token_usage.total_tokens for run in runs)
                self._say(f"{count(len(runs), 'run')}, {count(tokens, 'token')}, {total_cost(runs)}")
            case _:
                unknown = [] if command == "/help" else [f"There is no command {command}."]
                self._say("\n".join([*unknown, *(f"{name:<8}{what}" for name, what in COMMANDS.items())]))

    def _choose_model(self, name: str) -> None:
        self._model = self._options["model"] = name
        if "/" not in name and name.lower() not in self._aliases:
            self._say(f"That is neither PROVIDER/MODEL nor an alias here{suggestion(name, self._aliases)}")

    def _say(self, text: str) -> None:
        self._console.print(Text(output.inert(text), "dim"))


def _new_id() -> str:
    return f"chat-{secrets.token_hex(4)}"
