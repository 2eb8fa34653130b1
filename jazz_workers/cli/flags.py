"""The flags that more than one command has. Those of run options are made from `config/run_options.py`."""

import functools
import inspect
import json
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from jazz_workers.config import option_kinds as kinds
from jazz_workers.config.option_kinds import parse_labels
from jazz_workers.config.run_options import SubmitOptions
from jazz_workers.errors import InputError

Command = Callable[..., int | None]

#: The option `max_conversations` for conversations that are begun by a command.
MAX_CONVERSATIONS = 100
WHEN = "2026-03-01, 2026-03-01T09:00, or how long ago, such as 2h"

#: `--help` lists these first, and the other run options in the order of their declaration.
_FIRST_IN_HELP = (
    "agent",
    "model",
    "reasoning",
    "workspace",
    "conversation",
    "on_message",
    "approval_policy",
    "on_approval",
)
_TYPES: dict[type, Any] = {
    kinds.Count: int | None,
    kinds.Dollars: float | None,
    kinds.TextList: list[str] | None,
    kinds.Labels: list[str] | None,
    kinds.Switch: bool,
}


def _flag_of(name: str) -> Any:
    flag = kinds.declared(SubmitOptions)[name].flag
    assert flag
    return Option(f"--{name.replace('_', '-')}", metavar=flag.metavar, help=flag.help)


def run_options(keywords: type, *, only: Collection[str] | None = None) -> Callable[[Command], Command]:
    """Give a command a flag for each run option of a `TypedDict`, or for those named in `only`.

    The flags stand in the place of the command's parameter `options`, which gets the values that were given. An
    option for which the command has a parameter of its own is left to that parameter.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        added = {
            name: _parameter(name, option)
            for name, option in kinds.declared(keywords, first=_FIRST_IN_HELP).items()
            if option.flag and name not in own and (only is None or name in only)
        }
        parameters: list[inspect.Parameter] = []
        for parameter in own.values():
            parameters += added.values() if parameter.name == "options" else [parameter]

        @functools.wraps(command)
        def with_flags(**values: Any) -> int | None:
            flagged = {name: values.pop(name) for name in added}
            given = {name: value for name, value in flagged.items() if value is not added[name].default}
            if "metadata" in given:
                given["metadata"] = parse_labels(given["metadata"])
            for name in given:
                if isinstance(kind := kinds.declared(keywords)[name].kind, kinds.Json):
                    given[name] = read_json(f"--{name.replace('_', '-')}", given[name], in_file=kind.in_file)
            return command(options=given, **values)

        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def read_json(flag: str, given: str, *, in_file: bool = False) -> Any:
    """Read a flag's JSON, or that of the file which it names."""
    from jazz_workers.config.text_files import read_text

    text = read_text(Path(given).expanduser()) if in_file else given
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if in_file:
            raise InputError(f"{given}, line {error.lineno}: this is not valid JSON: {error.msg}") from None
        example = """'{"name": "value"}'"""
        raise InputError(
            f"{flag} takes JSON in quotes, as in {example}: {error.msg} at character {error.pos + 1}"
        ) from None
    except RecursionError:
        raise InputError(f"the JSON of {flag} is nested too deeply") from None


def read_json_or_file(flag: str, given: str) -> Any:
    """Read JSON, or with `@FILE`, that of a file."""
    return read_json(flag, given.removeprefix("@"), in_file=given.startswith("@"))


def _parameter(name: str, option: kinds.Option) -> inspect.Parameter:
    value_type = _TYPES.get(type(option.kind), str | None)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if value_type is bool else None,
        annotation=Annotated[value_type, _flag_of(name)],
    )


Agent = Annotated[str | None, _flag_of("agent")]
Model = Annotated[str | None, _flag_of("model")]
Workspace = Annotated[str | None, _flag_of("workspace")]
ApprovalPolicy = Annotated[str | None, _flag_of("approval_policy")]
OnApproval = Annotated[str | None, _flag_of("on_approval")]
Detach = Annotated[bool, _flag_of("detach")]
Stream = Annotated[bool, _flag_of("stream")]

RunId = Annotated[str, Argument(metavar="ID", help="A run's id, or a beginning that only it has.")]
Events = Annotated[
    str | None,
    Option(
        metavar="KINDS",
        help="Print events on standard error, one JSON object a line. "
        "KINDS: tools, text, reasoning, usage, approval, subagent, flow, context, all.",
    ),
]


Tenant = Annotated[str | None, Option("--tenant", metavar="NAME", help="Act within this tenant.")]
