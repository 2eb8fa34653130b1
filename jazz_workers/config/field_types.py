"""The types of the values in users' files, each with its bounds and the spellings that it accepts."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from jazz_workers.core.schedule.durations import parse_duration_ms
from jazz_workers.core.schedule.time_parsing import find_zone

MAX_TOOL_GLOB_CHARS = 200
MAX_TOOL_GLOB_SETS = 16


def check_url(url: str) -> str:
    """Return an HTTP address without its trailing slashes. Anything else raises a `ValueError`."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be a URL that begins with http:// or https://")
    if parts.password:
        raise ValueError("should hold no password: name the key's variable in api_key_env")
    return url.rstrip("/")


def duration_as_text(value: object) -> object:
    """Write seconds or a `timedelta`, which Python may give, as a file would have them."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return f"{value:.3f}s" if isinstance(value, int | float) else value


def _check_variable(name: str) -> str:
    # A value that fails is most likely the key itself, so the message must not repeat it.
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("should be the name of an environment variable, not the key")
    return name


def _on_text(change: Callable[[str], Any]) -> BeforeValidator:
    """Make a validator that changes a string, and passes any other value on as it is."""
    return BeforeValidator(lambda value: change(value) if isinstance(value, str) else value)


def _refuse_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"should be a number, not {str(value).lower()}")
    return value


def _numbers_as_text(given: object) -> object:
    if isinstance(given, list):
        return [str(item) if type(item) is int else item for item in given]
    return str(given) if type(given) is int else given


def _lower_keys(table: dict[str, Any]) -> dict[str, Any]:
    lowered = {key.lower(): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError("two names differ only in letter case")
    return lowered


def _check_tool_globs(globs: tuple[str, ...]) -> tuple[str, ...]:
    # `fnmatch` takes quadratic time to read a glob that has many a `[` and no `]`.
    if any(len(glob) > MAX_TOOL_GLOB_CHARS or glob.count("[") > MAX_TOOL_GLOB_SETS for glob in globs):
        raise ValueError(
            f"a tool's name or glob may have {MAX_TOOL_GLOB_CHARS} characters and {MAX_TOOL_GLOB_SETS} `[`"
        )
    return globs


# Validators, for use inside `Annotated`.

#: Reads `High_Risk` or `high risk` as the choice `high-risk`.
AnyCase = _on_text(lambda text: re.sub(r"[_ ]", "-", text.strip().lower()))
Lowercase = _on_text(lambda text: text.strip().lower())
LowercaseKeys = AfterValidator(_lower_keys)
#: Refuses true and false, which pydantic would read as 1 and 0.
Number = BeforeValidator(_refuse_boolean)

# Types.

Count = Annotated[int, Number, Field(gt=0, le=100_000)]
Tokens = Annotated[int, Number, Field(gt=0, le=10**9)]
Dollars = Annotated[float, Number, Field(gt=0, le=10**6)]
Price = Annotated[float, Number, Field(ge=0, le=10**6)]
DurationMs = Annotated[int, BeforeValidator(lambda value: parse_duration_ms(str(value)))]
#: How long something is kept: a duration, or `forever`, which is read as None.
KeepMs = Annotated[DurationMs | None, _on_text(lambda text: None if re.fullmatch(r"(?i) *for ?ever *", text) else text)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
#: A list, or one string with commas between its items.
Names = Annotated[tuple[str, ...], _on_text(lambda text: [name for name in text.split(",") if name.strip()])]
ToolGlobs = Annotated[Names, Field(max_length=1000), AfterValidator(_check_tool_globs)]
Rules = Annotated[tuple[Name, ...], Field(max_length=1000)]
Users = Annotated[Names, BeforeValidator(_numbers_as_text), Field(max_length=10_000)]
Url = Annotated[str, AfterValidator(check_url)]
Variable = Annotated[str, AfterValidator(_check_variable)]
Zone = Annotated[str, AfterValidator(lambda name: find_zone(name).key)]
