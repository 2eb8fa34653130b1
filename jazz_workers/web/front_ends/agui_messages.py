"""A thread's messages in the form of AG-UI, and the events that make the same changes at the client."""

from collections.abc import Iterator, Sequence

from ag_ui import core as ui

from jazz_workers.errors import InputError
from jazz_workers.web.front_ends import turns


def text_of(message: ui.Message) -> str:
    """Return the text of a user's new message. Anything else in it is refused, so that it is not lost in silence."""
    assert isinstance(message, ui.UserMessage)
    parts = [ui.TextPart(text=message.content)] if isinstance(message.content, str) else message.content
    if others := {part.type for part in parts} - {"text"}:
        raise InputError(f"messages: only text is taken, and a new message has a part of the type {min(others)}")
    if not (text := "\n".join(part.text for part in parts if isinstance(part, ui.TextPart))).strip():
        raise InputError("messages: a new message is empty")
    return text


class Messages:
    def __init__(self) -> None:
        self._by_id: dict[str, ui.Message] = {}
        self._open: str | None = None  # the message whose text is being streamed

    def snapshot(self) -> ui.MessagesSnapshotEvent:
        return ui.MessagesSnapshotEvent(messages=list(self._by_id.values()))

    def extends(self, theirs: Sequence[ui.Message]) -> bool:
        """Return whether those of these messages that a client has are the first ones, and in the same order."""
        ours = [message.id for message in self._by_id.values()]
        known = set(ours)
        shared = [message.id for message in theirs if message.id in known]
        return shared == ours[: len(shared)]

    def add(self, part: turns.Part) -> None:
        match part:
            case turns.Heard(message_id, text):
                self._by_id[message_id] = ui.UserMessage(id=message_id, content=text)
            case turns.Said(message_id, text):
                message = self._of_assistant(message_id)
                message.content = (message.content or "") + text
            case turns.Closed(message_id, is_void=True):
                del self._by_id[message_id]
            case turns.Called(message_id, call_id, name, arguments):
                message = self._of_assistant(message_id)
                call = ui.ToolCall(id=call_id, function=ui.FunctionCall(name=name, arguments=arguments))
                message.tool_calls = [*(message.tool_calls or ()), call]
            case turns.Returned(message_id, call_id, text):
                self._by_id[message_id] = ui.ToolMessage(id=message_id, tool_call_id=call_id, content=text)

    def stream(self, part: turns.Part) -> Iterator[ui.BaseEvent]:
        """Add a part, and yield the events that tell the client of it."""
        self.add(part)
        match part:
            case turns.Heard():
                yield self.snapshot()
            case turns.Said(message_id, text):
                if self._open != message_id:
                    self._open = message_id
                    yield ui.TextMessageStartEvent(message_id=message_id, role="assistant")
                yield ui.TextMessageContentEvent(message_id=message_id, delta=text)
            case turns.Closed(message_id, is_void):
                self._open = None
                yield ui.TextMessageEndEvent(message_id=message_id)
                if is_void:
                    yield self.snapshot()
            case turns.Called(message_id, call_id, name, arguments):
                yield ui.ToolCallStartEvent(tool_call_id=call_id, tool_call_name=name, parent_message_id=message_id)
                yield ui.ToolCallArgsEvent(tool_call_id=call_id, delta=arguments)
                yield ui.ToolCallEndEvent(tool_call_id=call_id)
            case turns.Returned(message_id, call_id, text):
                yield ui.ToolCallResultEvent(message_id=message_id, tool_call_id=call_id, content=text, role="tool")

    def take_ids_from(self, theirs: Sequence[ui.Message]) -> None:
        """Give each of the user's messages the id that the client has for it. With another id, it would move."""
        unused = [message for message in theirs if message.role == "user" and message.id not in self._by_id]
        has_our_id = {message.id for message in theirs}
        for message in reversed(self._by_id.values()):
            if message.role == "user" and message.id not in has_our_id:
                place = next((n for n in reversed(range(len(unused))) if _says(unused[n], message)), None)
                if place is not None:
                    message.id = unused[place].id
                    del unused[place:]

    def _of_assistant(self, message_id: str) -> ui.AssistantMessage:
        message = self._by_id.setdefault(message_id, ui.AssistantMessage(id=message_id))
        assert isinstance(message, ui.AssistantMessage)
        return message


def _says(theirs: ui.Message, ours: ui.Message) -> bool:
    try:
        return text_of(theirs) == text_of(ours)
    except InputError:  # It has an image, and so was never taken.
        return False
