"""`${NAME}` and `${NAME:-default}` in a setting, which stand for a variable of the environment."""

import re
from collections.abc import Mapping

VARIABLE = re.compile(r"\$\{(\w+)\}")
_WITH_DEFAULT = re.compile(r"\$\{(\w+):-((?:[^{}]|\$\{\w+\})*)\}")


def with_defaults(text: str, env: Mapping[str, str]) -> str:
    """Turn each `${NAME:-default}` into `${NAME}`, or into its default if that variable is unset or empty."""
    return _WITH_DEFAULT.sub(lambda found: f"${{{found[1]}}}" if env.get(found[1]) else found[2], text)
