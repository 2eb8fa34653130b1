"""The line on which a person types in `jazz-workers chat`, with its history and its completions."""

from collections.abc import Collection, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter, WordCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory

from jazz_workers.cli.ui import typeahead
from jazz_workers.cli.ui.prompts import Interrupted
from jazz_workers.config.settings import Settings


class _History(FileHistory):
    """The lines that were typed, kept in a file without any secret that they held."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.state_dir() / "chat-history")
        self._redact = settings.redact

    def store_string(self, string: str) -> None:
        super().store_string(self._redact(string))


class _CommandsAndFiles(Completer):
    def __init__(self, commands: Collection[str], workspace: Path) -> None:
        self._commands = WordCompleter(list(commands), sentence=True)
        self._files = PathCompleter(get_paths=lambda: [str(workspace)], expanduser=True)

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        word = document.get_word_before_cursor(WORD=True)
        if not word.startswith("@"):
            yield from self._commands.get_completions(document, complete_event)
            return
        for found in self._files.get_completions(Document(word[1:]), complete_event):
            yield Completion(found.text.replace(" ", "\\ "), display=found.display)


class ChatInput:
    def __init__(self, settings: Settings, commands: Collection[str], workspace: Path) -> None:
        self._session: PromptSession[str] = PromptSession(
            history=_History(settings),
            completer=_CommandsAndFiles(commands, workspace),
            complete_while_typing=False,
            interrupt_exception=Interrupted,
        )

    async def read(self) -> str:
        """Read a line. It begins with what was typed ahead of a question, for the person to send or drop."""
        try:
            return (await self._session.prompt_async("> ", default=typeahead.take(), handle_sigint=False)).strip()
        except Interrupted:
            return ""
        except EOFError:
            return "/exit"
