"""How a request to an MCP server can fail, sorted by whether the server may have acted."""

import re
from http import HTTPStatus
from typing import TYPE_CHECKING

from jazz_workers.core.text import excerpt
from jazz_workers.errors import ToolError

if TYPE_CHECKING:
    import httpx2


class ConnectionFailed(ToolError):
    """The connection broke or the server failed, and there is no telling whether it has acted."""


class Refused(ToolError):
    """The server has not acted."""


class SessionExpired(Refused):
    """The server has not acted, and would on a new connection."""


def reason_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return excerpt(str(error) or type(error).__name__, 300)


def explain_status(response: "httpx2.Response", name: str, auth_problem: str) -> str:
    """Say what a failing HTTP status means, since the SDK's error does not tell a wrong key from a wrong address."""
    status = f"HTTP {response.status_code}"
    challenge = response.headers.get("WWW-Authenticate", "")
    if response.status_code == HTTPStatus.UNAUTHORIZED:
        cure = f"check its headers, or if it uses OAuth, run `jazz-workers mcp login {name}`"
        return f"{status}: {auth_problem or cure}"
    if "insufficient_scope" in challenge and (scope := re.search(r'\bscope="([\w .:/-]{1,300})"', challenge)):
        return f"{status}: it needs more rights; run `jazz-workers mcp login {name} --scope '{scope[1]}'`"
    if (wait_s := response.headers.get("Retry-After", "")).isdecimal():
        return f"{status}: try again in {wait_s[:10]} s"
    return status
