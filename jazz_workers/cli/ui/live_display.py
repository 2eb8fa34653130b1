"""Progress on a terminal: a line for each tool, the reply as it is written, and the totals so far."""

import contextlib
from collections.abc import Iterator

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown, TableElement
from rich.segment import SegmentLines
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from jazz_workers.cli.ui.display import Display
from jazz_workers.cli.ui.output import inert
from jazz_workers.client.narrator import SPEECH
from jazz_workers.core.journal.events import Event
from jazz_workers.core.labels import count

MAX_RENDERED_CHARS = 20_000  # of a reply that is still being written
MAX_OUTPUT_LINES = 6
_COMMAND_TOOLS = ("execute_command", "read_command", "stop_command")


class _FoldingTable(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for part in super().__rich_console__(console, options):
            for column in part.columns if isinstance(part, Table) else ():
                column.overflow = "fold"
            yield part


class ModelMarkdown(Markdown):
    """Markdown that loses no text: `List<String>` is not HTML, a long cell is not cut, and a link shows its URL."""

    elements = Markdown.elements | {"table_open": _FoldingTable}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).parse(inert(text))


class LiveDisplay(Display):
    def __init__(self) -> None:
        super().__init__()
        self._console = Console(stderr=True)
        self._spinner = Spinner("dots", style="cyan")
        self._written = ""  # the reply that is being streamed
        self._last_said = ""
        self._held_back: list[RenderableType] | None = None
        self._live = self._new_live()

    def show(self, event: Event) -> None:
        self._written = self._written + event.data["text"] if event.type == "text_delta" else ""
        for line in self.narrator.tell(event):
            if event.type != "refused" or line.text != self._last_said:
                self._print(ModelMarkdown(line.text) if line.style == SPEECH else Text(inert(line.text), line.style))
            self._last_said = line.text
        if event.type == "tool_finished" and event.data["name"] in _COMMAND_TOOLS and event.data["outcome"] == "ok":
            self._print(_last_lines(event.data["result"]))

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self._start()
        try:
            yield
        finally:
            self._live.stop()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._live.stop()
        held_back: list[RenderableType] = []
        self._held_back = held_back
        try:
            yield
        finally:
            self._held_back = None
            for line in held_back:
                self._print(line)
            self._start()

    def _start(self) -> None:
        self._live = self._new_live()  # A stopped one would still erase as many lines as it last drew.
        self._live.start()
        self._console.show_cursor()  # It would stay hidden if we were killed.

    def _new_live(self) -> Live:
        return Live(
            console=self._console,
            get_renderable=self._render,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=10,
        )

    def _print(self, line: RenderableType) -> None:
        if self._held_back is None:
            self._console.print(line)
        else:
            self._held_back.append(line)

    def _render(self) -> Group:
        self._spinner.update(text=Text(inert(self.narrator.status), "dim", no_wrap=True, overflow="ellipsis"))
        if not self._written:
            return Group(self._spinner)
        lines = self._console.render_lines(ModelMarkdown(self._written[-MAX_RENDERED_CHARS:]), pad=False)
        return Group(SegmentLines(lines[-max(1, self._console.height - 3) :], new_lines=True), self._spinner)


def _last_lines(output: str) -> Text:
    """Draw the end of a command's output. Every row has our bar, so that none can pass for our own words."""
    lines = inert(output).expandtabs().removesuffix("[exit status 0]").rstrip().splitlines()
    rows = [f"  │ {line}" for line in lines[-MAX_OUTPUT_LINES:]] or ["  (no output)"]
    if len(lines) > MAX_OUTPUT_LINES:
        rows.insert(0, f"  ({count(len(lines) - MAX_OUTPUT_LINES, 'earlier line')})")
    return Text("\n".join(rows), "dim", no_wrap=True, overflow="ellipsis")
