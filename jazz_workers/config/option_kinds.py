"""The vocabulary in which `run_options.py` declares an option. `--help` loads it, so it must not import pydantic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jazz_workers.errors import InputError


@dataclass(frozen=True)
class Count:
    """A whole number from 1 to `maximum`."""

    maximum: int


@dataclass(frozen=True)
class Dollars:
    """An amount above zero."""

    maximum: int


class Duration:
    """A length of time such as `30m`. Python may also give seconds or a `timedelta`. Models keep it as `NAME_ms`."""


class Name:
    """A text of 1 to 200 characters."""


@dataclass(frozen=True)
class Choice:
    """One of the words of a `Literal`. Only the HTTP API insists on the exact spelling."""

    words: Any
    over_http: Any = None  # a narrower `Literal`, if the API does not offer every word
    synonyms: Sequence[tuple[str | bool, str]] = ()  # other spellings, each with the word that it stands for


@dataclass(frozen=True)
class Text:
    """A text or a path, which `build_run` checks by a rule of its own."""

    max_chars_over_http: int | None = None


@dataclass(frozen=True)
class TextList:
    """A list of texts or paths, which `build_run` checks by a rule of its own."""

    max_items_over_http: int | None = None


class Labels:
    """Names with simple values, which `build_run` checks. The flag is given once for each, as NAME=VALUE."""


@dataclass(frozen=True)
class Json:
    """A value of JSON, which `build_run` checks. The flag takes its text, or with `in_file`, a file that holds it."""

    is_object: bool = True
    in_file: bool = False


class Switch:
    """True or false."""


Kind = Count | Dollars | Duration | Name | Choice | Text | TextList | Labels | Json | Switch


@dataclass(frozen=True)
class Flag:
    """How `--help` shows an option. The flag itself is the option's name, with dashes."""

    metavar: str | None
    help: str


@dataclass(frozen=True)
class Option:
    """What a run option's value may be, and where else than in Python it can be given."""

    kind: Kind
    flag: Flag | None = None
    in_files: bool = False  # agent files, workflows and eval suites
    over_http: bool = True


def declared(keywords: type, *, first: Sequence[str] = ()) -> dict[str, Option]:
    """Return the options of a `TypedDict` by name: those named in `first`, and then the rest in their own order."""
    options = {name: annotation.__metadata__[0] for name, annotation in keywords.__annotations__.items()}
    return {name: options[name] for name in first if name in options} | options


def parse_labels(pairs: Sequence[str]) -> dict[str, str]:
    """Read labels as a command line or a query gives them."""
    if bare := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"metadata is given as NAME=VALUE, not as {bare[0][:60]!r}")
    labels = dict(pair.split("=", 1) for pair in pairs)
    if len(labels) < len(set(pairs)):
        raise InputError("metadata has one value for each name, and here a name is given two")
    return labels
