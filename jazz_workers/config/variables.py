"""`${NAME}` and `${NAME:-default}` in a setting, which stand for a variable of the environment."""

import re
from collections.abc import Callable, Mapping

VARIABLE = re.compile(r"\$\{(\w+)\}")
_WITH_DEFAULT = re.compile(r"\$\{(\w+):-((?:[^{}]|\$\{\w+\})*)\}")


class UnsetVariable(Exception):
    """Its message is the variable's name."""


def fill_variables(text: str, env: Mapping[str, str], value_of: Callable[[re.Match[str]], str] | None = None) -> str:
    """Put each variable's value in its place. `value_of` may check or encode the value of one that is set."""

    def fill(found: re.Match[str]) -> str:
        if found[1] not in env:
            raise UnsetVariable(found[1])
        return value_of(found) if value_of else env[found[1]]

    return VARIABLE.sub(fill, with_defaults(text, env))


def with_defaults(text: str, env: Mapping[str, str]) -> str:
    """Turn each `${NAME:-default}` into `${NAME}`, or into its default if that variable is unset or empty."""
    return _WITH_DEFAULT.sub(lambda found: f"${{{found[1]}}}" if env.get(found[1]) else found[2], text)
