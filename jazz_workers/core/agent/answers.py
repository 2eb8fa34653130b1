"""Replies that make no call and yet are no answer: cut off, a call written as text, invalid, or rejected by a hook."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from jazz_workers.core.journal import entries as e

MAX_CORRECTIONS = 4  # in a row
MESSAGES: dict[e.AnswerFlaw, str] = {
    "cut_off": (
        "Your reply was cut off by the output limit. Go on exactly where it stopped, even in the middle of a word. "
        "Repeat nothing and add no preamble, because the two parts will be joined. If you call a tool instead, "
        "that part is dropped, and you must give the whole answer afterwards."
    ),
    "call_as_text": (
        "Your reply holds a tool call written as text, so nothing was run. Make the call through the tool-calling "
        "interface. If you meant it as an example, put it in a code block after a sentence that says so."
    ),
    "invalid_output": "Your answer does not fit its schema. Give the whole answer again, with this corrected:",
    "rejected": "Your answer was not accepted, and the user has not seen it. Give another one. The reason:",
}
#: How the chat templates of open models begin a call. It shows in the text when a server fails to parse it.
_MARKUP = re.compile(
    r"<(\w{1,20}:)?(tool_call|function_call|invoke |function=)|\[TOOL_CALLS\]|to=functions\."
    r"|<[|\uff5c](tool.call|python_tag)"
)
_BARE_JSON = re.compile(
    r'(```\w*)?[\[\s]*\{\s*("type":\s*"function",\s*)?"name":\s*"(?P<name>[\w-]+)",\s*"(arguments|parameters)":'
)
_CODE = re.compile(r"```.*?(```|\Z)|`[^`\n]*`", re.DOTALL)
NAME_WITHIN_CHARS = 200  # of the markup
MIN_DISTINCT_CHARS = 8  # A line with fewer, such as a rule of dashes, may really go on as it began.


def flaw_in(reply: e.ModelReplied, tools: Collection[str]) -> e.AnswerFlaw | None:
    """Say why a reply that makes no call cannot be the answer, if it cannot."""
    if reply.cut_off:
        return "cut_off"
    return "call_as_text" if _is_call_as_text(reply.text, tools) else None


def _is_call_as_text(text: str, tools: Collection[str]) -> bool:
    if bare := _BARE_JSON.match(text.lstrip()):
        return bare["name"] in tools
    prose = _CODE.sub("", text)
    markup = _MARKUP.search(prose)
    words = re.findall(r"[\w-]+", prose[markup.end() :][:NAME_WITHIN_CHARS]) if markup else []
    return any(word in tools for word in words)


@dataclass
class Corrections:
    """The flawed replies in a row that the model has been told of."""

    count: int = 0
    last_iteration: int = -1
    text: str = ""  # the parts of an answer that was cut off, joined

    def apply(self, reply: e.ModelReplied, flaw: e.AnswerFlaw) -> None:
        self.text = self.whole_text(reply) if flaw == "cut_off" else ""
        self.count = self.before(reply) + 1
        self.last_iteration = reply.iteration

    def before(self, reply: e.ModelReplied) -> int:
        """Return how many corrections in a row led up to a reply."""
        return self.count if self.last_iteration == reply.iteration - 1 else 0

    def whole_text(self, reply: e.ModelReplied) -> str:
        """Return a reply's text, after the parts that it continues."""
        if reply.iteration == self.last_iteration:
            return self.text or reply.text
        return _joined(self.text, reply.text) if reply.iteration == self.last_iteration + 1 else reply.text


def _joined(beginning: str, rest: str) -> str:
    """Join two parts. A model may have begun again, at the very start or at that of the line that was cut."""
    if rest.startswith(beginning):
        return rest
    cut_line = beginning.rpartition("\n")[2]
    repeats_the_line = len(set(cut_line)) >= MIN_DISTINCT_CHARS and rest.startswith(cut_line)
    return beginning + (rest.removeprefix(cut_line) if repeats_the_line else rest)
