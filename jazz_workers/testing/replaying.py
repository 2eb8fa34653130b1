"""A script for the scripted model that is made from a recorded run, and notices when the tools answer otherwise."""

import difflib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jazz_workers.config.text_files import decode_text
from jazz_workers.core.context.offload import shown_part
from jazz_workers.core.text import excerpt
from jazz_workers.errors import InputError
from jazz_workers.testing.model import ModelRequest, Reply, call

Line = Mapping[str, Any]

MAX_DIFF_LINES = 20
#: Every run has its own ids for itself and for its calls.
_IDS = r'(?<=tool_call_id=")\w{9}|\b[0-9][0-9A-HJKMNP-TV-Z]{25}(-\w{9})?\b'


@dataclass
class _Recording:
    """One run of an export."""

    prompt: str = ""
    replies: list[Line] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)  # by call id


def replay(
    export: str | os.PathLike[str] | Iterable[Line], *, ignore: str | None = None
) -> Callable[[ModelRequest], Reply]:
    """Return a script that gives the replies of a recorded run and of its sub-agents, while your tools really run.

    `export` is the output of `runs export`: its text, its file or its objects. At the first result that differs from
    the recorded one, the run and the test fail, and say where. Text that matches the pattern `ignore` may differ.
    """
    recordings = _recordings(_lines(export))
    volatile = re.compile("|".join(filter(None, [_IDS, ignore and f"(?:{ignore})"])))

    def script(request: ModelRequest) -> Reply:
        recording = next((each for each in recordings if each.prompt == request.prompt), None)
        if recording is None:
            recorded = ", ".join(repr(excerpt(each.prompt, 60)) for each in recordings[:5])
            raise AssertionError(
                f"no recorded run has the prompt {excerpt(request.prompt, 80)!r}; there are {recorded}"
            )
        new_ids = _new_ids(recording, request)
        _compare_results(recording, request, new_ids, volatile)
        if request.turn >= len(recording.replies):
            last = excerpt(str(request.messages[-1]["content"]), 300)
            raise AssertionError(
                f"the recording ends after iteration {request.turn}, and this run goes on with: {last}"
            )
        return _reply(recording.replies[request.turn], new_ids)

    return script


def _lines(export: str | os.PathLike[str] | Iterable[Line]) -> list[Line]:
    if not isinstance(export, str | os.PathLike):
        return list(export)
    is_text = isinstance(export, str) and export.lstrip().startswith("{")
    text = str(export) if is_text else decode_text(Path(export).read_bytes())
    try:
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    except json.JSONDecodeError as error:
        raise InputError(f"this is not the output of `runs export`, which has one object a line: {error.msg}") from None


def _recordings(lines: list[Line]) -> list[_Recording]:
    recordings: list[_Recording] = []
    if not (lines and isinstance(lines[0], Mapping) and lines[0].get("type") == "run"):
        raise InputError("this is not the output of `runs export`, which begins with the run object")
    for line in lines:
        match line["type"]:
            case "run":
                recordings.append(_Recording())
            case "created":
                recordings[-1].prompt = line["prompt"]
            case "verdict" if line["point"] == "input" and not recordings[-1].replies:
                recordings[-1].prompt = line["replacement"] or recordings[-1].prompt
            case "model_replied":
                recordings[-1].replies.append(line)
            case "tool_finished":
                recordings[-1].results[line["id"]] = line["result"]
    return recordings


def _new_ids(recording: _Recording, request: ModelRequest) -> dict[str, str]:
    """Return the id that each recorded call so far has in this run."""
    recorded = (made["id"] for reply in recording.replies for made in reply["toolCalls"])
    sent = (made["id"] for message in request.messages for made in message.get("tool_calls") or ())
    return dict(zip(recorded, sent, strict=False))


def _compare_results(
    recording: _Recording, request: ModelRequest, new_ids: Mapping[str, str], volatile: re.Pattern[str]
) -> None:
    """Compare the results of the latest reply, which the model is always shown in full."""
    shown = {message["tool_call_id"]: message["content"] for message in request.messages if message["role"] == "tool"}
    for reply in recording.replies[: request.turn][-1:]:
        for made in (each for each in reply["toolCalls"] if each["id"] in recording.results):
            whole = recording.results[made["id"]]
            then = shown_part(whole, made["id"]) if whole.strip() else "(no output)"
            now = shown[new_ids[made["id"]]]
            if volatile.sub("…", then) != volatile.sub("…", now):
                arguments = excerpt(json.dumps(made["arguments"], ensure_ascii=False), 120)
                where = f"at iteration {reply['iteration']}, {made['name']} {arguments}"
                raise AssertionError(f"the first difference is {where}:\n{_difference(then, now)}")


def _difference(then: str, now: str) -> str:
    lines = difflib.unified_diff(then.split("\n"), now.split("\n"), "recorded", "now", lineterm="", n=1)
    return "\n".join(line[:300] for line in list(lines)[:MAX_DIFF_LINES])


def _reply(recorded: Line, new_ids: Mapping[str, str]) -> Reply:
    calls = []
    for made in recorded["toolCalls"]:
        arguments = re.sub(
            r'(?<=")\w{9}(?=")', lambda found: new_ids.get(found[0], found[0]), json.dumps(made["arguments"])
        )
        calls.append(call(made["name"], arguments))
    return Reply(recorded["text"], calls, finish_reason="length" if recorded["cutOff"] else None)
